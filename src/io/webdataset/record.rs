//! A sample's key and its members that are text, as one JSON object.

use std::borrow::Cow;

use dj_sql_formats::webdataset::{Holds, KEY, Member, Sample};

use crate::io::json::{self, Scanner, escape};

/// The record's field that lists all members in their order, for writing them again. Its keys are
/// their suffixes, and a value is the member's text where the record spells that otherwise.
pub const MEMBERS: &str = "__dj_members";

pub fn integer(content: &[u8]) -> Option<i64> {
    str::from_utf8(content).ok()?.trim().parse().ok()
}

/// The record, or why the sample cannot be read. It has [`MEMBERS`] if it is to `list_members`.
pub fn of(
    sample: &Sample,
    is_integer: impl Fn(&str) -> bool,
    list_members: bool,
) -> Result<String, String> {
    if let Some(fault) = &sample.fault {
        return Err(fault.clone());
    }
    let (mut record, mut listed) = (Vec::new(), Vec::new());
    escape(&sample.key, key(KEY, &mut record));
    for Member { suffix, column, content, .. } in &sample.members {
        let bad = |why: &str| format!("`{}.{suffix}`: {why}", sample.key);
        let text = || {
            simdutf8::compat::from_utf8(content)
                .map_err(|error| bad(&format!("invalid UTF-8 at byte {}", error.valid_up_to())))
        };
        let value: Option<Cow<'_, str>> = match Holds::of(column) {
            Holds::Bytes => None,
            Holds::Json => Some(one_line(text()?).map_err(|why| bad(&why))?),
            Holds::Integer if is_integer(column) => Some(
                integer(content).ok_or_else(|| bad("it is not an integer"))?.to_string().into(),
            ),
            Holds::Text | Holds::Integer => {
                escape(text()?, key(column, &mut record));
                None
            }
        };
        value.iter().for_each(|it| key(column, &mut record).extend_from_slice(it.as_bytes()));
        // A member that says `null` is not an absent one.
        let is_respelt = value.is_some_and(|it| it.as_bytes() != content || it == "null");
        if list_members && is_respelt {
            escape(text()?, key(suffix, &mut listed));
        } else if list_members {
            key(suffix, &mut listed).extend_from_slice(b"null");
        }
    }
    if !listed.is_empty() {
        listed.push(b'}');
        key(MEMBERS, &mut record).append(&mut listed);
    }
    record.push(b'}');
    String::from_utf8(record).map_err(|error| error.to_string())
}

/// The fields of a `record`. It is one level deeper than its members, and so may be too deep.
pub fn fields(record: &str) -> Result<Vec<json::Member<'_>>, String> {
    let mut fields = Vec::new();
    Scanner::new(record).members(&mut fields).map(|()| fields).map_err(|error| error.to_string())
}

/// Starts a member of `object`, and the object itself if this is its first.
pub fn key<'a>(name: &str, object: &'a mut Vec<u8>) -> &'a mut Vec<u8> {
    object.push(if object.is_empty() { b'{' } else { b',' });
    escape(name, object);
    object.push(b':');
    object
}

/// Valid JSON has line ends only between its tokens.
fn one_line(json: &str) -> Result<Cow<'_, str>, String> {
    let json = json.trim_start_matches('\u{feff}');
    Scanner::new(json).check().map_err(|error| error.to_string().replace(" of the line", ""))?;
    Ok(match json.contains(['\n', '\r']) {
        true => json.split(['\n', '\r']).map(str::trim_ascii).collect::<String>().into(),
        false => json.trim_ascii().into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(members: &[(&str, &str)]) -> Result<String, String> {
        let member = |(suffix, text): &(&str, &str)| Member {
            suffix: suffix.to_string(),
            column: suffix.to_lowercase(),
            size: text.len() as u64,
            content: text.as_bytes().to_vec(),
        };
        let members = members.iter().map(member).collect();
        of(&Sample { key: "k".to_owned(), members, fault: None }, |_| true, true)
    }

    #[test]
    fn it_is_one_line_and_knows_how_its_members_were_written() {
        assert_eq!(
            record(&[("JPG", "x"), ("json", "{\r\n  \"a\": 1.50\n}"), ("cls", "7")]).unwrap(),
            r#"{"__key__":"k","json":{"a": 1.50},"cls":7,"__dj_members":{"JPG":null,"json":"{\r\n  \"a\": 1.50\n}","cls":null}}"#
        );
    }

    #[test]
    fn a_member_cannot_add_fields_to_it() {
        let reason = record(&[("json", r#"1, "txt": "x""#)]).unwrap_err();
        assert_eq!(reason, "`k.json`: invalid JSON at byte 1: more follows the value");
    }
}
