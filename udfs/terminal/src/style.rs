//! Colours, from the eight that every theme defines.

/// What a piece of text is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// A heading or a name.
    Strong,
    /// A rule, a comment, or a remark.
    Faint,
    /// A keyword of SQL, or a command.
    Keyword,
    /// A function that exists.
    Function,
    /// A string.
    String,
    /// A number.
    Number,
    /// What has gone wrong.
    Error,
    /// What may have.
    Warning,
}

/// Paints text, or leaves it plain.
#[derive(Debug, Clone, Copy, Default)]
pub struct Palette {
    /// Whether it uses escape codes.
    pub has_colour: bool,
}

impl Palette {
    /// `text` in this style.
    pub fn paint(self, style: Style, text: &str) -> String {
        let code = match style {
            _ if !self.has_colour || text.is_empty() => return text.to_owned(),
            Style::Strong => "1",
            Style::Faint => "2",
            Style::Keyword => "32",
            Style::Function => "36",
            Style::String => "33",
            Style::Number => "35",
            Style::Error => "1;31",
            Style::Warning => "1;33",
        };
        format!("\x1b[{code}m{text}\x1b[0m")
    }
}
