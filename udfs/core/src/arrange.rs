//! Operators that choose, order or group the rows of a whole table. Each only states its rule.

use serde_json::Value;

use crate::{Arguments, Kind, OperatorError};

/// A number of rows or values: a share of all, a count, or the smaller of the two.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Quota {
    /// The share, which is rounded down.
    pub ratio: Option<f64>,
    /// The count.
    pub count: Option<u64>,
}

/// How many rows to draw from one source. Too few are repeated.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Draw {
    /// This many.
    Rows(u64),
    /// This many for each that it has, rounded up.
    Weight(f64),
}

/// What becomes of the rows, given each row's fields. Ties keep their order.
#[derive(Debug, Clone, PartialEq)]
pub enum Rule {
    /// They stay as they are.
    All,
    /// Those whose value is one of these stay.
    Tagged(Vec<Value>),
    /// The first, by value.
    Top {
        /// How many.
        quota: Quota,
        /// Whether the largest come first.
        descending: bool,
        /// Whether texts and lists are compared as numbers.
        as_numbers: bool,
    },
    /// A stretch of the ascending order by number, largest first.
    Range {
        /// Where it starts: the later of the two.
        lower: Quota,
        /// Where it ends.
        upper: Quota,
    },
    /// Those with the first values, by how often each occurs.
    Frequent {
        /// How many values.
        quota: Quota,
        /// Whether the commonest come first.
        descending: bool,
    },
    /// A random sample.
    Sample(Quota),
    /// A random sample of each source in turn. The field is the source's index.
    Mix(Vec<Draw>),
    /// Rows with equal fields become one, whose columns are lists.
    Group,
    /// The reverse.
    Ungroup {
        /// A file for what was known of each group as a whole.
        meta_path: Option<String>,
    },
}

/// A selector or grouper with its arguments set.
#[derive(Debug, Clone, PartialEq)]
pub struct Arrangement {
    /// The fields that it reads. A dot in a name leads into an object or a list.
    pub fields: Vec<String>,
    /// What it does.
    pub rule: Rule,
}

/// An operator that takes a whole table.
pub trait Arranger: Arguments {
    /// The name in recipes, and of the table function in SQL.
    const NAME: &str;
    /// A selector, a grouper, or a function if it exists in SQL only.
    const KIND: Kind = Kind::Selector;

    /// Checks the arguments, and says what they ask for.
    fn arrangement(self) -> Result<Arrangement, OperatorError>;
}
