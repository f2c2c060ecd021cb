//! Decides whether a token ends a sentence, from it and the next.

use std::borrow::Cow;

use super::parameters::Parameters;
use super::words;
use crate::python;
use crate::tables::regex_module::{DIGIT, WORD};
use crate::tables::unicode::ASSIGNED;

/// What all numbers are known as.
const NUMBER: &str = "##number##";

// The bits of a word's orthographic context: the case that it was seen in, and where.
const UPPER: u8 = 0b000_1110;
const UPPER_INSIDE: u8 = 0b000_0100;
const LOWER: u8 = 0b111_0000;
const LOWER_AT_START: u8 = 0b001_0000;

/// Whether a token of `context` other than the last ends a sentence.
pub fn has_break(context: &str, parameters: &Parameters) -> bool {
    let mut tokens = words::tokens(context);
    let mut token = tokens.next().unwrap_or_default();
    tokens.any(|next| is_break(std::mem::replace(&mut token, next), next, parameters))
}

fn is_break(token: &str, next: &str, parameters: &Parameters) -> bool {
    if !token.ends_with('.') {
        return matches!(token, "?" | "!");
    }
    let (lowered, is_initial) = (lower(token), is_initial(token));
    let (kind, seems_break) = (kind(&lowered, true), seems_break(token, parameters));
    let followers = parameters.word(kind).followers.as_slice();
    let may_be_ordinal = is_initial || kind == NUMBER;
    if seems_break && !may_be_ordinal && followers.is_empty() {
        return true;
    }

    let next_lowered = lower(next);
    let next_kind = self::kind(&next_lowered, self::seems_break(next, parameters));
    if followers.binary_search_by(|follower| (**follower).cmp(next_kind)).is_ok() {
        return false;
    }
    let word = parameters.word(next_kind);
    let first = next.chars().next().filter(|first| ASSIGNED.contains(*first)).unwrap_or_default();
    let was = |bits: u8| word.contexts & bits != 0;
    let starts = first.is_uppercase() && was(LOWER) && !was(UPPER_INSIDE);
    let continues = matches!(next, ";" | ":" | "," | "." | "!" | "?")
        || first.is_lowercase() && (was(UPPER) || !was(LOWER_AT_START));
    if !seems_break {
        return !is_initial && (starts || first.is_uppercase() && word.starts_sentences);
    }
    let is_name = is_initial && first.is_uppercase() && !was(LOWER);
    !(may_be_ordinal && continues || is_name)
}

/// Whether `token` ends in a period, and is neither an ellipsis nor an abbreviation.
fn seems_break(token: &str, parameters: &Parameters) -> bool {
    token.strip_suffix('.').is_some_and(|stem| {
        let lowered = lower(stem);
        let is_abbreviation = |word| parameters.word(word).is_abbreviation;
        stem.is_empty()
            || !(stem.ends_with('.')
                || is_abbreviation(&lowered)
                || lowered.rsplit_once('-').is_some_and(|(_, last)| is_abbreviation(last)))
    })
}

/// What the parameters know a token in lower case as.
fn kind(lowered: &str, drops_period: bool) -> &str {
    let unsigned = lowered.strip_prefix('-').unwrap_or(lowered);
    let digits = unsigned.strip_prefix(['.', ',']).unwrap_or(unsigned);
    let is_digit = |c| DIGIT.contains(c);
    if digits.starts_with(is_digit) && digits.chars().all(|c| is_digit(c) || ",.-".contains(c)) {
        return NUMBER;
    }
    lowered.strip_suffix('.').filter(|stem| drops_period && !stem.is_empty()).unwrap_or(lowered)
}

fn is_initial(token: &str) -> bool {
    token.strip_prefix(|c| WORD.contains(c) && !DIGIT.contains(c)) == Some(".")
}

fn lower(token: &str) -> Cow<'_, str> {
    if !token.is_ascii() {
        python::lower(token).into()
    } else if token.bytes().any(|byte| byte.is_ascii_uppercase()) {
        token.to_ascii_lowercase().into()
    } else {
        token.into()
    }
}
