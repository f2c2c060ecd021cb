//! Finds the longest key of a dictionary that starts a text.

use foldhash::HashMap;

/// The first character of a key is looked up in an array, if it is below this.
const DIRECT: usize = 0x1_0000;

#[derive(Clone, Copy, Default)]
struct Node {
    /// Empty if no key ends here.
    value: &'static str,
    /// A [`bit`] for each character that may follow. Most searches end here, without hashing.
    followers: u64,
}

/// A dictionary. Node 0 is the root, which is no node's child.
pub struct Trie {
    nodes: Vec<Node>,
    firsts: Vec<u32>,
    children: HashMap<(u32, char), u32>,
}

fn bit(character: char) -> u64 {
    1 << (u32::from(character) % 64)
}

impl Trie {
    /// Of entries with the same key, the first counts.
    pub fn new(entries: impl Iterator<Item = (&'static str, &'static str)>) -> Self {
        let (mut nodes, mut firsts) = (vec![Node::default()], vec![0; DIRECT]);
        let mut children = HashMap::default();
        for (key, value) in entries {
            let mut at = 0;
            for character in key.chars() {
                nodes[at as usize].followers |= bit(character);
                let child = match firsts.get_mut(character as usize) {
                    Some(first) if at == 0 => first,
                    _ => children.entry((at, character)).or_insert(0),
                };
                if *child == 0 {
                    *child = nodes.len() as u32;
                    nodes.push(Node::default());
                }
                at = *child;
            }
            if nodes[at as usize].value.is_empty() {
                nodes[at as usize].value = value;
            }
        }
        Self { nodes, firsts, children }
    }

    /// Whether a key may start with `character`.
    #[inline]
    pub fn may_start(&self, character: char) -> bool {
        self.firsts.get(character as usize) != Some(&0)
    }

    /// The value of the longest key that is `first` and a start of `rest`, and that start's length.
    #[inline]
    pub fn longest(&self, first: char, rest: &str) -> Option<(&'static str, usize)> {
        let mut at = match self.firsts.get(first as usize) {
            Some(0) => return None,
            Some(child) => *child,
            None => *self.children.get(&(0, first))?,
        };
        let (mut characters, mut found) = (rest.chars(), None);
        loop {
            let node = &self.nodes[at as usize];
            if !node.value.is_empty() {
                found = Some((node.value, rest.len() - characters.as_str().len()));
            }
            let next = characters.next().filter(|next| node.followers & bit(*next) != 0);
            match next.and_then(|next| self.children.get(&(at, next))) {
                Some(child) => at = *child,
                None => return found,
            }
        }
    }
}
