//! Writes a changed object or list so that what is unchanged in it keeps its spelling.

use std::collections::HashMap;

use super::{Scanner, unescape};

/// Values below this depth are written anew.
const MAX_DEPTH: usize = 32;

/// Appends `new`, taking from `old` the order of keys, the digits, the escapes and which of the
/// nulls are absent. A typed column has lost all those. Both are valid JSON.
pub fn reconcile(old: &str, new: &str, out: &mut Vec<u8>) {
    if merge(old, new, 0, out) {
        // Its spacing too.
        out.extend_from_slice(old.as_bytes());
    }
}

/// Gives true, and appends nothing, if the two mean the same.
fn merge(old: &str, new: &str, depth: usize, out: &mut Vec<u8>) -> bool {
    let start = out.len();
    let is_same = match (old.as_bytes()[0], new.as_bytes()[0]) {
        _ if old == new => Some(true),
        (b'{', b'{') if depth < MAX_DEPTH => objects(old, new, depth, out),
        (b'[', b'[') if depth < MAX_DEPTH => lists(old, new, depth, out),
        (b'"', b'"') => {
            (unescape(old, &mut String::new()) == unescape(new, &mut String::new())).then_some(true)
        }
        // NaN, which an operator has been given in quotes.
        (b'N' | b'I' | b'-', b'"') => {
            (old.ends_with(['N', 'y']) && new.trim_matches('"') == old).then_some(true)
        }
        _ => is_same_number(old, new).then_some(true),
    };
    if is_same != Some(false) {
        out.truncate(start);
    }
    if is_same.is_none() {
        out.extend_from_slice(new.as_bytes());
    }
    is_same == Some(true)
}

fn is_same_number(old: &str, new: &str) -> bool {
    match (old.parse::<i128>(), new.parse::<i128>()) {
        (Ok(old), Ok(new)) => old == new,
        _ => matches!((old.parse::<f64>(), new.parse::<f64>()), (Ok(old), Ok(new)) if old == new),
    }
}

/// Appends the part, and gives whether it is unchanged.
fn part(old: &str, new: &str, depth: usize, out: &mut Vec<u8>) -> bool {
    let is_same = merge(old, new, depth + 1, out);
    if is_same {
        out.extend_from_slice(old.as_bytes());
    }
    is_same
}

fn objects(old: &str, new: &str, depth: usize, out: &mut Vec<u8>) -> Option<bool> {
    let (mut before, mut after) = (Vec::new(), Vec::new());
    Scanner::new(old).members(&mut before).ok()?;
    Scanner::new(new).members(&mut after).ok()?;
    let key = |text: &'_ str, member: &super::Member<'_>| {
        text.as_bytes()[member.span.start..member.span.end - member.value.len()].to_vec()
    };
    let is_spaced = before.first().is_some_and(|first| key(old, first).ends_with(b" "));
    let mut left: HashMap<&str, &str> = after.iter().map(|it| (&*it.key, it.value)).collect();
    let (mut is_same, start) = (true, out.len());
    let open = |out: &mut Vec<u8>, key: Vec<u8>| {
        out.push(if out.len() == start { b'{' } else { b',' });
        out.extend((is_spaced && out.len() > start + 1).then_some(b' ').into_iter().chain(key));
    };
    for member in &before {
        match left.remove(&*member.key) {
            Some(value) => {
                open(out, key(old, member));
                is_same &= part(member.value, value, depth, out);
            }
            None => is_same = false,
        }
    }
    for member in after.iter().filter(|it| it.value != "null" && left.contains_key(&*it.key)) {
        let key = key(new, member).trim_ascii_end().to_vec();
        open(out, key.into_iter().chain(is_spaced.then_some(b' ')).collect());
        out.extend_from_slice(member.value.as_bytes());
        is_same = false;
    }
    out.extend_from_slice(if out.len() == start { b"{}" } else { b"}" });
    Some(is_same)
}

fn lists(old: &str, new: &str, depth: usize, out: &mut Vec<u8>) -> Option<bool> {
    let (mut before, mut after) = (Vec::new(), Vec::new());
    Scanner::new(old).elements(&mut before).ok()?;
    Scanner::new(new).elements(&mut after).ok()?;
    if before.len() != after.len() {
        return None;
    }
    let is_spaced = before.len() > 1 && old[1..].trim_start()[before[0].len()..].starts_with(", ");
    let (mut is_same, comma): (_, &[u8]) = (true, if is_spaced { b", " } else { b"," });
    out.push(b'[');
    for (index, (old, new)) in before.iter().zip(after).enumerate() {
        out.extend_from_slice(if index > 0 { comma } else { b"" });
        is_same &= part(old, new, depth, out);
    }
    out.push(b']');
    Some(is_same)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reconciled(old: &str, new: &str) -> String {
        let mut out = b"<".to_vec();
        reconcile(old, new, &mut out);
        String::from_utf8(out).unwrap()[1..].to_owned()
    }

    #[test]
    fn only_what_has_changed_is_written_anew() {
        let old = r#"{"b": 1, "a": [1.50, {"x": "\u00e9"}], "gone": 2, "n": null}"#;
        let new = r#"{"a":[1.5,{"x":"é","y":3}],"b":1.0,"absent":null,"n":null,"new":true}"#;
        assert_eq!(
            reconciled(old, new),
            r#"{"b": 1, "a": [1.50, {"x": "\u00e9", "y": 3}], "n": null, "new": true}"#
        );
        assert_eq!(reconciled(r#"{ "a" : 1e0 }"#, r#"{"z":null,"a":1.0}"#), r#"{ "a" : 1e0 }"#);
        assert_eq!(reconciled(r#"{"a": 1}"#, "{}"), "{}");
        assert_eq!(reconciled("[1, 2]", "[1.0]"), "[1.0]");
        assert_eq!(reconciled("[9007199254740993]", "[9007199254740992]"), "[9007199254740992]");
    }
}
