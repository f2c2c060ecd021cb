//! Finds the chunks between whitespace, and splits each into words.

use std::ops::Range;

use super::exceptions::Exceptions;
use super::{Span, affixes, url};
use crate::{python, scan};

const ASCII_SPACES: scan::Bytes = &[b'\t'..=b'\r', 0x1c..=b' '];
const WIDE_SPACE_LEADS: scan::Bytes = &[0xc2..=0xc2, 0xe1..=0xe3];
const LETTERS: scan::Bytes = &[b'A'..=b'Z', b'a'..=b'z'];

/// Collects the words of a text.
pub struct Splitter<'a> {
    text: &'a str,
    exceptions: &'a Exceptions,
    /// The words so far.
    pub words: Vec<Span>,
    /// The current chunk's suffixes, the outermost first.
    suffixes: Vec<Span>,
}

impl<'a> Splitter<'a> {
    /// Starts with no words.
    pub fn new(text: &'a str, exceptions: &'a Exceptions) -> Self {
        let words = Vec::with_capacity((text.len() / 4).min(1 << 20));
        Self { text, exceptions, words, suffixes: Vec::new() }
    }

    /// Adds the words of the whole text. No rule cuts a chunk of ASCII letters, and most are that.
    pub fn split_all(&mut self) {
        let text = self.text;
        // The start of a chunk that runs on into the next block, and whether it is all letters.
        let mut open: Option<(usize, bool)> = None;
        let mut overhang = 0;
        for block in scan::blocks(text) {
            let mut wide = u128::from(block.mask(ASCII_SPACES) | overhang);
            for index in scan::bits(block.mask(WIDE_SPACE_LEADS)) {
                let character = scan::char_at(text, block.offset + index);
                if python::is_space(character) {
                    wide |= ((1 << character.len_utf8()) - 1) << index;
                }
            }
            overhang = (wide >> 64) as u64;
            let inside = block.mask(&[0..=0xff]) & !(wide as u64);
            let others = inside & !block.mask(LETTERS);
            let before = inside << 1 | u64::from(open.is_some());
            let (mut starts, mut ends) =
                (scan::bits(inside & !before), scan::bits(!inside & before));
            if let Some((start, is_plain)) = open {
                let Some(end) = ends.next() else {
                    open = Some((start, is_plain && others == 0));
                    continue;
                };
                self.add(start..block.offset + end, is_plain && others & ((1 << end) - 1) == 0);
            }
            for (end, start) in ends.zip(&mut starts) {
                let is_plain = others & ((1 << end) - (1 << start)) == 0;
                self.add(block.offset + start..block.offset + end, is_plain);
            }
            open = starts.next().map(|start| (block.offset + start, others >> start == 0));
        }
        if let Some((start, is_plain)) = open {
            self.add(start..text.len(), is_plain);
        }
    }

    #[inline(always)]
    fn add(&mut self, chunk: Range<usize>, is_plain: bool) {
        if is_plain && !self.exceptions.may_hold(self.text, chunk.clone()) {
            self.words.push(Span::new(chunk.start, chunk.end));
        } else {
            self.split(chunk);
        }
    }

    /// Adds the words of one chunk.
    pub fn split(&mut self, chunk: Range<usize>) {
        let (text, exceptions) = (self.text, self.exceptions);
        let is_exception = |range| exceptions.get(text, range).is_some();
        let Range { mut start, mut end } = chunk;
        while start < end && !exceptions.split(text, start..end, &mut self.words) {
            let after_prefix = start + affixes::prefix(&text[start..end]);
            let has_prefix = after_prefix > start;
            let mut before_suffix = end;
            if !(has_prefix && is_exception(after_prefix..end)) {
                before_suffix -= affixes::suffix(&text[after_prefix..end]);
            }
            let has_suffix = before_suffix < end;
            if has_prefix && !(has_suffix && is_exception(start..before_suffix)) {
                self.words.push(Span::new(start, after_prefix));
                start = after_prefix;
            }
            if has_suffix {
                self.suffixes.push(Span::new(before_suffix, end));
                end = before_suffix;
            } else if !has_prefix {
                self.split_at_infixes(start..end);
                break;
            }
        }
        while let Some(suffix) = self.suffixes.pop() {
            self.words.push(suffix);
        }
    }

    fn split_at_infixes(&mut self, range: Range<usize>) {
        let core = &self.text[range.clone()];
        let (mut infix, mut done) = (affixes::infix(core, 0), 0);
        if infix.is_some() && url::is_url(core) {
            infix = None;
        }
        let mut cut_at = |at| {
            if at > done {
                self.words.push(Span::new(range.start + done, range.start + at));
                done = at;
            }
        };
        while let Some(Range { start, end }) = infix {
            if start > 0 {
                cut_at(start);
                cut_at(end);
            }
            infix = affixes::infix(core, end);
        }
        cut_at(core.len());
    }
}
