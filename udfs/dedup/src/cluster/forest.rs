//! Connected components, with only one block of rows in memory.
//!
//! Going down from the last block, a union-find gives each row an earlier row of its cluster as its
//! parent. Where that joins two rows of earlier blocks, their link is passed down. So only the first
//! row of a cluster is left without a parent. Going up again, roots and sizes are passed forward.
//! Every file is read and written in long runs.

use std::io;
use std::ops::Range;

use super::pairs::{Linker, Pairs};
use crate::spill::{Buckets, Scratch, Table};

/// The rows, cut into blocks.
#[derive(Clone)]
pub struct Blocks {
    pub scratch: Scratch,
    pub rows: u64,
    shift: u32,
}

impl Blocks {
    /// Each block's index and rows. All but the last have a multiple of 8 rows.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (usize, Range<u64>)> + use<> {
        let (rows, size) = (self.rows, 1 << self.shift);
        (0..rows.div_ceil(size)).map(move |n| (n as usize, n * size..rows.min((n + 1) * size)))
    }

    /// For records that start with the row to which they are sent.
    pub fn mail<const N: usize>(&self) -> Buckets<N> {
        Buckets::by_row(&self.scratch, self.scratch.memory() / 8, self.rows, self.shift)
    }

    pub fn table(&self) -> Table {
        Table::new(&self.scratch, self.scratch.memory() / 16)
    }
}

/// The pairs of each block's rows with earlier ones.
pub struct Links {
    pub blocks: Blocks,
    pub pairs: Pairs,
}

impl Links {
    pub fn new(scratch: &Scratch, rows: u64) -> Self {
        // Below the square root, the blocks' buckets would take more memory than a block does.
        // Above 2^24 rows, a block would only delay cancelling.
        let shift = (scratch.memory() as u64 / 64).max(rows.isqrt()).clamp(8, 1 << 24).ilog2();
        let blocks = Blocks { scratch: scratch.clone(), rows, shift };
        Self { pairs: Pairs(blocks.mail()), blocks }
    }

    /// Visits each block, the last first, with its first row and its rows' parents. The parent of a
    /// cluster's first row is that row.
    fn parents(self, mut visit: impl FnMut(u64, &[u64]) -> io::Result<()>) -> io::Result<()> {
        for (index, rows) in self.blocks.iter().rev() {
            let mut block = Parents { start: rows.start, parents: rows.collect() };
            let Pairs(mail) = &self.pairs;
            self.pairs.feed(|earlier| {
                mail.for_each(&mail.take(index), |[a, b]| block.join(a, b, earlier))
            })?;
            visit(block.start, &block.parents)?;
        }
        Ok(())
    }

    /// The first row of each row's cluster.
    pub fn roots(self) -> io::Result<Table> {
        let blocks = self.blocks.clone();
        let (table, children) = (blocks.table(), blocks.mail());
        self.parents(|start, parents| {
            send_to_earlier(&children, start, parents)?;
            table.write_numbers(start, parents)
        })?;
        let answers = blocks.mail();
        for (index, rows) in blocks.iter() {
            let (start, mut roots) = (rows.start, table.read_numbers(rows)?);
            receive(&answers, index, start, &mut roots)?;
            for place in 0..roots.len() {
                if let Some(parent) = roots[place].checked_sub(start) {
                    roots[place] = roots[parent as usize];
                }
            }
            answers.feed(|out| {
                let answer = |[parent, child]: [u64; 2]| [child, roots[(parent - start) as usize]];
                children.for_each(&children.take(index), |asked| out.push(answer(asked)))
            })?;
            table.write_numbers(start, &roots)?;
        }
        Ok(table)
    }
}

/// The size of each row's cluster.
pub fn sizes(blocks: &Blocks, roots: &Table) -> io::Result<Table> {
    let (table, members, answers) = (blocks.table(), blocks.mail(), blocks.mail());
    for (_, rows) in blocks.iter() {
        blocks.scratch.proceed()?;
        send_to_earlier(&members, rows.start, &roots.read_numbers(rows)?)?;
    }
    for (index, rows) in blocks.iter() {
        let (start, roots) = (rows.start, roots.read_numbers(rows)?);
        let place_of = |root: u64| root.checked_sub(start).map(|place| place as usize);
        let (mut sizes, later) = (vec![0; roots.len()], members.take(index));
        roots.iter().filter_map(|&root| place_of(root)).for_each(|root| sizes[root] += 1);
        members.for_each(&later, |[root, _]| {
            sizes[(root - start) as usize] += 1;
            Ok(())
        })?;
        answers.feed(|out| {
            members.for_each(&later, |[root, row]| out.push([row, sizes[(root - start) as usize]]))
        })?;
        for (place, &root) in roots.iter().enumerate() {
            sizes[place] = place_of(root).map_or(0, |root| sizes[root]);
        }
        receive(&answers, index, start, &mut sizes)?;
        table.write_numbers(start, &sizes)?;
    }
    Ok(table)
}

/// Sends each row of the block at `start` to its target, if that is in an earlier block.
fn send_to_earlier(mail: &Buckets<2>, start: u64, targets: &[u64]) -> io::Result<()> {
    let mut earlier = targets.iter().zip(start..).filter(|&(&target, _)| target < start);
    mail.feed(|out| earlier.try_for_each(|(&target, row)| out.push([target, row])))
}

/// Stores the values that were sent to the rows of a block.
fn receive(mail: &Buckets<2>, index: usize, start: u64, values: &mut [u64]) -> io::Result<()> {
    mail.for_each(&mail.take(index), |[row, value]| {
        values[(row - start) as usize] = value;
        Ok(())
    })
}

/// The union-find of one block. The top of a tree has itself as parent, or a row before the block.
struct Parents {
    start: u64,
    parents: Vec<u64>,
}

impl Parents {
    fn parent(&mut self, row: u64) -> &mut u64 {
        &mut self.parents[(row - self.start) as usize]
    }

    fn top(&mut self, row: u64) -> u64 {
        let mut top = row;
        while (self.start..top).contains(self.parent(top)) {
            top = *self.parent(top);
        }
        let mut below = row;
        while below != top {
            below = std::mem::replace(self.parent(below), top);
        }
        top
    }

    fn join(&mut self, later: u64, other: u64, earlier: &mut Linker) -> io::Result<()> {
        let mut top = self.top(later);
        let (leader, mut other_leader) = (*self.parent(top), other);
        if other >= self.start {
            let other_top = self.top(other);
            other_leader = *self.parent(other_top);
            *self.parent(top.max(other_top)) = top.min(other_top);
            top = top.min(other_top);
        }
        *self.parent(top) = leader.min(other_leader);
        if leader.max(other_leader) < self.start {
            earlier.link(leader, other_leader)?;
        }
        Ok(())
    }
}
