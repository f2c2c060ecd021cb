//! Remembers where the machine has failed, so that it tries nothing twice.

/// The bytes that the tables may take for one text. Further instructions go without.
const MAX_BYTES: usize = 256 << 20;

/// A bit for each instruction and position.
pub struct Memo {
    /// An instruction gets its table when it first fails.
    tables: Vec<Vec<u64>>,
    words: usize,
    tables_left: usize,
}

impl Memo {
    /// An empty one, for so many instructions and a text of so many bytes.
    pub fn new(ops: usize, text_len: usize) -> Self {
        let words = text_len / 64 + 1;
        Self { tables: vec![Vec::new(); ops], words, tables_left: MAX_BYTES / 8 / words }
    }

    /// Whether instruction `op` is known to fail at byte `at`.
    #[inline]
    pub fn contains(&self, op: usize, at: usize) -> bool {
        self.tables[op].get(at / 64).is_some_and(|word| word >> (at % 64) & 1 == 1)
    }

    /// Notes that it does.
    #[inline]
    pub fn insert(&mut self, op: usize, at: usize) {
        let table = &mut self.tables[op];
        if table.is_empty() && self.tables_left > 0 {
            self.tables_left -= 1;
            *table = vec![0; self.words];
        }
        if let Some(word) = table.get_mut(at / 64) {
            *word |= 1 << (at % 64);
        }
    }
}
