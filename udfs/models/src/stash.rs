//! Keeps most of a long row's items on the disk, until their batch runs.
//!
//! An hour of video is thousands of frames in one row. Such an item is only a ticket, whose Arrow
//! buffer owns the file: so the file lasts exactly as long as any batch can ask for it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, Weak};

use arrow_array::builder::{BinaryViewBuilder, LargeBinaryBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use bytes::Bytes;
use dj_sql_core::{Access, OperatorError, lock};
use dj_sql_wire::RunError;

/// The files that tickets name, by their descriptors.
static FILES: Mutex<BTreeMap<u64, Weak<File>>> = Mutex::new(BTreeMap::new());

/// The last byte of an item, which says what the others are.
const CONTENT: u8 = 0;
const TICKET: u8 = 1;

/// Takes the items of one row.
pub(crate) struct Stash<'a> {
    access: &'a Access,
    /// How many more stay in memory.
    room: usize,
    file: Option<Arc<File>>,
    end: u64,
}

/// An item's bytes, or a ticket for them.
pub(crate) struct Stashed(Bytes);

/// A descriptor, a start and a length.
struct Ticket {
    bytes: Vec<u8>,
    _file: Arc<File>,
}

impl AsRef<[u8]> for Ticket {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl<'a> Stash<'a> {
    /// One that leaves the first `room` items in memory.
    pub fn new(access: &'a Access, room: usize) -> Self {
        Self { access, room, file: None, end: 0 }
    }

    pub fn put(&mut self, bytes: &[u8]) -> Result<Stashed, OperatorError> {
        if let Some(room) = self.room.checked_sub(1) {
            self.room = room;
            return Ok(Stashed::in_memory(bytes));
        }
        self.write(bytes).map_err(|why| {
            let folder = self.access.temp_dir.display();
            OperatorError::new(format!("cannot use a temporary file in {folder}: {why}"))
        })
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<Stashed> {
        let file = match &self.file {
            Some(file) => file.clone(),
            None => {
                self.file.insert(Arc::new(tempfile::tempfile_in(&self.access.temp_dir)?)).clone()
            }
        };
        file.write_all_at(bytes, self.end)?;
        let words = [file.as_raw_fd() as u64, self.end, bytes.len() as u64];
        lock(&FILES).insert(words[0], Arc::downgrade(&file));
        self.end += words[2];
        let bytes = words.into_iter().flat_map(u64::to_le_bytes).chain([TICKET]).collect();
        Ok(Stashed(Bytes::from_owner(Ticket { bytes, _file: file })))
    }
}

impl Stashed {
    pub fn in_memory(bytes: &[u8]) -> Self {
        Self([bytes, &[CONTENT]].concat().into())
    }

    /// As views, which share their buffers when they are joined or picked from.
    pub fn array<'a>(items: impl IntoIterator<Item = &'a Self>) -> ArrayRef {
        let mut views = BinaryViewBuilder::new();
        for Self(bytes) in items {
            let block = views.append_block(bytes.clone().into());
            views
                .try_append_view(block, 0, bytes.len() as u32)
                .expect("the view is the whole block");
        }
        Arc::new(views.finish())
    }

    /// The bytes of each item of an [array](Self::array), as `LargeBinary`.
    pub fn read(items: &dyn Array) -> Result<ArrayRef, RunError> {
        let mut contents = LargeBinaryBuilder::new();
        for item in items.as_binary_view().iter().flatten() {
            match item.split_last() {
                Some((&TICKET, ticket)) => {
                    contents.append_value(redeem(ticket).map_err(|why| {
                        RunError::Fatal(format!("cannot read a temporary file: {why}"))
                    })?)
                }
                _ => contents.append_value(&item[..item.len().saturating_sub(1)]),
            }
        }
        Ok(Arc::new(contents.finish()))
    }
}

fn redeem(ticket: &[u8]) -> io::Result<Vec<u8>> {
    let [descriptor, start, length] =
        std::array::from_fn(|it| u64::from_le_bytes(ticket.as_chunks().0[it]));
    let file = lock(&FILES).get(&descriptor).and_then(Weak::upgrade);
    let mut bytes = vec![0; length as usize];
    file.ok_or(io::ErrorKind::NotFound)?.read_exact_at(&mut bytes, start).map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_lasts_as_long_as_its_items() {
        let (access, contents) = (Access::default(), [1, 2, 3].map(|byte| vec![byte; 1000]));
        let mut stash = Stash::new(&access, 1);
        let items = Stashed::array(&contents.each_ref().map(|it| stash.put(it).unwrap()));
        let file = Arc::downgrade(&stash.file.take().unwrap());
        assert_eq!(Vec::from_iter(items.as_binary_view().lengths()), [1001, 25, 25]);
        let read = Stashed::read(&items).unwrap();
        assert!(read.as_binary::<i64>().iter().flatten().eq(&contents));
        drop(items);
        assert!(file.upgrade().is_none());
    }
}
