//! What a stage notes of one row, and how that is stored.

use std::io::{self, BufRead};

use super::Breach;
use crate::io::row_id::RowId;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Dropped,
    /// A mapper has changed it. Only the tracer's first few are noted.
    Changed,
    /// It has left its source. This and the next are noted only for the [residue](super::residue).
    Read,
    /// It was written or rejected.
    Settled,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Note {
    pub kind: Kind,
    /// The index of the step in its stage.
    pub step: u32,
    pub row: Option<RowId>,
    pub breach: Breach,
    /// The duplicate that stayed.
    pub stayer: Option<RowId>,
}

impl Note {
    pub fn new(kind: Kind, step: usize, row: Option<RowId>) -> Self {
        Self { kind, step: step as u32, row, ..Self::default() }
    }

    pub fn dropped(step: usize, row: Option<RowId>, breach: Breach) -> Self {
        Self { breach, ..Self::new(Kind::Dropped, step, row) }
    }

    /// Its kind, a bit for each part that it has, its step, and those parts.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let Self { kind, step, row, breach: Breach { value, bound, rule }, stayer } = self;
        let has =
            [row.is_some(), stayer.is_some(), value.is_some(), bound.is_some(), rule.is_some()];
        out.extend([*kind as u8, has.iter().rfold(0, |bits, has| bits << 1 | u8::from(*has))]);
        out.extend(step.to_le_bytes());
        for id in row.iter().chain(stayer) {
            out.extend(id.file.to_le_bytes());
            out.extend([id.position, id.line].map(u64::to_le_bytes).as_flattened());
        }
        value.iter().chain(bound).for_each(|number| out.extend(number.to_le_bytes()));
        if let Some(rule) = rule {
            let rule = &rule[..rule.floor_char_boundary(u8::MAX.into())];
            out.push(rule.len() as u8);
            out.extend(rule.as_bytes());
        }
    }

    /// All that are in `from`.
    pub fn decode_all(mut from: impl BufRead) -> impl Iterator<Item = io::Result<Self>> {
        std::iter::from_fn(move || match from.fill_buf() {
            Ok([]) => None,
            Ok(_) => Some(Self::decode(&mut from)),
            Err(error) => Some(Err(error)),
        })
    }

    fn decode(from: &mut impl BufRead) -> io::Result<Self> {
        let ([kind, bits], step) = (bytes(from)?, u32::from_le_bytes(bytes(from)?));
        let kinds = [Kind::Dropped, Kind::Changed, Kind::Read, Kind::Settled];
        let kind = *kinds.get(usize::from(kind)).ok_or(io::ErrorKind::InvalidData)?;
        let has = |part: u8| bits >> part & 1 == 1;
        let mut id = || -> io::Result<RowId> {
            let file = u32::from_le_bytes(bytes(from)?);
            let [position, line] = [bytes(from)?, bytes(from)?].map(u64::from_le_bytes);
            Ok(RowId { file, position, line })
        };
        let (row, stayer) = (has(0).then(&mut id).transpose()?, has(1).then(id).transpose()?);
        let mut number = || bytes(from).map(f64::from_le_bytes);
        let value = has(2).then(&mut number).transpose()?;
        let bound = has(3).then(number).transpose()?;
        let text = || -> io::Result<String> {
            let mut text = vec![0; u8::from_le_bytes(bytes(from)?).into()];
            from.read_exact(&mut text)?;
            String::from_utf8(text).map_err(io::Error::other)
        };
        let rule = has(4).then(text).transpose()?;
        Ok(Self { kind, step, row, breach: Breach { value, bound, rule }, stayer })
    }
}

fn bytes<const N: usize>(from: &mut impl BufRead) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use proptest::option::of;
    use proptest::prelude::*;

    use super::*;

    fn note() -> impl Strategy<Value = Note> {
        let id = || {
            of(any::<(u32, u64, u64)>().prop_map(|(file, position, line)| RowId {
                file,
                position,
                line,
            }))
        };
        let breach = (of(any::<f64>()), of(any::<f64>()), of("\\PC{0,40}"));
        let kind = prop::sample::select(&[Kind::Dropped, Kind::Changed, Kind::Read, Kind::Settled]);
        (kind, any::<u32>(), id(), breach, id()).prop_map(
            |(kind, step, row, (value, bound, rule), stayer)| Note {
                kind,
                step,
                row,
                breach: Breach { value, bound, rule },
                stayer,
            },
        )
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn notes_come_back_whole_or_as_an_error(notes in prop::collection::vec(note(), 1..5)) {
            let mut stored = Vec::new();
            notes.iter().for_each(|note| note.encode(&mut stored));
            let read = |bytes| Note::decode_all(bytes).collect::<io::Result<Vec<_>>>();
            prop_assert_eq!(read(&stored[..]).unwrap(), notes);
            prop_assert!(read(&stored[..stored.len() - 1]).is_err());
        }
    }
}
