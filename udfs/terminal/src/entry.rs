//! Tells where the statements and commands of the REPL end.

use crate::lexer::{Kind, significant, tokens};

/// What follows the dot or the backslash, if the line is a command. Two need neither.
pub fn command(line: &str) -> Option<&str> {
    match line.trim().trim_end_matches(';') {
        word @ ("quit" | "exit" | "help") => Some(word),
        line => line.strip_prefix(['.', '\\']),
    }
}

/// Whether `sql` is more than space, comments and semicolons.
pub fn has_statement(sql: &str) -> bool {
    significant(sql).iter().any(|token| !token.is(";"))
}

/// Whether `sql` is empty, or ends in a semicolon that is not in a string or a comment.
fn is_complete(sql: &str) -> bool {
    let counted =
        tokens(sql).filter(|it| it.is_open || !matches!(it.kind, Kind::Space | Kind::Comment));
    counted.last().is_none_or(|token| token.is(";"))
}

/// Gathers lines into entries: a command, or statements that end where a line does.
#[derive(Default)]
pub struct Gatherer(String);

impl Gatherer {
    /// Adds a line, and gives the entry that it ends.
    pub fn push(&mut self, line: &str) -> Option<String> {
        let is_command = self.0.is_empty() && command(line).is_some();
        // Reading the entry again after every line would take quadratic time.
        let may_end = self.0.is_empty() || line.contains(';') || line.contains("*/");
        self.0.extend([line, "\n"]);
        (is_command || (may_end && is_complete(&self.0))).then(|| self.take())
    }

    /// The lines of the entry that has not ended.
    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.0)
    }
}

/// Whether the last entry in `text` has ended.
pub fn is_finished(text: &str) -> bool {
    let mut gatherer = Gatherer::default();
    text.split('\n').for_each(|line| drop(gatherer.push(line)));
    gatherer.0.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_semicolon_ends_a_statement_only_outside_strings_and_comments() {
        for ended in [
            "SELECT 1; -- done",
            "-- nothing",
            "SELECT 1; /* and\nso on */",
            "SELECT 'a;\nb'\n;",
            r"SELECT '\', 'it''s';",
            ".mode csv\nSELECT\n.5;\n.read it's",
        ] {
            assert!(is_finished(ended), "{ended}");
        }
        for open in [
            "SELECT 1",
            "SELECT 'a;",
            "SELECT \"a;",
            "SELECT 1 -- ;",
            "SELECT 1; /* /* */ ;",
            r"SELECT E'\';",
            "SELECT $a$ $$;",
            ".mode csv\nSELECT\n.5",
        ] {
            assert!(!is_finished(open), "{open}");
        }
    }

    #[test]
    fn a_statement_of_many_lines_is_read_once() {
        assert!(is_finished(&format!("VALUES\n{}(0);", "(1),\n".repeat(200_000))));
    }
}
