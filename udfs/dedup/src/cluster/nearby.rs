//! Links the near pairs among SimHashes that are in memory.

use std::io;

use super::pairs::Linker;
use super::pigeonhole::{self, FEW, SAMPLE};
use crate::spill::Scratch;

/// Keeps its buffers from one group to the next.
pub struct Nearby<'a> {
    scratch: &'a Scratch,
    distance: u32,
    /// A union-find over the group's places, so that it makes fewer links than it has rows.
    parents: Vec<usize>,
    places: Vec<(u64, usize)>,
}

impl<'a> Nearby<'a> {
    pub fn new(scratch: &'a Scratch, distance: u32) -> Self {
        Self { scratch, distance, parents: Vec::new(), places: Vec::new() }
    }

    /// Each of the group is a hash and its row.
    pub fn link(&mut self, group: &[[u64; 2]], out: &mut Linker) -> io::Result<()> {
        let mut places = std::mem::take(&mut self.places);
        places.clear();
        places.extend(group.iter().map(|&[hash, _]| hash).zip(0..));
        self.parents.clear();
        self.parents.extend(0..group.len());
        self.search(&mut places)?;
        self.places = places;
        for (place, &[_, row]) in group.iter().enumerate() {
            let root = self.root(place);
            out.link(group[root][1], row)?;
        }
        Ok(())
    }

    fn search(&mut self, places: &mut [(u64, usize)]) -> io::Result<()> {
        let tables = (places.len() > FEW).then(|| {
            let spaced = places.iter().step_by(places.len().div_ceil(SAMPLE));
            let sample: Vec<u64> = spaced.map(|&(hash, _)| hash).collect();
            pigeonhole::tables(&sample, places.len(), self.distance)
        });
        let Some(tables) = tables.flatten() else { return self.compare_all(places) };
        for mask in tables {
            self.scratch.proceed()?;
            if self.connected(places) {
                break;
            }
            places.sort_unstable_by_key(|(hash, _)| hash & mask);
            for group in places.chunk_by_mut(|a, b| (a.0 ^ b.0) & mask == 0) {
                if !self.connected(group) {
                    self.search(group)?;
                }
            }
        }
        Ok(())
    }

    /// Grows one component at a time, at the front, and compares its members only with the hashes
    /// that are still outside it. So a dense group is about linear.
    fn compare_all(&mut self, places: &mut [(u64, usize)]) -> io::Result<()> {
        let mut reached = 0;
        for next in 0..places.len() {
            self.scratch.proceed()?;
            reached = reached.max(next + 1);
            let ((hash, place), distance) = (places[next], self.distance);
            let near = |other: &(u64, usize)| (hash ^ other.0).count_ones() <= distance;
            let mut from = reached;
            while let Some(skipped) = places[from..].iter().position(near) {
                let (root, other) = (self.root(place), self.root(places[from + skipped].1));
                self.parents[root.max(other)] = root.min(other);
                places.swap(reached, from + skipped);
                (reached, from) = (reached + 1, from + skipped + 1);
            }
        }
        Ok(())
    }

    fn connected(&mut self, places: &[(u64, usize)]) -> bool {
        places.windows(2).all(|pair| self.root(pair[0].1) == self.root(pair[1].1))
    }

    fn root(&mut self, mut place: usize) -> usize {
        while self.parents[place] != place {
            self.parents[place] = self.parents[self.parents[place]];
            place = self.parents[place];
        }
        place
    }
}
