//! Records how far a segment has got, without holding it up.
//!
//! Each ledger leaves a [`Mark`] after every batch. When the end of the segment has kept some number
//! of rows, the mark with that many going out says how many had come in, and so on down to the source.

use std::collections::HashMap;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use datafusion::common::Result;

use super::journal::{Journal, Record};
use crate::exec::entries::{Entries, Mark};
use crate::exec::ledger::Ledger;
use crate::io::output::{Shelf, Written};
use crate::lock;
use crate::pool;

/// Between two records lies a tenth of the time so far, within these.
const LEAST_PAUSE: Duration = Duration::from_millis(100);
const MOST_PAUSE: Duration = Duration::from_secs(5);

/// A stage's ledger. It does not hold the stage, and so not the job that holds it.
#[derive(Clone)]
pub struct Book {
    pub number: usize,
    entries: Arc<Mutex<Entries>>,
    reads_files: bool,
}

impl Book {
    pub fn new(number: usize, ledger: &Ledger, reads_files: bool, journal: &Journal) -> Self {
        let mut entries = ledger.entries();
        [entries.rejections.path, entries.notes.path] = journal.tapes(number).map(Some);
        Self { number, entries: ledger.shared(), reads_files }
    }

    pub fn feed_a_slow_stage(&self) {
        lock(&self.entries).feeds_a_slow_stage = true;
    }
}

#[derive(Clone)]
pub struct Trail {
    pub journal: Arc<Journal>,
    /// That of the stage at its end.
    number: usize,
    /// Sources first.
    books: Vec<Book>,
}

impl Trail {
    pub fn new(journal: &Arc<Journal>, number: usize, books: Vec<Book>) -> Self {
        Self { journal: journal.clone(), number, books }
    }

    pub fn shelf(&self, series: usize) -> Shelf {
        self.journal.shelf(self.number, series)
    }

    /// Sets the ledgers as an earlier job has left them, and gives what it had written by then.
    pub fn restore(&self) -> Result<Option<Vec<Written>>> {
        let Some(record) = self.journal.take(self.number) else { return Ok(None) };
        for (book, (_, mark)) in self.books.iter().zip(record.marks) {
            lock(&book.entries).restore(mark).map_err(|error| self.journal.error(error))?;
        }
        Ok(Some(record.written))
    }

    fn record(&self, marks: Vec<Mark>, written: Vec<Written>) -> Record {
        let marks = self.books.iter().zip(marks);
        let rows_read = marks.clone().filter(|it| it.0.reads_files).map(|it| it.1.rows_in).sum();
        Record {
            marks: marks.map(|(book, mark)| (book.number, mark)).collect(),
            rows_read,
            written,
        }
    }

    /// Records the ledgers as they are, now that all rows have come.
    pub async fn complete(&self, written: Written) -> Result<()> {
        let marks = self.books.iter().map(|book| lock(&book.entries).mark()).collect();
        let (record, trail) = (self.record(marks, vec![written]), self.clone());
        let save = move || trail.journal.save(trail.number, &record, &mut HashMap::new());
        pool::wait_on(move || Ok(save())).await?.map_err(|error| self.journal.error(error))
    }

    /// Frees the disk of what the stages below have kept.
    pub fn forget_below(&self) {
        self.journal.forget(self.books.iter().map(|book| book.number));
    }

    /// Call it before the segment starts.
    pub fn follow(&self) -> Result<Follower> {
        self.books.iter().for_each(|book| lock(&book.entries).keep_marks());
        let (sender, records) = mpsc::channel();
        let (journal, number) = (self.journal.clone(), self.number);
        let saver = thread::Builder::new().spawn(move || save(&journal, number, &records))?;
        let rows = self.books.last().map_or(0, |top| lock(&top.entries).rows_out);
        Ok(Follower { trail: self.clone(), rows, sender, saver: Some(saver) })
    }
}

pub struct Follower {
    trail: Trail,
    /// The rows that the end has kept.
    rows: u64,
    sender: mpsc::Sender<Record>,
    saver: Option<JoinHandle<io::Result<()>>>,
}

impl Follower {
    /// Hears that the end has kept so many more rows, and has `written` this in all.
    pub fn advance(&mut self, rows: u64, written: Vec<Written>) -> Result<()> {
        self.rows += rows;
        let (mut marks, mut rows) = (Vec::new(), self.rows);
        for book in self.trail.books.iter().rev() {
            // None in the middle of a batch of the source.
            let Some(mark) = lock(&book.entries).mark_at(rows) else { return Ok(()) };
            rows = marks.push_mut(mark).rows_in;
        }
        marks.reverse();
        match self.sender.send(self.trail.record(marks, written)) {
            Ok(()) => Ok(()),
            Err(_) => ended(self.saver.take()).map_err(|error| self.trail.journal.error(error)),
        }
    }

    /// Waits for a record that is being saved, so that it cannot replace a later one.
    pub async fn stop(self) -> Result<()> {
        let Self { trail, sender, saver, .. } = self;
        drop(sender);
        pool::wait_on(move || ended(saver).map_err(|error| trail.journal.error(error))).await
    }
}

fn ended(saver: Option<JoinHandle<io::Result<()>>>) -> io::Result<()> {
    saver.map_or(Ok(()), |it| {
        it.join().unwrap_or_else(|_| Err(io::Error::other("a thread ended unexpectedly")))
    })
}

/// Saves the latest of `records` from time to time.
fn save(journal: &Journal, number: usize, records: &mpsc::Receiver<Record>) -> io::Result<()> {
    let (started, mut synced) = (Instant::now(), HashMap::new());
    let mut due = started + LEAST_PAUSE;
    while let Ok(mut record) = records.recv() {
        loop {
            match records.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Ok(later) => record = later,
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
        journal.save(number, &record, &mut synced)?;
        due = Instant::now() + (started.elapsed() / 10).clamp(LEAST_PAUSE, MOST_PAUSE);
    }
    Ok(())
}
