//! Pads messages and feeds them to a hash function, one message to a lane.

use std::marker::PhantomData;

use crate::lanes::{Function, Kernel, Lanes, Level, WIDTH, transpose};

const BLOCK: usize = 64;

/// The state with which both SHA-1 and MD5 start. MD5 leaves the last word alone.
const START: [u32; 5] = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476, 0xc3d2_e1f0];

/// Read from `BLOCK - n`, these keep the first `n` bytes of a block and mark the one after.
const KEEP: [u8; 2 * BLOCK + 1] = filled(0, BLOCK, 0xff);
const MARK: [u8; 2 * BLOCK + 1] = filled(BLOCK, BLOCK + 1, 0x80);

const fn filled(mut at: usize, end: usize, byte: u8) -> [u8; 2 * BLOCK + 1] {
    let mut bytes = [0; 2 * BLOCK + 1];
    while at < end {
        bytes[at] = byte;
        at += 1;
    }
    bytes
}

/// Repeats `$body` with each number as `$name`, so that indices and rotations are constants.
macro_rules! unroll {
    ($name:ident in [$($number:literal)*] $body:block) => {$({
        let $name: usize = $number;
        $body
    })*};
}
pub(crate) use unroll;

/// Messages to hash.
pub trait Messages {
    fn count(&self) -> usize;

    /// Bytes that start with a message, and its length. Spare bytes after it save a copy.
    fn get(&self, index: usize) -> (&[u8], usize);
}

impl Messages for [&[u8]] {
    fn count(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn get(&self, index: usize) -> (&[u8], usize) {
        (self[index], self[index].len())
    }
}

/// What `keep` makes of the first four words of each message's digest.
pub fn digests<F: Function, T: Clone + Default>(
    level: Level,
    messages: &(impl Messages + ?Sized),
    keep: impl Fn([u32; 4]) -> T,
) -> Vec<T> {
    let (order, mut kept) = (by_length(messages), vec![T::default(); messages.count()]);
    let emit = |index: usize, words| kept[index] = keep(words);
    level.run(Digests { messages, order: &order, emit, function: PhantomData::<F> });
    kept
}

/// The blocks of a padded message: it is followed by a mark and eight bytes of length.
#[inline(always)]
fn blocks(length: usize) -> usize {
    (length + 8) / BLOCK + 1
}

/// The messages' indices, by rising number of blocks, so that neighbours end together.
fn by_length(messages: &(impl Messages + ?Sized)) -> Vec<usize> {
    let blocks_of = |index| blocks(messages.get(index).1);
    let mut order = vec![0; messages.count()];
    // Most have one block. Writing to both ends parts them from the rest without a branch.
    let (mut short, mut long) = (0, order.len());
    for index in 0..order.len() {
        (order[short], order[long - 1]) = (index, index);
        let is_short = usize::from(blocks_of(index) == 1);
        (short, long) = (short + is_short, long + is_short - 1);
    }
    order[short..].sort_unstable_by_key(|&index| blocks_of(index));
    order
}

struct Digests<'a, F, M: ?Sized, E> {
    messages: &'a M,
    order: &'a [usize],
    emit: E,
    function: PhantomData<F>,
}

impl<F: Function, M: Messages + ?Sized, E: FnMut(usize, [u32; 4])> Kernel for Digests<'_, F, M, E> {
    #[inline(always)]
    fn run<V: Lanes>(mut self) {
        let mut words = [V::splat(0); WIDTH];
        // From the end, so that it is the cheapest group that has empty lanes.
        for group in self.order.rchunks(WIDTH) {
            let mut lanes = [(&[][..], 0); WIDTH];
            for (lane, &index) in lanes.iter_mut().zip(group) {
                *lane = self.messages.get(index);
            }
            let mut state = [V::splat(0); 5];
            for (word, start) in state.iter_mut().zip(START) {
                *word = V::splat(start);
            }
            let (mut block, mut done) = (0, 0);
            while done < group.len() {
                for lane in done..group.len() {
                    words[lane] = padded_block::<F, V>(lanes[lane], block);
                }
                transpose(&mut words);
                block += 1;
                let ending = lanes[done..group.len()].iter();
                let ending = done..done + ending.take_while(|lane| blocks(lane.1) == block).count();
                if !ending.is_empty() {
                    add_lengths::<F, V>(&mut words, &lanes, ending.end);
                }
                V::compress::<F>(&mut state, &mut words);
                done = ending.end;
                let [a, b, c, d, _] = state;
                let [a, b, c, d] = [a.numbers(), b.numbers(), c.numbers(), d.numbers()];
                for lane in ending {
                    (self.emit)(group[lane], [a[lane], b[lane], c[lane], d[lane]]);
                }
            }
        }
    }
}

/// One block of a message and its mark, with zeros in place of its length.
#[inline(always)]
fn padded_block<F: Function, V: Lanes>((bytes, length): (&[u8], usize), block: usize) -> V {
    let rest = bytes.get(block * BLOCK..).unwrap_or_default();
    let mut words = match rest.first_chunk() {
        Some(whole) => V::from_bytes(whole),
        None => {
            let mut copy = [0; BLOCK];
            copy[..rest.len()].copy_from_slice(rest);
            V::from_bytes(&copy)
        }
    };
    let from = ((block + 1) * BLOCK).saturating_sub(length).min(BLOCK + 1);
    if let (Some(keep), Some(mark)) = (KEEP[from..].first_chunk(), MARK[from..].first_chunk()) {
        words = words.and(V::from_bytes(keep)).or(V::from_bytes(mark));
    }
    if F::IS_BIG_ENDIAN { words.swap_bytes() } else { words }
}

/// Ends the block with the message's length in bits, in the first `count` lanes.
#[inline(always)]
fn add_lengths<F: Function, V: Lanes>(
    words: &mut [V; WIDTH],
    lanes: &[(&[u8], usize); WIDTH],
    count: usize,
) {
    let (mut low, mut high) = ([0; WIDTH], [0; WIDTH]);
    for lane in 0..WIDTH {
        let bits = if lane < count { (lanes[lane].1 as u64) << 3 } else { 0 };
        (low[lane], high[lane]) = (bits as u32, (bits >> 32) as u32);
    }
    let (first, second) = if F::IS_BIG_ENDIAN { (high, low) } else { (low, high) };
    words[14] = words[14].or(V::new(first));
    words[15] = words[15].or(V::new(second));
}
