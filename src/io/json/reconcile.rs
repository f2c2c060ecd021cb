//! Writes a changed object or list so that what is unchanged in it keeps its spelling.

use std::collections::HashMap;

use arrow::datatypes::DataType;

use super::{Member, Scanner, unescape};

/// Values below this depth are written anew.
const MAX_DEPTH: usize = 32;

/// How far an item of a list is looked for, which keeps the search linear.
const LOOKAHEAD: usize = 32;

/// What a value has been through since it was JSON, which says what it may have lost.
#[derive(Clone, Copy)]
pub enum Via<'a> {
    /// A column of this type, which has floats for all numbers and nulls for absent keys.
    Column(&'a DataType),
    /// An operator, which has changed only strings.
    Operator,
}

impl<'a> Via<'a> {
    fn item(self) -> Self {
        match self {
            Self::Column(DataType::List(item)) => Self::Column(item.data_type()),
            Self::Column(_) => Self::Column(&DataType::Null),
            Self::Operator => self,
        }
    }

    /// The type of the member `key`, if every value of the column has that member.
    fn member(self, key: &str) -> Option<&'a DataType> {
        let Self::Column(DataType::Struct(fields)) = self else { return None };
        Some(fields.find(key)?.1.data_type())
    }
}

/// Appends `new`, with the order of keys, the digits, the escapes and the absent keys of `old`, as
/// far as only `via` has changed those. Both are valid JSON.
pub fn reconcile(old: &str, new: &str, via: Via<'_>, out: &mut Vec<u8>) {
    Merge { via, depth: 0 }.value(old, new, out);
}

#[derive(Clone, Copy)]
struct Merge<'a> {
    via: Via<'a>,
    depth: usize,
}

/// The key and the colon of a member of `object`, as they are written.
fn key<'a>(object: &'a str, member: &Member<'_>) -> &'a str {
    &object[member.span.start..member.span.end - member.value.len()]
}

impl<'a> Merge<'a> {
    fn inner(self, via: Via<'a>) -> Self {
        Self { via, depth: self.depth + 1 }
    }

    /// Appends the value, and gives whether it is unchanged.
    fn value(self, old: &str, new: &str, out: &mut Vec<u8>) -> bool {
        let (start, goes_deeper) = (out.len(), self.depth < MAX_DEPTH);
        let is_same = match (old.bytes().next(), new.bytes().next()) {
            _ if old == new => Some(true),
            (Some(b'{'), Some(b'{')) if goes_deeper => self.objects(old, new, out),
            (Some(b'n'), Some(b'{')) if goes_deeper => self.objects("{}", new, out).map(|_| false),
            (Some(b'['), Some(b'[')) if goes_deeper => self.lists(old, new, out),
            (Some(b'"'), Some(b'"')) => {
                let is_same =
                    unescape(old, &mut String::new()) == unescape(new, &mut String::new());
                is_same.then_some(true)
            }
            _ => self.is_same_number(old, new).then_some(true),
        };
        if is_same != Some(false) {
            out.truncate(start);
            out.extend_from_slice(if is_same.is_some() { old } else { new }.as_bytes());
        }
        is_same == Some(true)
    }

    fn is_same_number(self, old: &str, new: &str) -> bool {
        let bits = |text: &str| text.parse().ok().map(f64::to_bits);
        match self.via {
            Via::Operator => bits(old).is_some(),
            Via::Column(DataType::Float64) => {
                // Floats are written in at most 17 digits, and never as integers.
                let is_float = new.contains(['.', 'e'])
                    && new.bytes().filter(u8::is_ascii_digit).count() <= 21;
                is_float && bits(old).is_some() && bits(old) == bits(new)
            }
            Via::Column(_) => false,
        }
    }

