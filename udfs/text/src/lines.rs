//! Measures a text's lines, in one pass.

use dj_sql_core::{Derived, Document};

use crate::python;

/// The lines of a text, as Python's `splitlines` finds them.
pub struct Lines {
    /// How many there are.
    pub count: usize,
    /// The characters in the longest, without its line break.
    pub longest: usize,
}

impl Derived for Lines {
    fn derive(document: &Document<'_>) -> Self {
        let mut lines = Self { count: 0, longest: 0 };
        for line in python::splitlines(document.text()) {
            lines.count += 1;
            // A line has no more characters than bytes, so most need no counting.
            if line.len() > lines.longest {
                lines.longest = lines.longest.max(line.chars().count());
            }
        }
        lines
    }
}
