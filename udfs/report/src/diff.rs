//! What a mapper changed, for people to read.

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// The unchanged characters that are shown on each side of a change.
const CONTEXT: usize = 40;
/// The characters that are shown at each end of a long removal or addition.
const ENDS: usize = 120;
/// About how many characters are shown in all, and in how many changed places.
const MOST_CHARACTERS: usize = 2000;
const MOST_PLACES: usize = 60;
/// The tokens that are compared at a time. The time for that grows with their square.
const WINDOW: usize = 400;
/// So many equal bytes in a row are taken to be no accident.
const ANCHOR: usize = 24;

/// A piece of the difference between two texts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// It is in both.
    Same(String),
    /// It is only in the first.
    Removed(String),
    /// It is only in the second.
    Added(String),
    /// So many characters are left out: of an unchanged stretch, of the middle of a long removal or
    /// addition, or of the rest of the first text once many changes have been shown.
    Skipped(usize),
}

/// The changes from one text to another, word by word and with a little context, or none if they
/// are equal. It gives a few thousand characters at most, in time linear in the texts' length.
pub fn changes(before: &str, after: &str) -> Vec<Change> {
    let mut changes = Vec::new();
    let (mut end, mut shown) = (0, 0);
    let (places, mut is_whole) = places(before, after);
    for (old, new) in places {
        if shown > MOST_CHARACTERS {
            is_whole = false;
            break;
        }
        let head = if changes.is_empty() { 0 } else { CONTEXT };
        shown += abridge(&mut changes, Change::Same, &before[end..old.start], head, CONTEXT);
        end = old.end;
        shown += abridge(&mut changes, Change::Removed, &before[old], ENDS, ENDS);
        shown += abridge(&mut changes, Change::Added, &after[new], ENDS, ENDS);
    }
    if !is_whole {
        changes
            .extend((end < before.len()).then(|| Change::Skipped(before[end..].chars().count())));
    } else if !changes.is_empty() {
        abridge(&mut changes, Change::Same, &before[end..], CONTEXT, 0);
    }
    changes
}

/// Adds the text, or its two ends if it is long. Returns how many characters it added.
fn abridge(
    changes: &mut Vec<Change>,
    kind: fn(String) -> Change,
    text: &str,
    head: usize,
    tail: usize,
) -> usize {
    let piece = |text: String| (!text.is_empty()).then(|| kind(text));
    let length = text.chars().count();
    if length <= head + tail + CONTEXT / 2 {
        changes.extend(piece(text.to_owned()));
        return length;
    }
    let tail_bytes: usize = text.chars().rev().take(tail).map(char::len_utf8).sum();
    changes.extend(piece(text.chars().take(head).collect()));
    changes.push(Change::Skipped(length - head - tail));
    changes.extend(piece(text[text.len() - tail_bytes..].to_owned()));
    head + tail
}

/// The bytes of the first text, and those of the second that replace them.
type Place = (std::ops::Range<usize>, std::ops::Range<usize>);

/// The first places that differ, and whether those are all.
fn places(before: &str, after: &str) -> (Vec<Place>, bool) {
    let suffix = common_suffix(before, after);
    let (old_text, new_text) = (&before[..before.len() - suffix], &after[..after.len() - suffix]);
    let mut places: Vec<Place> = Vec::new();
    let (mut old, mut new) = (0, 0);
    for _ in 0..MOST_PLACES {
        let prefix = common_prefix(&old_text[old..], &new_text[new..]);
        (old, new) = (old + prefix, new + prefix);
        if old_text[old..] == new_text[new..] {
            return (places, true);
        }
        let (found, (old_used, new_used)) = next_places(&old_text[old..], &new_text[new..]);
        for (removed, added) in found {
            let place =
                (old + removed.start..old + removed.end, new + added.start..new + added.end);
            let is_full = places.len() == MOST_PLACES;
            match places.last_mut() {
                // The spaces in a rewritten phrase match, which would only chop it up.
                Some(last) if matches!(&before[last.0.end..place.0.start], "" | " ") => {
                    (last.0.end, last.1.end) = (place.0.end, place.1.end);
                }
                _ if is_full => return (places, false),
                _ => places.push(place),
            }
        }
        (old, new) = (old + old_used, new + new_used);
    }
    (places, old_text[old..] == new_text[new..])
}

