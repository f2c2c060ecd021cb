//! Colours SQL as it is typed.

use crate::entry::command;
use crate::escape::is_active;
use crate::lexer::{Kind, Token, is_keyword, tokens};
use crate::style::{Palette, Style};

/// `sql` in colour, and as wide as the editor takes it to be. Only a function that exists gets its
/// colour, so a misspelling shows at once.
pub fn highlight(sql: &str, palette: Palette, is_function: impl Fn(&str) -> bool) -> String {
    let paint = |style: Option<Style>, text: &str| {
        let text = text.replace(|it| is_active(it) && it != '\n' && it != '\t', "");
        style.map(|style| palette.paint(style, &text)).unwrap_or(text)
    };
    if !sql.contains('\n') && command(sql).is_some() {
        let (name, rest) = sql.split_at(sql.find(' ').unwrap_or(sql.len()));
        return paint(Some(Style::Keyword), name) + &paint(None, rest);
    }
    let token = |token: Token<'_>| {
        let is_called = || sql[token.range().end..].starts_with('(');
        let style = match token.kind {
            Kind::Word if is_called() && is_function(&token.value()) => Some(Style::Function),
            Kind::Word if is_keyword(token.text) && !sql[..token.start].ends_with('.') => {
                Some(Style::Keyword)
            }
            Kind::Comment => Some(Style::Faint),
            Kind::String => Some(Style::String),
            Kind::Number => Some(Style::Number),
            _ => None,
        };
        paint(style, token.text)
    };
    tokens(sql).map(token).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{SQL_PIECES, jumbles};

    #[test]
    fn each_kind_of_token_has_its_colour() {
        let painted =
            highlight("select f(g(1)), 'from", Palette { has_colour: true }, |it| it == "f");
        let expected = "<32mselect<0m <36mf<0m(g(<35m1<0m)), <33m'from<0m";
        assert_eq!(painted.replace("\x1b[", "<"), expected);
    }

    #[test]
    fn any_text_loses_only_its_active_characters() {
        for sql in jumbles(SQL_PIECES, 12).take(3000) {
            let harmless = sql.replace(['\x1b', '\u{202e}'], "");
            assert_eq!(highlight(&sql, Palette::default(), |_| true), harmless);
        }
    }
}
