//! Finds the rows that one of DataFusion's own nodes has left out, such as a limit or a join.
//!
//! Those nodes note nothing. So all rows that were read are noted, and all that came to an end in
//! any other way, and these are the difference.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use dj_sql_dedup::{Scratch, Workspace};
use dj_sql_select::Sorter;

use super::{Kind, Note};

/// What a record says of its row, in the order in which they are sorted.
const END: u8 = 0;
const SUSPICION: u8 = 1;
const READ: u8 = 2;
/// A row that is read more often loses some of its reasons.
const MOST_READINGS: usize = 64;

pub struct Residue {
    /// By file and position.
    notes: Sorter,
    /// For each file, the first ordinal that has its path. A plan can read a file several times.
    ordinals: Vec<u32>,
}

impl Residue {
    pub fn new(files: &[PathBuf], workspace: Workspace) -> Self {
        let (mut firsts, scratch) = (HashMap::new(), Scratch::new(workspace));
        let ordinals = files.iter().zip(0..).map(|(path, own)| *firsts.entry(path).or_insert(own));
        Self { notes: Sorter::new(&scratch, scratch.memory()), ordinals: ordinals.collect() }
    }

    /// Hears that a row was read, or has come to an end.
    pub fn add(&mut self, note: &Note) -> io::Result<()> {
        match note.kind {
            Kind::Changed => Ok(()),
            Kind::Read => self.push(note, READ, 0),
            Kind::Dropped | Kind::Settled => self.push(note, END, 0),
        }
    }

    /// Hears that one of the rows which stem from a row was dropped. That is why the row has gone,
    /// unless another has come to an end. The `label` comes back with the note.
    pub fn suspect(&mut self, note: &Note, label: u32) -> io::Result<()> {
        self.push(note, SUSPICION, label)
    }

    fn push(&mut self, note: &Note, role: u8, label: u32) -> io::Result<()> {
        let Some(id) = note.row else { return Ok(()) };
        let file = self.ordinals.get(id.file as usize).ok_or(io::ErrorKind::InvalidData)?;
        let key = [&file.to_be_bytes()[..], &id.position.to_be_bytes(), &[role]].concat();
        let mut value = Vec::new();
        if role != END {
            value.extend(label.to_le_bytes());
            note.encode(&mut value);
        }
        self.notes.push(&key, &value)
    }

    /// The rows that were read more often than they came to an end, each with the label of its
    /// suspicion, or 0.
    pub fn rows(self) -> io::Result<impl Iterator<Item = io::Result<(u32, Note)>>> {
        let (mut last, mut ends, mut suspicions) = (Vec::new(), 0u64, Vec::new());
        let mut left = move |(mut key, value): (Vec<u8>, Vec<u8>)| {
            let role = key.pop();
            if key != last {
                (last, ends, suspicions) = (key, 0, Vec::new());
            }
            match (role?, ends) {
                (END, _) => ends += 1,
                (SUSPICION, _) => {
                    suspicions.extend((suspicions.len() < MOST_READINGS).then_some(value))
                }
                (_, 0) => return Some(suspicions.pop().unwrap_or(value)),
                _ => ends -= 1,
            }
            None
        };
        let decode = |value: Vec<u8>| {
            let (label, note) = value.split_first_chunk().ok_or(io::ErrorKind::InvalidData)?;
            let note = Note::decode_all(note).next().ok_or(io::ErrorKind::InvalidData)??;
            Ok((u32::from_le_bytes(*label), note))
        };
        Ok(self
            .notes
            .finish()?
            .filter_map(move |record| record.map(&mut left).transpose())
            .map(move |it| decode(it?)))
    }
}
