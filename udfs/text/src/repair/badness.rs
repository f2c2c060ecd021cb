//! ftfy's heuristic for mojibake: sequences of characters that real text hardly ever has.

use std::fmt::Write;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use crate::tables::ftfy::SIGNS_OF_MOJIBAKE;
use crate::tables::unicode::ALPHANUMERIC;

/// Whether `text` looks as if it has mojibake.
pub fn is_bad(text: &str) -> bool {
    static SHARED: LazyLock<Regex> = LazyLock::new(|| {
        let regex = RegexBuilder::new(&pattern()).ignore_whitespace(true).build();
        regex.expect("the built-in pattern is valid")
    });
    // A clone has its own cache, for which no other thread competes.
    thread_local!(static OWN: Regex = SHARED.clone());
    OWN.with(|regex| regex.is_match(text))
}

/// Whether `character` is one of those without which no text is bad.
pub fn is_sign(character: char) -> bool {
    SIGNS_OF_MOJIBAKE.contains(character)
}

fn pattern() -> String {
    // Python's `re` has its own `\w` and `\s`.
    let mut word = "_".to_owned();
    for (first, last) in ALPHANUMERIC.ranges() {
        let _ = write!(word, r"\x{{{first:x}}}-\x{{{last:x}}}");
    }
    let space = r"\s\x1c-\x1f";

    let c1 = r"\x80-\x9f";
    let common = r"\xa0\xad·´–—―…’";
    let bad = r"¦¤¨¬¯¸ƒˆˇ˘˛˜†‡‰⌐◊\x{fffd}ªº";
    let law = "¶§";
    let currency = "¢£¥₧€";
    let opening = r"¡«¿©\x{384}\x{385}‘‚“„•‹\x{f8ff}";
    let closing = "®»˝”›™";
    let numeric = "²³¹±¼½¾×µ÷⁄∂∆∏∑√∞∩∫≈≠≡≤≥№";
    let face = "Ò-ÖÙ-Üò-öø-üŐŌŪŲ°";
    let upper = "À-ÑØÜÝĂĀĄĆČĎĐĘĚĒĖĞĢİĪĶĹĽŁĻŃŇŅŒŘŚŞŠŢŤŮŰŸŹŻŽҐ";
    let lower = "ßà-ñăąāćčďđęěēėğģįīķĺľłļœŕśşšťüźżžґﬁﬂ";
    let other_upper = "ÞΑ-ΩΆΈΉΊΌΎΏΪΫЁ-Я";
    let other_lower = "α-ωάέήίΰа-џ";
    let boxes = "│┌┐┘├┤┬┼═-╬▀▄█▌▐░▒▓";

    let marks = format!("{opening}{closing}{currency}");
    let unusual = format!("{lower}{upper}{boxes}{marks}{numeric}{law}");
    let arabic = format!("[ØÙ] [{common}{currency}{bad}{numeric}{opening}ŸŠ®°µ»]");
    format!(
        r"[{c1}]
        | [{bad}{unusual}] [{bad}]
        | [{bad}] [{unusual}]
        | [a-zA-Z] [{other_lower}{other_upper}] [{bad}]
        | [{lower}{other_lower}{boxes}{closing}{currency}{numeric}] [{upper}]
        | [{boxes}{closing}{currency}{numeric}] [{lower}]
        | [{lower}{boxes}{closing}] [{currency}]
        | [{space}] [{upper}] [{currency}]
        | [{upper}{boxes}] [{numeric}{law}]
        | [{lower}{upper}{boxes}{currency}{closing}] [{opening}] [{numeric}]
        | [{lower}{upper}{currency}{numeric}{boxes}{law}] [{closing}] [{opening}]
        | [{currency}{numeric}{boxes}] [{opening}]
        | [a-z] [{upper}] [{opening}{currency}]
        | [{boxes}] [{face}{closing}]
        | [{lower}{upper}{marks}{numeric}{law}] [{boxes}]
        | [{lower}{upper}] [{opening}{closing}] [{word}]
        | [Œœ] [^A-Za-z]
        | [{upper}] °

        # Windows-1252
        | [ÂÃÎÐ] [€œŠš¢£Ÿž\xa0\xad®©°·»{opening}{closing}–—´]
        | × [²³]
        | {arabic} {arabic}
        | à [²µ¹¼½¾]
        | Ã [\xa0¡]
        | (?: ^ | [a-z] [{space}]? ) [ÃÂ] \x20
        | [a-z.,?!{closing}] Â [\x20{opening}{closing}]

        # Mac OS Roman
        | √ [±∂†≠®™´≤≥¥µø]
        | ≈ [°¢]
        | ‚Ä [ìîïòôúùû†°¢π]
        | ‚ [âó] [àä°ê]

        # Windows-1251
        | вЂ
        | [ВГРС] [{c1}{bad}{marks}°µ] [ВГРС]
        | ГўВЂВ . [A-Za-z\x20]

        # Windows-1253
        | β€ [™\xa0Ά\xad®°]
        | [ΒΓΞΟ] [{c1}{bad}{marks}°] [ΒΓΞΟ]

        # Windows-1257
        | ā€"
    )
}

#[cfg(test)]
mod tests {
    use regex_syntax::ParserBuilder;
    use regex_syntax::hir::{Class, Hir, HirKind};

    use super::*;

    fn needs_a_sign(hir: &Hir) -> bool {
        match hir.kind() {
            HirKind::Alternation(choices) => choices.iter().all(needs_a_sign),
            HirKind::Concat(parts) => parts.iter().any(needs_a_sign),
            HirKind::Literal(text) => str::from_utf8(&text.0).unwrap().chars().any(is_sign),
            HirKind::Class(Class::Unicode(class)) => {
                class.iter().all(|range| (range.start()..=range.end()).all(is_sign))
            }
            _ => false,
        }
    }

    #[test]
    fn every_bad_sequence_has_a_sign() {
        let hir = ParserBuilder::new().ignore_whitespace(true).build().parse(&pattern()).unwrap();
        assert!(needs_a_sign(&hir));
    }
}