    fn objects(self, old: &str, new: &str, out: &mut Vec<u8>) -> Option<bool> {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        Scanner::new(old).members(&mut before).ok()?;
        Scanner::new(new).members(&mut after).ok()?;
        let space =
            if before.first().is_some_and(|it| key(old, it).ends_with(' ')) { " " } else { "" };
        let mut left: HashMap<&str, &str> = after.iter().map(|it| (&*it.key, it.value)).collect();
        let (mut is_same, start) = (true, out.len());
        let open = |out: &mut Vec<u8>, key: [&str; 2]| {
            let lead = if out.len() == start { ["{", ""] } else { [",", space] };
            out.extend(lead.iter().chain(&key).flat_map(|part| part.bytes()));
        };
        let inner = |member: &Member<'_>| match self.via {
            Via::Operator => self.inner(self.via),
            via => self.inner(Via::Column(via.member(&member.key).unwrap_or(&DataType::Null))),
        };
        for member in &before {
            match left.remove(&*member.key) {
                Some(value) => {
                    open(out, [key(old, member), ""]);
                    is_same &= inner(member).value(member.value, value, out);
                }
                None => is_same = false,
            }
        }
        for member in after.iter().filter(|it| left.contains_key(&*it.key)) {
            if member.value != "null" || self.via.member(&member.key).is_none() {
                open(out, [key(new, member).trim_end(), space]);
                inner(member).value("null", member.value, out);
                is_same = false;
            }
        }
        out.extend_from_slice(if out.len() == start { b"{}" } else { b"}" });
        Some(is_same)
    }

    /// Items are matched by their places or, if their number has changed, with the next that is the same.
    fn lists(self, old: &str, new: &str, out: &mut Vec<u8>) -> Option<bool> {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        Scanner::new(old).elements(&mut before).ok()?;
        Scanner::new(new).elements(&mut after).ok()?;
        let is_spaced =
            before.len() > 1 && old[1..].trim_start()[before[0].len()..].starts_with(", ");
        let (is_whole, inner) = (before.len() == after.len(), self.inner(self.via.item()));
        let (mut is_same, mut before) = (is_whole, &before[..]);
        out.push(b'[');
        for (index, new) in after.into_iter().enumerate() {
            out.extend_from_slice(&b", "[..usize::from(index > 0) << u8::from(is_spaced)]);
            let is_it = |old: &&str| is_whole || inner.value(old, new, &mut Vec::new());
            let place = before.iter().take(LOOKAHEAD).position(is_it);
            is_same &= inner.value(before.get(place.unwrap_or(0)).unwrap_or(&"null"), new, out);
            before = &before[place.map_or(0, |place| place + 1)..];
        }
        out.push(b']');
        Some(is_same)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reconciled(old: &str, new: &str, data_type: &str) -> String {
        let mut out = b"<".to_vec();
        reconcile(old, new, Via::Column(&data_type.parse().unwrap()), &mut out);
        String::from_utf8(out).unwrap()[1..].to_owned()
    }

    #[test]
    fn only_what_has_changed_is_written_anew() {
        let types =
            r#"Struct("a": List(Struct("x": Utf8, "y": Int64)), "b": Float64, "absent": Utf8)"#;
        let old = r#"{"b": 1, "a": [{"x": "\u00e9"}, {"x": "z"}], "gone": 2}"#;
        let new = r#"{"a":[{"x":"é","y":3},{"x":"z","y":null}],"b":1.0,"absent":null,"new":null}"#;
        assert_eq!(
            reconciled(old, new, types),
            r#"{"b": 1, "a": [{"x": "\u00e9", "y": 3}, {"x": "z"}], "new": null}"#
        );
        assert_eq!(
            reconciled(r#"{ "b" : 1e0 }"#, r#"{"a":null,"b":1.0}"#, types),
            r#"{ "b" : 1e0 }"#
        );
        assert_eq!(reconciled("null", r#"{"a":null,"b":1.0}"#, types), r#"{"b":1.0}"#);
        assert_eq!(reconciled("[1, 2.50, 3]", "[2.5,3.0,4.0]", "List(Float64)"), "[2.5, 3.0, 4.0]");
        assert_eq!(reconciled("[1, 2.50]", "[7.0,1.0,2.5]", "List(Float64)"), "[7.0, 1, 2.50]");
        assert_eq!(reconciled("[1, 2.50, 3]", "[2.5,3.0]", "List(Float64)"), "[2.50, 3]");
    }

    #[test]
    fn what_a_query_has_computed_is_never_undone() {
        for (old, new, data_type) in [
            ("[1.0,2e3]", "[1,2000]", "List(Float64)"),
            ("[-0.0]", "[0.0]", "List(Float64)"),
            ("[NaN]", r#"["NaN"]"#, "List(Float64)"),
            ("[0.10000000000000000001]", "[0.100000000000000000002]", "List(Float64)"),
            ("[9007199254740993]", "[9007199254740992]", "List(Int64)"),
            (r#"{"a":1}"#, r#"{"k":null}"#, r#"Struct("a": Int64)"#),
        ] {
            assert_eq!(reconciled(old, new, data_type), new);
        }
    }
}
