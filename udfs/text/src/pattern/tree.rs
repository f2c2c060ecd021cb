//! A parsed pattern. Flags and dialects are resolved, so a node means the same wherever it stands.

use regex_syntax::hir::ClassUnicode;

use super::classes::Word;

/// A part of a pattern.
pub enum Node {
    /// One character of a set.
    Set(ClassUnicode),
    Anchor(Anchor),
    Sequence(Vec<Node>),
    /// The first alternative that leads to a match.
    Choice(Vec<Node>),
    Group(usize, Box<Node>),
    Repeat(Box<Node>, Counts),
    /// Its first match, and no other.
    Atomic(Box<Node>),
    /// A test, what must follow if it holds, and what must follow if not. Look-around is one too.
    If(Test, Box<[Node; 2]>),
    /// The text of a group once more.
    Reference(usize, Case),
    /// The pattern of a group once more.
    Call(usize),
    /// `\K`: the match starts here.
    Restart,
}

/// A condition on a place in the text.
#[derive(Clone, Copy)]
pub enum Anchor {
    TextStart,
    TextEnd,
    LineStart,
    LineEnd,
    /// The end of the text, or the place before its final line feed.
    LastLineEnd,
    /// `\G`.
    SearchStart,
    Boundary(Word),
    NoBoundary(Word),
    WordStart(Word),
    WordEnd(Word),
}

/// What a conditional asks.
pub enum Test {
    HasMatched(usize),
    Ahead(Box<Node>),
    Behind(Box<Node>),
}

/// A quantifier.
#[derive(Clone, Copy)]
pub struct Counts {
    pub min: u32,
    pub max: Option<u32>,
    pub is_greedy: bool,
}

/// Which characters count as the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    Exact,
    IgnoredInAscii,
    Ignored,
}

impl Node {
    /// Matches everywhere.
    pub const EMPTY: Self = Self::Sequence(Vec::new());
    /// Matches nowhere.
    pub const FAIL: Self = Self::Choice(Vec::new());

    /// The fewest and the most characters that it can match, as far as its form tells.
    pub fn width(&self) -> (u32, u32) {
        let either = |nodes: &[Self]| {
            let widths = nodes.iter().map(Self::width);
            widths.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
        };
        match self {
            Self::Set(_) => (1, 1),
            Self::Anchor(_) | Self::Restart => (0, 0),
            Self::Sequence(nodes) => nodes.iter().map(Self::width).fold((0, 0), |sum, width| {
                (width.0.saturating_add(sum.0), width.1.saturating_add(sum.1))
            }),
            Self::Choice(nodes) => either(nodes),
            Self::If(_, branches) => either(&branches[..]),
            Self::Group(_, node) | Self::Atomic(node) => node.width(),
            Self::Repeat(node, Counts { min, max, .. }) => {
                let (least, most) = node.width();
                (least.saturating_mul(*min), most.saturating_mul(max.unwrap_or(u32::MAX)))
            }
            Self::Reference(..) | Self::Call(_) => (0, u32::MAX),
        }
    }

    /// Whether it might match no character.
    pub fn may_be_empty(&self) -> bool {
        self.width().0 == 0
    }
}

/// The capturing groups of a pattern.
#[derive(Default, Clone)]
pub struct Groups {
    /// How many there are, not counting the whole match.
    pub count: usize,
    /// The names, with their groups' numbers.
    pub names: Vec<(String, usize)>,
}

impl Groups {
    /// So many groups without names.
    pub fn unnamed(count: usize) -> Self {
        Self { count, names: Vec::new() }
    }

    /// The number of the group with this name or number.
    pub fn find(&self, name: &str) -> Result<usize, String> {
        let named = || Some(self.names.iter().find(|(own, _)| own == name)?.1);
        let number = name.parse().ok().filter(|&number| number <= self.count);
        number.or_else(named).ok_or_else(|| format!("the pattern has no group `{name}`"))
    }
}
