//! The chunks that spaCy's English tokenizer cuts its own way, or not at all.
//!
//! Here a space marks each cut, and `|` parts the entries of a list that has cuts.

use std::ops::Range;

use foldhash::HashMap;

use super::Span;
use crate::web::sketch::{Sieve, fingerprint};

/// Stems, and the endings that each can take. A stem can have a capital, and an ending can lose its
/// apostrophes.
const CONTRACTIONS: &[(&str, &str)] = &[
    ("i", "'m|'m a"),
    ("i you he she it we they", "'ll|'ll 've|'d|'d 've"),
    ("who what when where why how there that this these those", "'ll|'ll 've|'d|'d 've"),
    ("he she it who what when where why how there that this", "'s"),
    ("you we they who what when where why how there these those", "'re|'ve"),
    ("i could might must should would not", "'ve"),
    ("ca could do does did had may might must need ought sha should wo would", "n't|n't 've"),
    ("ai are is was were have has dare", "n't"),
];

/// Words that only look like contractions, with a capital or without.
const NOT_CONTRACTIONS: &str = "ill its hell shell shed were well whore";

/// Each can have a capital.
const INFORMAL: &str = "can not|gon na|got ta|let 's|c'm on|how 'd 'y|ma'am|o'clock";

/// Each can have a capital, and an apostrophe at its end.
const CLIPPED: &str = "doin goin havin lovin nothin nuthin ol somethin";

const OTHER_CUTS: &str = "y' all|y all|° c .|° f .|° k .|° C .|° F .|° K .";

const WHOLE: &str = r#"
    ' '' 'd 's 'S ‘s ‘S 're em 'em ll 'll nuff 'nuff 'bout 'cause 'Cause 'cos 'Cos 'coz 'Coz 'cuz
    'Cuz and/or w/o C++ <space> \t \n \") — ä. ö. ü.

    a.m. p.m. e.g. E.g. E.G. i.e. I.e. I.E. vs. v.s. co. Co. Corp. Inc. Ltd. Bros. Ph.D. Adm. Dr.
    Gen. Gov. Jr. Messrs. Mr. Mrs. Ms. Mt. Prof. Rep. Rev. Sen. St.

    Jan. Feb. Mar. Apr. Jun. Jul. Aug. Sep. Sept. Oct. Nov. Dec.

    Ak. Ala. Ariz. Ark. Calif. Colo. Conn. D.C. Del. Fla. Ga. Ia. Id. Ill. Ind. Kan. Kans. Ky. La.
    Mass. Md. Mich. Minn. Miss. Mo. Mont. N.C. N.D. N.H. N.J. N.M. N.Y. Neb. Nebr. Nev. Okla. Ore.
    Pa. S.C. Tenn. Va. Wash. Wis.

    :) :-) :)) :-)) :))) :-))) (: (-: =) (= :] :-] [: [-: [= =] :o) (o: :} :-} 8) 8-) (-8 ;) ;-) (;
    (-; :( :-( :(( :-(( :((( :-((( ): )-: =( >:( :') :'-) :'( :'-( :/ :-/ =/ =| :| :-| ]= =[ :1 :P
    :-P :p :-p :O :-O :o :-o :0 :-0 :() >:o :* :-* :3 :-3 =3 :> :-> :X :-X :x :-x :D :-D ;D ;-D =D
    xD XD xDD XDD 8D 8-D ^_^ ^__^ ^___^ >.< >.> <.< ._. ;_; -_- -__- v.v V.V v_v V_V o_o o_O O_o O_O
    0_o o_0 0_0 o.O O.o O.O o.o 0.0 o.0 0.o @_@ <3 <33 <333 </3 (^_^) (-_-) (._.) (>_<) (*_*) (¬_¬)
    ಠ_ಠ ಠ︵ಠ (ಠ_ಠ) ¯\(ツ)/¯ (╯°□°）╯︵┻━┻ ><(((*>
"#;

/// The bytes in the longest exception. A longer chunk is not hashed.
const LONGEST: usize = 29;

/// Chunks, and the length of each of their words.
pub struct Exceptions {
    lengths: HashMap<String, Vec<usize>>,
    sieve: Sieve,
}

impl Exceptions {
    /// Those of English.
    pub fn english() -> Self {
        let mut all: Vec<String> = Vec::new();
        for (stems, endings) in CONTRACTIONS {
            for (stem, ending) in
                stems.split(' ').flat_map(|it| endings.split('|').map(move |e| (it, e)))
            {
                all.extend([ending, &ending.replace('\'', "")].map(|it| format!("{stem} {it}")));
            }
        }
        all.retain(|cut| !NOT_CONTRACTIONS.split(' ').any(|word| cut.replace(' ', "") == word));
        all.extend(INFORMAL.split('|').map(str::to_owned));
        all.extend(CLIPPED.split(' ').flat_map(|word| [word.to_owned(), format!("{word}'")]));
        let capitalised = |cut: &String| cut[..1].to_ascii_uppercase() + &cut[1..];
        all.extend(all.iter().map(capitalised).collect::<Vec<_>>());

        all.extend(OTHER_CUTS.split('|').chain(WHOLE.split_whitespace()).map(str::to_owned));
        all.extend(('a'..='z').map(|letter| format!("{letter}.")));
        for hour in 1..=12 {
            all.extend(["am", "a.m.", "pm", "p.m."].map(|half| format!("{hour} {half}")));
        }
        Self::new(all.into_iter().flat_map(|cut| [cut.replace('\'', "’"), cut]))
    }

    /// These, with a space at each cut.
    pub fn new(cuts: impl IntoIterator<Item = String>) -> Self {
        let entry = |cut: String| (cut.replace(' ', ""), cut.split(' ').map(str::len).collect());
        let lengths: HashMap<_, _> = cuts.into_iter().map(entry).collect();
        let sieve = lengths.keys().map(|it| fingerprint(it.as_bytes(), 0..it.len())).collect();
        Self { lengths, sieve }
    }

    /// The chunks.
    pub fn chunks(&self) -> impl Iterator<Item = &str> {
        self.lengths.keys().map(String::as_str)
    }

    /// False only if `text[range]` is not an exception.
    #[inline(always)]
    pub fn may_hold(&self, text: &str, range: Range<usize>) -> bool {
        self.sieve.may_hold(fingerprint(text.as_bytes(), range))
    }

    /// The lengths of the words of `text[range]`, if it is an exception.
    #[inline(always)]
    pub fn get(&self, text: &str, range: Range<usize>) -> Option<&Vec<usize>> {
        let is_possible = self.may_hold(text, range.clone()) && range.len() <= LONGEST;
        is_possible.then(|| self.lengths.get(&text[range]))?
    }

    /// If `text[range]` is an exception, adds its words and returns true.
    #[inline(always)]
    pub fn split(&self, text: &str, range: Range<usize>, words: &mut Vec<Span>) -> bool {
        let mut start = range.start;
        let Some(lengths) = self.get(text, range) else { return false };
        for length in lengths {
            words.push(Span::new(start, start + length));
            start += length;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn has_as_many_as_spacy_but_for_whitespace() {
        let exceptions = Exceptions::english();
        assert_eq!(exceptions.chunks().count(), 1343);
        assert_eq!(exceptions.chunks().map(str::len).max(), Some(LONGEST));
    }
}
