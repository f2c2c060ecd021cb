//! Tells JSON Lines, bad lines and all, from arrays and from objects that ignore lines.

use super::is_remark;
use super::value::{Compactor, Stop};
use crate::input::{Head, find_line_end};
use crate::{Layout, Shape};

/// Names under which an object is taken to wrap rows, even if its end is out of sight.
const WRAPPERS: &[&str] = &["data", "examples", "items", "records", "results", "rows", "train"];
/// How many objects decide whether a file has one a line.
const SAMPLE_OBJECTS: usize = 8;

pub fn survey(head: &Head) -> Layout {
    let mut text = head.text.trim_ascii_start();
    while let Some(end) = find_line_end(text).filter(|_| is_remark(text)) {
        text = text[end..].trim_ascii_start();
    }
    let is_values = match text.first() {
        Some(b'[') => is_array(text),
        Some(b'{') => ignores_lines(text),
        _ => false,
    };
    let shape = if is_values {
        Shape::Values
    } else {
        let count = |byte| memchr::memchr_iter(byte, text).count();
        let lone = memchr::memchr_iter(b'\r', text)
            .filter(|at| !matches!(text.get(at + 1), None | Some(b'\n' | b'\r')));
        Shape::Lines { plain: lone.count() <= count(b'\n').saturating_sub(1) }
    };
    Layout {
        encoding: head.encoding,
        most_bytes: head.most_bytes,
        shape,
        notices: wrapper(text, head.whole).into_iter().collect(),
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.split(|byte| matches!(byte, b'\n' | b'\r'));
    lines.map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty())
}

fn has_object_line(text: &[u8]) -> bool {
    lines(text).skip(1).any(|line| line.starts_with(b"{") && line.ends_with(b"}"))
}

/// False if the bracket starts a bad first line, such as `[INFO] started`.
fn is_array(text: &[u8]) -> bool {
    let first = lines(text).next().unwrap_or_default();
    let goes_on = matches!(first[1..].trim_ascii_start(), [] | [b'{', ..] | [.., b',']);
    goes_on || !has_object_line(text)
}

/// Whether one of the first objects spans lines, or most of them share a line.
fn ignores_lines(text: &[u8]) -> bool {
    let mut compactor = Compactor::default();
    let (mut rest, mut objects, mut joined) = (text, 0, 0);
    while rest.starts_with(b"{") && objects < SAMPLE_OBJECTS {
        let length = match compactor.read(rest) {
            Ok(length) => length,
            Err(_) if objects > 0 => break,
            Err(stop) => {
                let end = if let Stop::Lost(at, _) = stop { at } else { text.len() };
                return lines(&text[..end]).nth(1).is_some() && !has_object_line(text);
            }
        };
        if find_line_end(&rest[..length]).is_some() {
            return true;
        }
        let after = rest[length..].trim_ascii_start();
        let next = after.strip_prefix(b",").unwrap_or(after).trim_ascii_start();
        let gap = &rest[length..rest.len() - next.len()];
        let is_joined = next.starts_with(b"{") && (find_line_end(gap).is_none() || next != after);
        joined += usize::from(is_joined);
        objects += 1;
        rest = next;
    }
    joined * 2 >= objects
}

/// The notice for a file that is one object with an array of objects in it.
fn wrapper(text: &[u8], whole: bool) -> Option<String> {
    let mut compactor = Compactor::default();
    let read = compactor.read(text);
    let before = compactor.bytes[..compactor.list?].strip_suffix(b"\":")?;
    let key = String::from_utf8_lossy(before.rsplit(|byte| *byte == b'"').next()?);
    let is_alone = match read {
        Ok(length) => whole && text[length..].trim_ascii().is_empty(),
        Err(stop) => stop == Stop::Unfinished && !whole && WRAPPERS.contains(&&*key),
    };
    is_alone.then(|| {
        format!(
            "it is one object, so it was read as one row. If the rows are the items of \"{key}\", \
             `jq -c '.[\"{key}\"][]'` extracts them."
        )
    })
}
