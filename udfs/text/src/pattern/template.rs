//! What a match is replaced with.

use super::Dialect;
use super::reader::Reader;
use super::tree::Groups;

/// A parsed replacement.
#[derive(Default)]
pub struct Template {
    /// Each group to insert, with the text before it.
    groups: Vec<(String, usize)>,
    tail: String,
}

impl Template {
    /// Parses `source`, which may refer to `groups`.
    pub fn parse(source: &str, groups: &Groups, dialect: Dialect) -> Result<Self, String> {
        let mut template = Self::default();
        let mut reader = Reader(source);
        while let Some(character) = reader.next() {
            if character != '\\' || reader.eat("\\") {
                template.tail.push(character);
            } else if reader.eat("g<") {
                template.push_group(groups.find(reader.until('>')?)?);
            } else if let Some(number) = reader.group_number() {
                template.push_group(groups.find(&number.to_string())?);
            } else if dialect == Dialect::Re && reader.0.starts_with(['x', 'u', 'U']) {
                return Err("the `re` module takes no hexadecimal escape here".to_owned());
            } else if let Some(code) = reader.code_point(dialect)? {
                template.tail.push(char::from_u32(code).ok_or("a surrogate cannot be written")?);
            } else {
                template.tail.push('\\');
            }
        }
        Ok(template)
    }

    fn push_group(&mut self, group: usize) {
        self.groups.push((std::mem::take(&mut self.tail), group));
    }

    /// The highest group that it needs; 0 is the whole match.
    pub fn last_group(&self) -> usize {
        self.groups.iter().map(|(_, group)| *group).max().unwrap_or(0)
    }

    /// Appends the replacement for a match whose groups hold these texts.
    pub fn expand<'a>(&self, output: &mut String, text_of: impl Fn(usize) -> &'a str) {
        for (before, group) in &self.groups {
            output.push_str(before);
            output.push_str(text_of(*group));
        }
        output.push_str(&self.tail);
    }
}
