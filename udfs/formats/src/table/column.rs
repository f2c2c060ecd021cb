//! The names and types of a table's columns.

use std::collections::{HashMap, HashSet};

use crate::output::write_string;

/// The narrowest type that holds every cell of a column as it is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Empty,
    Number,
    Boolean,
    Text,
}

impl Type {
    pub fn widen(&mut self, value: &[u8]) {
        *self = match *self {
            _ if value.is_empty() => return,
            Self::Empty | Self::Number if is_number(value) => Self::Number,
            Self::Empty | Self::Boolean if boolean(value).is_some() => Self::Boolean,
            _ => Self::Text,
        };
    }

    /// Appends a cell as JSON. One that does not have this type, in a file that changed after its
    /// survey, stays text.
    pub fn write(self, value: &[u8], quoted: bool, bytes: &mut Vec<u8>) {
        let literal = match self {
            Self::Text if quoted => None,
            _ if value.is_empty() => Some(&b"null"[..]),
            Self::Number => is_number(value).then_some(value),
            Self::Boolean => boolean(value),
            Self::Empty | Self::Text => None,
        };
        match literal {
            Some(literal) => bytes.extend_from_slice(literal),
            None => write_string(value, quoted, bytes),
        }
    }
}

/// As JSON, Python and spreadsheets spell them.
fn boolean(value: &[u8]) -> Option<&'static [u8]> {
    match value {
        b"true" | b"True" | b"TRUE" => Some(b"true"),
        b"false" | b"False" | b"FALSE" => Some(b"false"),
        _ => None,
    }
}

/// Whether this is a number in JSON's syntax.
pub fn is_number(value: &[u8]) -> bool {
    fn after_digits(bytes: &[u8]) -> Option<&[u8]> {
        let count = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then(|| &bytes[count..])
    }
    let value = value.strip_prefix(b"-").unwrap_or(value);
    let rest = value.strip_prefix(b"0").or_else(|| after_digits(value));
    let rest = rest.and_then(|rest| rest.strip_prefix(b".").map_or(Some(rest), after_digits));
    let rest = match rest {
        Some([b'e' | b'E', b'+' | b'-', power @ ..] | [b'e' | b'E', power @ ..]) => {
            after_digits(power)
        }
        rest => rest,
    };
    rest.is_some_and(<[u8]>::is_empty)
}

/// Gives empty and repeated names the ones that pandas does, and so Data-Juicer.
pub fn distinct_names(written: &[String]) -> Vec<String> {
    let mut taken: HashSet<String> = written.iter().map(|name| name.trim().into()).collect();
    let mut repeats: HashMap<String, usize> = HashMap::new();
    let distinct = |(index, name): (usize, &String)| {
        let name = name.trim();
        let stem = if name.is_empty() { format!("Unnamed: {index}") } else { name.into() };
        let count = repeats.entry(stem.clone()).or_default();
        if *count == 0 && (!name.is_empty() || taken.insert(stem.clone())) {
            *count = usize::from(!name.is_empty());
            return stem;
        }
        *count = (*count).max(1);
        loop {
            let numbered = format!("{stem}.{count}");
            *count += 1;
            if taken.insert(numbered.clone()) {
                return numbered;
            }
        }
    };
    written.iter().enumerate().map(distinct).collect()
}
