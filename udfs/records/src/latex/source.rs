//! Finds environments and commands where Data-Juicer's patterns do.
//!
//! Those know neither comments nor escaped braces, and take quadratic time or worse on a source
//! whose brackets are not closed. Here the closing ones are looked up in an index.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;

/// A piece of LaTeX. Places in it are in bytes.
pub struct Source<'a> {
    pub text: &'a str,
    index: OnceCell<Index>,
}

#[derive(Default)]
struct Index {
    /// The place of each `]`.
    brackets: Vec<usize>,
    /// The place of each `}`.
    braces: Vec<usize>,
    /// For each `{` that is balanced, the place of its `}`.
    partners: HashMap<usize, usize>,
}

/// What stands between two brackets, and the place after the second.
pub type Argument<'a> = (&'a str, usize);

/// From a `\begin` to its `\end`.
pub struct Environment<'a> {
    pub span: Range<usize>,
    /// What follows its arguments.
    pub body: &'a str,
}

fn first_from(places: &[usize], from: usize) -> Option<usize> {
    places.get(places.partition_point(|&place| place < from)).copied()
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, index: OnceCell::new() }
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let (mut index, mut open) = (Index::default(), Vec::new());
            for (at, byte) in self.text.bytes().enumerate() {
                match byte {
                    b']' => index.brackets.push(at),
                    b'{' => open.push(at),
                    b'}' => {
                        index.braces.push(at);
                        index.partners.extend(open.pop().map(|start| (start, at)));
                    }
                    _ => {}
                }
            }
            index
        })
    }

    fn between(&self, at: usize, opener: char, end: Option<usize>) -> Option<Argument<'a>> {
        let end = end.filter(|_| self.text[at..].starts_with(opener))?;
        Some((&self.text[at + 1..end], end + 1))
    }

    /// From a `[` at this place to the next `]`.
    pub fn optional(&self, at: usize) -> Option<Argument<'a>> {
        self.between(at, '[', first_from(&self.index().brackets, at))
    }

    /// From a `{` at this place to the next `}`.
    pub fn flat(&self, at: usize) -> Option<Argument<'a>> {
        self.between(at, '{', first_from(&self.index().braces, at))
    }

    /// From a `{` at this place to the `}` that balances it.
    pub fn nested(&self, at: usize) -> Option<Argument<'a>> {
        self.between(at, '{', self.index().partners.get(&at).copied())
    }

    /// The place after an optional argument, if there is one here.
    pub fn past_optional(&self, at: usize) -> usize {
        self.optional(at).map_or(at, |(_, end)| end)
    }

    /// Each use of `name` that `read` accepts, unless it starts inside the one before. `read` gets
    /// the place after the name, and gives a value and the place where the use ends.
    pub fn commands<T>(
        &self,
        name: &str,
        mut read: impl FnMut(usize) -> Option<(T, usize)>,
    ) -> Vec<(Range<usize>, T)> {
        let (mut found, mut done) = (Vec::new(), 0);
        for (start, _) in self.text.match_indices(name) {
            if start >= done
                && let Some((value, end)) = read(start + name.len())
            {
                found.push((start..end, value));
                done = end;
            }
        }
        found
    }

    /// The outermost environments with these names. Each ends at the first `\end` of its name,
    /// which with `has_arguments` is sought after the arguments.
    pub fn environments(&self, names: &[&str], has_arguments: bool) -> Vec<Environment<'a>> {
        let named = |at: usize| {
            names.iter().enumerate().find_map(|(kind, name)| {
                let rest = self.text[at..].strip_prefix(name)?.strip_prefix('}')?;
                Some((kind, self.text.len() - rest.len()))
            })
        };
        let mut ends = vec![Vec::new(); names.len()];
        for (span, kind) in self.commands(r"\end{", named) {
            ends[kind].push(span.start);
        }
        let found = self.commands(r"\begin{", |at| {
            let (kind, mut start) = named(at)?;
            let last = *ends[kind].last()?;
            for argument in [Self::optional, Self::flat].into_iter().filter(|_| has_arguments) {
                // An argument that would swallow the last `\end` is part of the body.
                while let Some((_, end)) = argument(self, start).filter(|(_, end)| *end <= last) {
                    start = end;
                }
            }
            let end = first_from(&ends[kind], start)?;
            Some((&self.text[start..end], end + r"\end{}".len() + names[kind].len()))
        });
        found.into_iter().map(|(span, body)| Environment { span, body }).collect()
    }
}
