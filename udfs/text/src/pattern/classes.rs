//! The sets of characters that escapes, properties and `IGNORECASE` stand for.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::Dialect;
use super::tree::Case;
use crate::tables::{regex_module, unicode};

/// A meaning of `\w`.
#[derive(Clone, Copy, PartialEq)]
pub enum Word {
    Ascii,
    Of(Dialect),
}

impl Word {
    /// Whether `\w` matches `character`.
    #[inline]
    pub fn contains(self, character: char) -> bool {
        match self {
            Self::Ascii => character == '_' || character.is_ascii_alphanumeric(),
            Self::Of(Dialect::Re) => character == '_' || unicode::ALPHANUMERIC.contains(character),
            Self::Of(Dialect::Regex) => regex_module::WORD.contains(character),
        }
    }

    /// `\d`, `\s` or `\w`, as they are where `\w` has this meaning.
    pub fn class(self, letter: char) -> ClassUnicode {
        match (letter, self) {
            ('d', Self::Ascii) => listed("0-9"),
            ('s', Self::Ascii) => listed(r"\t-\r\x20"),
            (_, Self::Ascii) => listed("0-9A-Za-z_"),
            ('d', Self::Of(Dialect::Re)) => of_ranges(unicode::DECIMAL.ranges()),
            ('s', Self::Of(Dialect::Re)) => listed(r"\s\x1c-\x1f"),
            (_, Self::Of(Dialect::Re)) => {
                of_ranges(&[unicode::ALPHANUMERIC.ranges(), &[(0x5f, 0x5f)]].concat())
            }
            ('d', Self::Of(Dialect::Regex)) => of_ranges(regex_module::DIGIT.ranges()),
            ('s', Self::Of(Dialect::Regex)) => listed(r"\s"),
            (_, Self::Of(Dialect::Regex)) => of_ranges(regex_module::WORD.ranges()),
        }
    }
}

/// The characters in these inclusive ranges. Rust's strings hold no surrogates, so those go.
pub fn of_ranges(ranges: &[(u32, u32)]) -> ClassUnicode {
    ClassUnicode::new(ranges.iter().filter_map(|&(first, last)| {
        let first = char::from_u32(first).unwrap_or('\u{e000}');
        let last = char::from_u32(last).unwrap_or('\u{d7ff}');
        (first <= last).then(|| ClassUnicodeRange::new(first, last))
    }))
}

/// The set with these members, which are in the syntax of the `regex` crate.
pub fn listed(members: &str) -> ClassUnicode {
    parse(members).expect("the members are a constant")
}

fn parse(members: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(&format!("[{members}]")).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(literal) => {
            let code = str::from_utf8(&literal.0).ok()?.chars().next()?.into();
            Some(of_ranges(&[(code, code)]))
        }
        _ => Some(ClassUnicode::empty()),
    }
}

/// `class`, or all that is not in it.
pub fn negated_if(is_negated: bool, mut class: ClassUnicode) -> ClassUnicode {
    if is_negated {
        class.negate();
    }
    class
}

/// `\p{name}`.
pub fn property(name: &str) -> Option<ClassUnicode> {
    let plain = name.to_ascii_lowercase().replace([' ', '_', '-'], "");
    match plain.as_str() {
        "p" | "punct" | "punctuation" => Some(of_ranges(regex_module::PUNCTUATION.ranges())),
        "nd" | "digit" | "decimalnumber" => Some(of_ranges(regex_module::DIGIT.ranges())),
        "word" => Some(of_ranges(regex_module::WORD.ranges())),
        "alnum" => parse(r"\p{Alphabetic}\d"),
        "xdigit" => parse(r"\p{Hex_Digit}\d"),
        "blank" | "h" => parse(r"\t\p{Zs}"),
        "graph" => parse(r"^\s\p{Cc}\p{Cn}"),
        "print" => parse(r"[^\s\p{Cc}\p{Cn}]\p{Zs}"),
        "l&" => parse(r"\p{LC}"),
        "cs" | "surrogate" => Some(ClassUnicode::empty()),
        _ => parse(&format!(r"\p{{{name}}}")),
    }
}

/// `[:name:]`, most of which reach beyond ASCII in Python.
pub fn posix(name: &str) -> Option<ClassUnicode> {
    match name {
        "alnum" => parse(r"\p{Alphabetic}0-9"),
        "digit" => parse("0-9"),
        "punct" => parse(r"\p{P}\p{S}--\p{Alphabetic}"),
        "xdigit" => parse("0-9A-Fa-f"),
        _ => property(name),
    }
}

/// `class`, with all that counts as the same as one of its members.
pub fn folded(mut class: ClassUnicode, case: Case, dialect: Dialect) -> ClassUnicode {
    let mut others = class.clone();
    match case {
        Case::Exact => return class,
        Case::IgnoredInAscii => {
            let ascii = of_ranges(&[(0, 0x7f)]);
            others.intersect(&ascii);
            others.case_fold_simple();
            others.intersect(&ascii);
        }
        Case::Ignored => {
            others.case_fold_simple();
            // Python pairs the Turkish letters with the Latin ones, and Unicode's folding does not.
            let families: &[&str] =
                if dialect == Dialect::Re { &["iIİı"] } else { &["iİ", "Iı"] };
            for family in families {
                if family.chars().any(|letter| contains(&class, letter)) {
                    family.chars().for_each(|it| others.push(ClassUnicodeRange::new(it, it)));
                }
            }
        }
    }
    class.union(&others);
    class
}

/// Whether a reference to `first` matches `second`.
pub fn is_same(first: char, second: char, case: Case, dialect: Dialect) -> bool {
    let lower = |character: char| character.to_lowercase().next();
    let code = u32::from(first);
    match (case, dialect) {
        (Case::Exact, _) => first == second,
        _ if first.eq_ignore_ascii_case(&second) => true,
        _ if case == Case::IgnoredInAscii || first.is_ascii() && second.is_ascii() => false,
        (_, Dialect::Re) => lower(first) == lower(second),
        (_, Dialect::Regex) => contains(&folded(of_ranges(&[(code, code)]), case, dialect), second),
    }
}

/// Whether `character` is in `class`.
pub fn contains(class: &ClassUnicode, character: char) -> bool {
    let index = class.ranges().partition_point(|range| range.end() < character);
    class.ranges().get(index).is_some_and(|range| range.start() <= character)
}
