//! Writes samples. Nothing in a header depends on when, where or by whom.

use tar::{EntryType, Header};

use super::BLOCK;
use super::names::safe_suffix;

/// What an archive ends with.
pub const END: &[u8] = &[0; 2 * BLOCK];
/// The start of the year 2000. Some programs warn of a time of zero.
const TIME: u64 = 946_684_800;

/// A sample that is still to get its key.
#[derive(Debug, Default)]
pub struct Draft {
    /// The key that it asks for.
    pub key: Option<String>,
    members: Vec<(String, Vec<u8>)>,
}

impl Draft {
    /// Adds a member. If its suffix is taken, a number comes before that.
    pub fn add(&mut self, suffix: &str, content: Vec<u8>) {
        let wanted = safe_suffix(suffix);
        let (mut suffix, mut number) = (wanted.clone(), 0);
        while self.members.iter().any(|(taken, _)| taken.to_lowercase() == suffix.to_lowercase()) {
            number += 1;
            suffix = format!("{number}.{wanted}");
        }
        self.members.push((suffix, content));
    }

    /// Puts the members with these `suffixes` first, in this order and with this spelling.
    pub fn arrange_as<'a>(&mut self, suffixes: impl Iterator<Item = &'a str>) {
        let mut placed = 0;
        for suffix in suffixes.map(safe_suffix) {
            let (rest, column) = (&mut self.members[placed..], suffix.to_lowercase());
            if let Some(at) = rest.iter().position(|(own, _)| *own == column) {
                rest[at].0 = suffix;
                rest[..=at].rotate_right(1);
                placed += 1;
            }
        }
    }

    /// Whether it has no member, and so would not be in the archive.
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// About how many bytes it takes in the archive.
    pub fn bytes(&self) -> usize {
        self.members.iter().map(|(_, content)| content.len() + 2 * BLOCK).sum()
    }

    /// Appends it to `out`, under a key from a [`Naming`](super::Naming).
    pub fn write(&self, key: &str, out: &mut Vec<u8>) {
        for (suffix, content) in &self.members {
            let name = format!("{key}.{suffix}");
            if name.len() > Header::new_gnu().as_old().name.len() {
                entry(EntryType::GNULongName, "././@LongLink", format!("{name}\0").as_bytes(), out);
            }
            entry(EntryType::Regular, &name, content, out);
        }
    }
}

fn entry(kind: EntryType, name: &str, content: &[u8], out: &mut Vec<u8>) {
    let mut header = Header::new_gnu();
    // `set_path` would drop a leading `./`, which is part of a key.
    let field = &mut header.as_old_mut().name;
    let length = name.floor_char_boundary(field.len());
    field[..length].copy_from_slice(&name.as_bytes()[..length]);
    header.set_entry_type(kind);
    header.set_size(content.len() as u64);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(TIME);
    header.set_cksum();
    out.extend_from_slice(header.as_bytes());
    out.extend_from_slice(content);
    out.resize(out.len() + content.len().next_multiple_of(BLOCK) - content.len(), 0);
}
