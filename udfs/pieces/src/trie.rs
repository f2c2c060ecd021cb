//! A double-array trie: one array, and one load for each byte of a key.

/// No node, or no value.
const NONE: u32 = u32::MAX;
/// How far behind the array's end gaps are still filled. This keeps building linear.
const WINDOW: usize = 512;

#[derive(Clone, Copy)]
struct Node {
    /// The child for a byte is at this index plus the byte.
    base: u32,
    parent: u32,
    value: u32,
}

const FREE: Node = Node { base: 0, parent: NONE, value: NONE };

pub struct Trie(Vec<Node>);

impl Trie {
    /// No value is `u32::MAX`. Of equal keys, one stays.
    pub fn new<'a>(entries: impl Iterator<Item = (&'a str, u32)>) -> Self {
        let mut entries = Vec::from_iter(entries.map(|(key, value)| (key.as_bytes(), value)));
        entries.sort_unstable();
        entries.dedup_by_key(|(key, _)| *key);
        let (mut nodes, mut first_gap, mut labels) = (vec![FREE], 1, Vec::new());
        let mut pending = vec![(0, 0, &entries[..])];
        while let Some((parent, depth, mut below)) = pending.pop() {
            if let Some(((_, value), longer)) =
                below.split_first().filter(|it| it.0.0.len() == depth)
            {
                (nodes[parent].value, below) = (*value, longer);
            }
            let groups = || below.chunk_by(|a, b| a.0[depth] == b.0[depth]);
            labels.clear();
            labels.extend(groups().map(|group| usize::from(group[0].0[depth])));
            let (Some(first), Some(last)) = (labels.first(), labels.last()) else { continue };

            let is_free = |index: usize| nodes.get(index).is_none_or(|node| node.parent == NONE);
            first_gap = first_gap.max(nodes.len().saturating_sub(WINDOW));
            while !is_free(first_gap) {
                first_gap += 1;
            }
            let mut base = first_gap.saturating_sub(*first).max(1);
            while !labels.iter().all(|label| is_free(base + label)) {
                base += 1;
            }
            nodes.resize(nodes.len().max(base + last + 1), FREE);
            nodes[parent].base = base as u32;
            for (label, group) in labels.iter().zip(groups()) {
                nodes[base + label].parent = parent as u32;
                pending.push((base + label, depth + 1, group));
            }
        }
        Self(nodes)
    }

    /// Calls `visit` with the length and value of each key that starts `text`, shortest first.
    #[inline(always)]
    pub fn for_prefixes(&self, text: &[u8], mut visit: impl FnMut(usize, u32)) {
        let (mut parent, mut base) = (0, self.0[0].base);
        for (index, &byte) in text.iter().enumerate() {
            let child = base + u32::from(byte);
            let Some(node) = self.0.get(child as usize).filter(|it| it.parent == parent) else {
                return;
            };
            if node.value != NONE {
                visit(index + 1, node.value);
            }
            (parent, base) = (child, node.base);
        }
    }

    /// The length and value of the longest key that starts `text`.
    #[inline]
    pub fn longest(&self, text: &[u8]) -> Option<(usize, u32)> {
        let mut longest = None;
        self.for_prefixes(text, |length, value| longest = Some((length, value)));
        longest
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<u32> {
        self.longest(key).filter(|(length, _)| *length == key.len()).map(|(_, value)| value)
    }
}
