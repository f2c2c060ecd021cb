//! Converts between the scripts of Chinese as OpenCC 1.1.9 does.
//!
//! The crates that do this skip OpenCC's segmentation, and so give other results.

mod dictionaries;
#[cfg(test)]
mod tests;
mod trie;

use std::borrow::Cow;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::dictionaries::*;
use self::trie::Trie;
use crate::splice::Splice;

/// The name of one of OpenCC's configurations.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[rustfmt::skip]
pub enum Mode {
    #[default]
    S2t,
    T2s, S2tw, Tw2s, S2hk, Hk2s, S2twp, Tw2sp, T2tw, Tw2t, Hk2t, T2hk, T2jp, Jp2t,
}

/// Dictionaries, of which the first that has a match counts.
type Group = Vec<&'static Dictionary>;

impl Mode {
    /// The dictionary that cuts the text into segments, and the groups that convert each in turn.
    fn configuration(self) -> (&'static Dictionary, Vec<Group>) {
        let s2t = || vec![&ST_PHRASES, &ST_CHARACTERS];
        let t2s = || vec![&TS_PHRASES, &TS_CHARACTERS];
        let tw2t = || vec![&TW_VARIANTS_REV_PHRASES, &TW_VARIANTS_REV];
        let hk2t = || vec![&HK_VARIANTS_REV_PHRASES, &HK_VARIANTS_REV];
        match self {
            Self::S2t => (&ST_PHRASES, vec![s2t()]),
            Self::S2tw => (&ST_PHRASES, vec![s2t(), vec![&TW_VARIANTS]]),
            Self::S2hk => (&ST_PHRASES, vec![s2t(), vec![&HK_VARIANTS]]),
            Self::S2twp => (&ST_PHRASES, vec![s2t(), vec![&TW_PHRASES], vec![&TW_VARIANTS]]),
            Self::T2s => (&TS_PHRASES, vec![t2s()]),
            Self::Tw2s => (&TS_PHRASES, vec![tw2t(), t2s()]),
            Self::Hk2s => (&TS_PHRASES, vec![hk2t(), t2s()]),
            Self::Tw2sp => (&TS_PHRASES, vec![[vec![&TW_PHRASES_REV], tw2t()].concat(), t2s()]),
            Self::T2tw => (&TW_VARIANTS, vec![vec![&TW_VARIANTS]]),
            Self::T2hk => (&HK_VARIANTS, vec![vec![&HK_VARIANTS]]),
            Self::T2jp => (&JP_VARIANTS, vec![vec![&JP_VARIANTS]]),
            Self::Tw2t => (&TW_VARIANTS_REV_PHRASES, vec![tw2t()]),
            Self::Hk2t => (&HK_VARIANTS_REV_PHRASES, vec![hk2t()]),
            Self::Jp2t => (&JP_PHRASES, vec![vec![&JP_PHRASES, &JP_CHARACTERS, &JP_VARIANTS_REV]]),
        }
    }

    /// In the other modes, the only phrases are the segments themselves.
    fn needs_segments(self) -> bool {
        matches!(self, Self::S2twp | Self::Tw2s | Self::Hk2s | Self::Tw2sp)
    }
}

/// A [`Group`] that is ready for use.
struct Stage {
    tries: Vec<&'static Trie>,
    /// The bytes that a key may start with.
    starts: [bool; 256],
}

impl Stage {
    fn new(group: &[&'static Dictionary]) -> Self {
        let tries: Vec<_> = group.iter().map(|dictionary| dictionary.trie()).collect();
        let mut starts = [false; 256];
        for character in '\0'..='\u{ffff}' {
            let byte = character.encode_utf8(&mut [0; 4]).as_bytes()[0];
            starts[usize::from(byte)] |= tries.iter().any(|trie| trie.may_start(character));
        }
        starts[0xf0..].fill(true);
        Self { tries, starts }
    }

    /// Visits the matches from left to right, each with its value.
    #[inline]
    fn matches(&self, text: &str, mut visit: impl FnMut(Range<usize>, &'static str)) {
        let mut at = 0;
        let starts = |byte: &u8| self.starts[usize::from(*byte)];
        while let Some(skipped) = text.as_bytes()[at..].iter().position(starts) {
            let start = at + skipped;
            let mut characters = text[start..].chars();
            let Some(first) = characters.next() else { return };
            let rest = characters.as_str();
            at = text.len() - rest.len();
            if let Some((value, more)) = self.tries.iter().find_map(|it| it.longest(first, rest)) {
                at += more;
                visit(start..at, value);
            }
        }
    }

    fn append(&self, text: &str, converted: &mut String) {
        let mut done = 0;
        self.matches(text, |range, value| {
            converted.extend([&text[done..range.start], value]);
            done = range.end;
        });
        converted.push_str(&text[done..]);
    }
}

/// The dictionaries of a mode, ready for use.
pub struct Converter {
    segmenter: Option<Stage>,
    stages: Vec<Stage>,
}

impl Converter {
    /// Takes some milliseconds, the first time for each dictionary.
    pub fn new(mode: Mode) -> Self {
        let (segmenter, groups) = mode.configuration();
        let segmenter = mode.needs_segments().then(|| Stage::new(&[segmenter]));
        Self { segmenter, stages: groups.iter().map(|group| Stage::new(group)).collect() }
    }

    /// The converted text, borrowed if it is the same.
    pub fn convert<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut splice = Splice::new(text);
        let (mut current, mut next) = (String::new(), String::new());
        let mut convert = |range: Range<usize>| {
            let segment = &text[range.clone()];
            if segment.is_ascii() {
                return;
            }
            for (index, stage) in self.stages.iter().enumerate() {
                next.clear();
                next.reserve(segment.len());
                stage.append(if index == 0 { segment } else { &current }, &mut next);
                std::mem::swap(&mut current, &mut next);
            }
            if current != segment {
                splice.cut(range).push_str(&current);
            }
        };
        let mut done = 0;
        if let Some(segmenter) = &self.segmenter {
            segmenter.matches(text, |range, _| {
                convert(std::mem::replace(&mut done, range.end)..range.start);
                convert(range);
            });
        }
        convert(done..text.len());
        splice.finish()
    }
}
