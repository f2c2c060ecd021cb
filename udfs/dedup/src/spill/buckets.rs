//! Records dealt into buckets by a few of their bits.

use std::io;
use std::mem::{replace, take};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use bytemuck::{cast_slice, cast_slice_mut};

use super::lock;
use super::scratch::{Scratch, TempFile};

/// In records. Larger pages would not be written any faster.
const LARGEST_PAGE: usize = 1 << 14;

/// Some neighbouring bits of a record.
#[derive(Clone, Copy)]
pub struct Digit {
    word: usize,
    shift: u32,
    bits: u32,
}

impl Digit {
    /// At most `bits` bits, from the highest that is set in `mask`.
    pub fn leading(mask: &[u64], bits: u32) -> Option<Self> {
        let word = mask.iter().position(|&word| word != 0)?;
        let width = mask[word].ilog2() + 1;
        Some(Self { word, shift: width.saturating_sub(bits), bits: bits.min(width) })
    }

    fn of(self, record: &[u64]) -> usize {
        (record[self.word] >> self.shift) as usize & ((1 << self.bits) - 1)
    }

    /// Orders the records by this digit, into `out`. Returns where those of each value end.
    pub fn deal<const N: usize>(self, records: &[[u64; N]], out: &mut Vec<[u64; N]>) -> Vec<u32> {
        let mut places = vec![0; 1 << self.bits];
        records.iter().for_each(|record| places[self.of(record)] += 1);
        let mut total = 0;
        places.iter_mut().for_each(|place| total += replace(place, total));
        out.resize(records.len(), [0; N]);
        for record in records {
            let place = &mut places[self.of(record)];
            out[*place as usize] = *record;
            *place += 1;
        }
        places
    }
}

#[derive(Default)]
pub struct Bucket<const N: usize> {
    pub len: usize,
    /// One of its records, and the bits in which any other differs from that.
    pub spread: Option<([u64; N], [u64; N])>,
    open: Vec<[u64; N]>,
    full: Vec<Vec<[u64; N]>>,
    /// The number of its last page in the file, counted from 1. Each page ends with the number of
    /// the one before, so that no index grows in memory.
    last_filed: u64,
}

/// Half of the memory is for each bucket's open page, and half for the first pages that fill up.
pub struct Buckets<const N: usize> {
    pub(super) scratch: Scratch,
    digit: Digit,
    buckets: Vec<Mutex<Bucket<N>>>,
    page: usize,
    batch: usize,
    /// How many more full pages may stay in memory.
    room: AtomicUsize,
    file: TempFile,
    filed: AtomicU64,
}

impl<const N: usize> Buckets<N> {
    pub(super) fn by_digit(scratch: &Scratch, memory: usize, digit: Digit) -> Self {
        let (count, half) = (1 << digit.bits, memory / (N * 8) / 2);
        let page = (half / count).clamp(1, LARGEST_PAGE);
        Self {
            scratch: scratch.clone(),
            digit,
            buckets: (0..count).map(|_| Mutex::default()).collect(),
            page,
            batch: (half / 8 / scratch.threads()).clamp(1, LARGEST_PAGE),
            room: AtomicUsize::new(half / page),
            file: scratch.file(),
            filed: AtomicU64::new(0),
        }
    }

    /// For records that start with a row: bucket `n` has those whose `row >> shift` is `n`.
    pub fn by_row(scratch: &Scratch, memory: usize, rows: u64, shift: u32) -> Self {
        let bits = rows.div_ceil(1 << shift).next_power_of_two().ilog2();
        Self::by_digit(scratch, memory, Digit { word: 0, shift, bits })
    }

    /// For records that start with a number that is at most `greatest`, best spread evenly.
    pub fn up_to(scratch: &Scratch, memory: usize, greatest: u64) -> Self {
        let digit = Digit::leading(&[greatest], Self::widest_digit(memory));
        Self::by_digit(scratch, memory, digit.unwrap_or(Digit { word: 0, shift: 0, bits: 0 }))
    }

    /// More buckets save passes, but shrink the pages.
    pub(super) fn widest_digit(memory: usize) -> u32 {
        ((memory / (N * 8)).isqrt() / 2).clamp(4, 1024).ilog2()
    }

    pub fn count(&self) -> usize {
        self.buckets.len()
    }