/// The differences at the start of two texts, and how many bytes of each they account for.
fn next_places(old: &str, new: &str) -> (Vec<Place>, (usize, usize)) {
    let replacing = |old: usize, new: usize| (vec![(0..old, 0..new)], (old, new));
    if old.is_empty() || new.is_empty() {
        return replacing(old.len(), new.len());
    }
    let ((old_tokens, old_starts), (new_tokens, new_starts)) = (window(old), window(new));
    let mut pieces = Vec::new();
    for op in capture_diff_slices(Algorithm::Myers, &old_tokens, &new_tokens) {
        let (last_old, last_new) = pieces.last().map_or((0, 0), |(_, old, new)| (*old, *new));
        pieces.push((op.tag(), last_old + op.old_range().len(), last_new + op.new_range().len()));
    }
    let mut found = Vec::new();
    let (mut used, mut anchored) = ((0, 0), None);
    for (tag, old_end, new_end) in pieces {
        let end = (old_starts[old_end], new_starts[new_end]);
        if tag != DiffTag::Equal {
            found.push((used.0..end.0, used.1..end.1));
        } else if end.0 - used.0 >= ANCHOR {
            anchored = Some((found.len(), end));
        }
        used = end;
    }
    if used == (old.len(), new.len()) {
        return (found, used);
    }
    // What follows the last anchor may differ only because the windows end at different places.
    if let Some((count, end)) = anchored {
        found.truncate(count);
        return (found, end);
    }
    let start = |text: &str| text.ceil_char_boundary(ANCHOR);
    match (old.find(&new[..start(new)]), new.find(&old[..start(old)])) {
        (Some(removed), _) if removed > 0 => replacing(removed, 0),
        (_, Some(added)) if added > 0 => replacing(0, added),
        _ => (found, used),
    }
}

/// Whether it is part of a word, in a script that has spaces. Any other character stands alone.
fn is_spelling(c: char) -> bool {
    c.is_alphanumeric() && (c < '\u{e00}' || ('\u{1e00}'..'\u{2000}').contains(&c))
}

/// The first tokens, and where each starts and the last ends.
fn window(text: &str) -> (Vec<&str>, Vec<usize>) {
    let (mut tokens, mut starts, mut rest) = (Vec::new(), vec![0], text);
    while let Some(first) = rest.chars().next().filter(|_| tokens.len() < WINDOW) {
        let word: usize =
            rest.chars().take(CONTEXT).take_while(|c| is_spelling(*c)).map(char::len_utf8).sum();
        let (token, after) = rest.split_at(word.max(first.len_utf8()));
        tokens.push(token);
        starts.push(text.len() - after.len());
        rest = after;
    }
    (tokens, starts)
}

/// In bytes, without the start of a word that goes on to differ.
fn common_prefix(old: &str, new: &str) -> usize {
    let same =
        old.floor_char_boundary(old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count());
    let is_in_word = old[same..].starts_with(is_spelling) || new[same..].starts_with(is_spelling);
    same - if is_in_word { word_bytes(old[..same].chars().rev()) } else { 0 }
}

fn common_suffix(old: &str, new: &str) -> usize {
    let same = old.bytes().rev().zip(new.bytes().rev()).take_while(|(a, b)| a == b).count();
    let same = old.len() - old.ceil_char_boundary(old.len() - same);
    let is_in_word = [old, new].iter().any(|text| text[..text.len() - same].ends_with(is_spelling));
    same - if is_in_word { word_bytes(old[old.len() - same..].chars()) } else { 0 }
}

fn word_bytes(characters: impl Iterator<Item = char>) -> usize {
    characters.take(CONTEXT).take_while(|c| is_spelling(*c)).map(char::len_utf8).sum()
}
