//! Cuts shards into runs of whole samples.

use std::io;
use std::sync::Arc;

use datafusion::common::Result;
use dj_sql_formats::webdataset::{Holds, Sample, Samples};
use futures::{StreamExt, stream};

use crate::io::Place;
use crate::io::input_file::{InputFile, in_turn};
use crate::io::picks::{Picks, is_picked, next_pick};
use crate::pool::{BATCH_BYTES, Flow, Piece, Pool};

/// What a member counts for beside its content.
const MEMBER_BYTES: usize = 128;
/// So many bytes that are skipped count as one, or a shard of videos would be a single chunk.
const SKIPPED_PER_BYTE: u64 = 64;

pub struct Chunk {
    /// The file's index in its table.
    pub file: usize,
    /// Each with its index in the file.
    pub samples: Vec<(u64, Sample)>,
    /// How many files belong to no sample, and the first of them.
    pub strays: Option<(u64, String)>,
    pub bytes: usize,
    /// Where the next one starts.
    pub next: Place,
}

/// The chunks of all the files from `start` on, in order. They are cut the same from any start.
/// Of the binary members, only those of the columns `binaries` are read.
pub fn chunks(
    files: Arc<[InputFile]>,
    binaries: Arc<[String]>,
    picks: Option<Arc<Picks>>,
    start: Place,
    pool: &Arc<Pool>,
) -> Flow<Chunk> {
    let pieces = in_turn(files.clone(), picks.clone(), start.file).map(move |index| {
        let place = if index == start.file { start } else { Place::start_of(index) };
        let chunker = Chunker {
            file: files[index].clone(),
            index,
            binaries: binaries.clone(),
            picks: picks.clone(),
            offset: Some(place.offset),
            position: place.lines,
            samples: None,
        };
        Ok(Box::new(chunker) as Piece<Chunk>)
    });
    pool.read_ahead(stream::iter(pieces).boxed(), 2)
}

struct Chunker {
    file: InputFile,
    index: usize,
    binaries: Arc<[String]>,
    picks: Option<Arc<Picks>>,
    /// Where the next sample starts, if there is one.
    offset: Option<u64>,
    /// Its index.
    position: u64,
    samples: Option<Samples>,
}

impl Chunker {
    fn read(&mut self) -> io::Result<Option<Chunk>> {
        let Some(start) = self.offset else { return Ok(None) };
        let samples = match &mut self.samples {
            Some(samples) => samples,
            None => self.samples.insert(self.file.samples(start)?),
        };
        // Text is always read, so that a bad row is rejected whichever columns a query takes.
        let needs = |column: &str| {
            Holds::of(column) != Holds::Bytes || self.binaries.iter().any(|it| it == column)
        };
        let (mut taken, mut bytes, mut skipped) = (Vec::new(), 0, 0);
        let picked = self.picks.as_ref().map(|picks| picks.of(&self.file.path));
        while self.offset.is_some() && (bytes as u64).saturating_add(skipped) < BATCH_BYTES as u64 {
            let position = self.position;
            let is_taken = picked.is_none_or(|it| is_picked(it, position));
            let sample = samples.read(|column| is_taken && needs(column))?;
            self.position += 1;
            let goes_on = picked.is_none_or(|it| next_pick(it, self.position).is_some());
            self.offset = samples.next_offset().filter(|_| goes_on);
            let Some(sample) = sample else { break };
            bytes += sample.key.len() + MEMBER_BYTES;
            for member in &sample.members {
                bytes += member.content.len() + member.suffix.len() + MEMBER_BYTES;
                skipped += (member.size - member.content.len() as u64) / SKIPPED_PER_BYTE;
            }
            taken.extend(is_taken.then_some((position, sample)));
        }
        if self.file.compression.is_none() {
            let passed = self.offset.unwrap_or(self.file.blob.bytes).saturating_sub(start);
            self.file.scale.note(passed, passed);
        }
        let next = match self.offset {
            Some(offset) => Place { offset, lines: self.position, ..Place::start_of(self.index) },
            None => Place::start_of(self.index + 1),
        };
        let strays = samples.strays.take();
        Ok(Some(Chunk { file: self.index, samples: taken, strays, bytes, next }))
    }
}

impl Iterator for Chunker {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map_err(|error| self.file.error(error)).transpose()
    }
}