    /// The records in all the buckets.
    pub fn records(&self) -> usize {
        self.buckets.iter().map(|bucket| lock(bucket).len).sum()
    }

    /// Adds the records that `fill` pushes. Several threads may do so at once.
    pub fn feed(&self, fill: impl FnOnce(&mut Feed<N>) -> io::Result<()>) -> io::Result<()> {
        let mut feed = Feed { buckets: self, batch: Vec::new(), dealt: Vec::new() };
        fill(&mut feed)?;
        self.extend(&feed.batch, &mut feed.dealt)
    }

    pub(super) fn extend(&self, records: &[[u64; N]], dealt: &mut Vec<[u64; N]>) -> io::Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let mut start = 0;
        for (bucket, end) in self.buckets.iter().zip(self.digit.deal(records, dealt)) {
            let mut run = &dealt[replace(&mut start, end) as usize..end as usize];
            while !run.is_empty() {
                run = &run[self.fill_page(bucket, run)?..];
            }
        }
        Ok(())
    }

    /// Returns how many of the records it took.
    fn fill_page(&self, bucket: &Mutex<Bucket<N>>, records: &[[u64; N]]) -> io::Result<usize> {
        let mut bucket = lock(bucket);
        let records = &records[..records.len().min(self.page - bucket.open.len())];
        let (sample, mut varying) = bucket.spread.unwrap_or((records[0], [0; N]));
        for record in records {
            (0..N).for_each(|word| varying[word] |= record[word] ^ sample[word]);
        }
        bucket.spread = Some((sample, varying));
        bucket.len += records.len();
        let held = bucket.open.len();
        if held + records.len() >= bucket.open.capacity() {
            let wanted = (bucket.len * 4).min(self.page) + 1;
            bucket.open.reserve_exact(wanted - held);
        }
        bucket.open.extend_from_slice(records);
        if bucket.open.len() == self.page {
            let mut page = take(&mut bucket.open);
            if self.room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_ok() {
                bucket.full.push(page);
            } else {
                let number = self.filed.fetch_add(1, Relaxed) + 1;
                page.push([replace(&mut bucket.last_filed, number); N]);
                drop(bucket);
                self.file.write(self.offset(number), cast_slice(page.as_flattened()))?;
            }
        }
        Ok(records.len())
    }

    fn offset(&self, page_number: u64) -> u64 {
        (page_number - 1) * ((self.page + 1) * N * 8) as u64
    }

    /// Nothing may be on its way into that bucket.
    pub fn take(&self, index: usize) -> Bucket<N> {
        take(&mut lock(&self.buckets[index]))
    }

    /// Visits the records of a bucket that was taken from here, in no particular order.
    pub fn for_each(
        &self,
        bucket: &Bucket<N>,
        mut visit: impl FnMut([u64; N]) -> io::Result<()>,
    ) -> io::Result<()> {
        self.pages(bucket, |page| page.iter().copied().try_for_each(&mut visit))
    }

    pub(super) fn pages(
        &self,
        bucket: &Bucket<N>,
        mut visit: impl FnMut(&[[u64; N]]) -> io::Result<()>,
    ) -> io::Result<()> {
        for page in bucket.full.iter().chain([&bucket.open]) {
            self.scratch.proceed()?;
            visit(page)?;
        }
        let (mut number, mut page) = (bucket.last_filed, Vec::new());
        while number != 0 {
            self.scratch.proceed()?;
            page.resize(self.page + 1, [0; N]);
            self.file.read(self.offset(number), cast_slice_mut(page.as_flattened_mut()))?;
            visit(&page[..self.page])?;
            number = page[self.page][0];
        }
        Ok(())
    }
}

/// Gathers one thread's records, so that it takes each lock once for many of them.
pub struct Feed<'a, const N: usize> {
    buckets: &'a Buckets<N>,
    batch: Vec<[u64; N]>,
    dealt: Vec<[u64; N]>,
}

impl<const N: usize> Feed<'_, N> {
    #[inline]
    pub fn push(&mut self, record: [u64; N]) -> io::Result<()> {
        self.batch.push(record);
        if self.batch.len() == self.buckets.batch {
            self.buckets.extend(&self.batch, &mut self.dealt)?;
            self.batch.clear();
        }
        Ok(())
    }
}
