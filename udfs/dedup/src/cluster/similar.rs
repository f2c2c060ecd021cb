//! Links those of a band's candidates whose whole signatures are similar enough.

use std::io;
use std::mem::swap;

use bytemuck::cast_slice_mut;

use crate::spill::{List, Scratch, Table};

type Link<'a> = &'a mut dyn FnMut(u64, u64) -> io::Result<()>;

pub struct Similarity {
    scratch: Scratch,
    pub signatures: Table,
    numbers: usize,
    /// The most numbers in which similar signatures differ.
    reach: usize,
}

impl Similarity {
    /// None if no signatures can have a share of `least` equal numbers.
    pub fn new(scratch: &Scratch, width: usize, least: f64) -> Option<Self> {
        let numbers = width / 4;
        let equal = (0..=numbers).find(|&equal| equal as f64 / numbers as f64 >= least)?;
        let signatures = Table::new(scratch, scratch.memory() / 8);
        Some(Self { scratch: scratch.clone(), signatures, numbers, reach: numbers - equal })
    }

    /// Connects the similar pairs among `rows`, holding one block of their signatures at a time.
    ///
    /// The later rows that match a block's largest family are connected through it, so they are not
    /// compared with each other. That makes a group of near-copies linear.
    pub fn link(&self, rows: &List<1>, memory: usize, link: Link) -> io::Result<()> {
        let size = (memory / 2 / (self.numbers * 4 + size_of::<Family>())).max(2);
        let mut remaining = None;
        loop {
            let rows = remaining.as_ref().unwrap_or(rows);
            let mut block = Block::load(self, &rows.read(0..size)?, link)?;
            if rows.len() <= size {
                return Ok(());
            }
            let [mut family, mut rest] = [(); 2].map(|()| List::new(&self.scratch, memory / 8));
            rows.scan(size..rows.len(), |[row]| match block.meet(row, link)? {
                Some(0) => family.push([row]),
                _ => rest.push([row]),
            })?;
            drop(block);
            if !family.is_empty() {
                for start in (0..rest.len()).step_by(size) {
                    let mut block = Block::load(self, &rest.read(start..start + size)?, link)?;
                    family.for_each(|[row]| block.meet(row, link).map(drop))?;
                }
            }
            remaining = Some(rest);
        }
    }
}

/// Rows of a block that are connected.
struct Family {
    /// Their places in the block. The first is the centre.
    members: Vec<usize>,
    /// No member differs from the centre in more numbers, so a far row is ruled out in one step.
    radius: usize,
}

struct Block<'a> {
    similarity: &'a Similarity,
    rows: Vec<u64>,
    /// One for each row, and then that of the row being met.
    signatures: Vec<u32>,
    families: Vec<Family>,
}

impl<'a> Block<'a> {
    /// Links the rows among themselves. The largest family comes first.
    fn load(similarity: &'a Similarity, rows: &[[u64; 1]], link: Link) -> io::Result<Self> {
        let signatures = vec![0; (rows.len() + 1) * similarity.numbers];
        let mut block = Self { similarity, rows: Vec::new(), signatures, families: Vec::new() };
        for (place, &[row]) in rows.iter().enumerate() {
            let single = Family { members: vec![place], radius: 0 };
            match block.meet(row, link)? {
                Some(family) => block.merge(family, single),
                None => block.families.push(single),
            }
            block.rows.push(row);
        }
        block.families.sort_by_key(|family| std::cmp::Reverse(family.members.len()));
        Ok(block)
    }

    /// Links a row to each family that has a similar one. They merge into the first, which it returns.
    fn meet(&mut self, row: u64, link: Link) -> io::Result<Option<usize>> {
        let Similarity { scratch, signatures, numbers, reach } = self.similarity;
        scratch.proceed()?;
        let place = self.rows.len();
        let signature = &mut self.signatures[place * numbers..][..*numbers];
        signatures.read(row * *numbers as u64 * 4, cast_slice_mut(signature))?;
        let (mut first, mut index) = (None, 0);
        while let Some(Family { members, radius }) = self.families.get(index) {
            let distance = self.distance(place, members[0]);
            // Late members are tried first: a page that drifts is most like its last version.
            let mut others = members[1..].iter().rev();
            if distance <= *reach
                || distance <= reach + radius && others.any(|&m| self.distance(place, m) <= *reach)
            {
                link(self.rows[members[0]], row)?;
                if let Some(first) = first {
                    let family = self.families.swap_remove(index);
                    self.merge(first, family);
                    continue;
                }
                first = Some(index);
            }
            index += 1;
        }
        Ok(first)
    }

    fn merge(&mut self, index: usize, mut other: Family) {
        let apart = self.distance(self.families[index].members[0], other.members[0]);
        let family = &mut self.families[index];
        if family.members.len() < other.members.len() {
            swap(family, &mut other);
        }
        family.radius = family.radius.max(apart + other.radius);
        family.members.append(&mut other.members);
    }

    fn distance(&self, a: usize, b: usize) -> usize {
        let numbers = self.similarity.numbers;
        let [a, b] = [a, b].map(|place| &self.signatures[place * numbers..][..numbers]);
        a.iter().zip(b).fold(0u32, |count, (a, b)| count.wrapping_add((a != b).into())) as usize
    }
}
