//! What Python has changed in a row: an object of new values, which also lists the fields that are
//! gone. Those that fit no column travel in one more, and a JSON output spreads them.

use dj_sql_core::{BATCH_META, META, REMOVED, STATS};
use indexmap::IndexMap;

use super::{Scanner, escape, unescape};

/// That column.
pub const FIELDS: &str = "__dj__fields__";
/// The columns to which Python can add any member, and which it leaves as JSON.
pub const OPEN_COLUMNS: [&str; 3] = [STATS, META, BATCH_META];

/// For each field its value as JSON, or none if it is gone.
#[derive(Default)]
pub struct Changes<'a>(pub IndexMap<String, Option<&'a str>>);

impl<'a> Changes<'a> {
    /// Anything but an object has none.
    pub fn read(json: &'a str) -> Self {
        let (mut members, mut changes) = (Vec::new(), IndexMap::new());
        if Scanner::new(json).members(&mut members).is_err() {
            return Self::default();
        }
        for member in members {
            let mut names = Vec::new();
            if member.key == REMOVED && Scanner::new(member.value).elements(&mut names).is_ok() {
                let names = names.into_iter().filter(|name| name.starts_with('"'));
                changes.extend(names.map(|it| (unescape(it, &mut String::new()).to_owned(), None)));
            } else {
                changes.insert(member.key.into_owned(), Some(member.value));
            }
        }
        Self(changes)
    }

    /// What [`Self::read`] reads, if there is any change.
    pub fn json(&self) -> Option<String> {
        let removed = Vec::from_iter(self.0.iter().filter(|it| it.1.is_none()).map(|it| it.0));
        let removed = (!removed.is_empty()).then(|| serde_json::json!(removed).to_string());
        let set = self.0.iter().filter_map(|(name, value)| Some((name.as_str(), (*value)?)));
        let mut out = Vec::new();
        write_object(set.chain(removed.as_deref().map(|names| (REMOVED, names))), &mut out);
        (!self.0.is_empty()).then(|| String::from_utf8_lossy(&out).into_owned())
    }

    /// Appends `object` with the changes made. Its other members keep their places and spellings.
    pub fn apply(&self, object: &str, out: &mut Vec<u8>) {
        let mut all = Changes::read(object).0;
        all.extend(self.0.iter().map(|(name, value)| (name.clone(), *value)));
        write_object(all.iter().filter_map(|(name, value)| Some((name.as_str(), (*value)?))), out);
    }
}

fn write_object<'a>(members: impl Iterator<Item = (&'a str, &'a str)>, out: &mut Vec<u8>) {
    out.push(b'{');
    for (index, (name, value)) in members.enumerate() {
        out.extend((index > 0).then_some(b','));
        escape(name, out);
        out.extend([b':'].into_iter().chain(value.bytes()));
    }
    out.push(b'}');
}
