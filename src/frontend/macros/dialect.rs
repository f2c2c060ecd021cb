//! DuckDB's `CREATE FUNCTION f(x) AS x + 1`, which the parser knows only with `RETURN`.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

/// Puts `RETURN` in the place of each such `AS`.
pub fn bare_bodies(tokens: &mut [TokenWithSpan]) {
    let keyword = |token: &Token| {
        if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword }
    };
    for statement in tokens.split_mut(|it| it.token == Token::SemiColon) {
        let tokens = statement.iter_mut().map(|it| &mut it.token);
        let mut tokens = Vec::from_iter(tokens.filter(|it| !matches!(it, Token::Whitespace(_))));
        let head = Vec::from_iter(tokens.iter().take(5).map(|it| keyword(it)));
        let mut kind = head.iter().filter(|it| {
            ![Keyword::OR, Keyword::REPLACE, Keyword::TEMP, Keyword::TEMPORARY].contains(it)
        });
        if [kind.next(), kind.next()] != [Some(&Keyword::CREATE), Some(&Keyword::FUNCTION)] {
            continue;
        }
        let mut depth = 0;
        let body = tokens.iter().position(|token| {
            depth += i64::from(**token == Token::LParen) - i64::from(**token == Token::RParen);
            depth == 0 && matches!(keyword(token), Keyword::AS | Keyword::RETURN)
        });
        let Some(body) = body else { continue };
        // A text that an operator follows is the start of an expression.
        let is_quoted = match (tokens.get(body + 1), tokens.get(body + 2)) {
            (Some(Token::DollarQuotedString(_)), _) => true,
            (Some(Token::SingleQuotedString(_)), next) => {
                matches!(next, None | Some(Token::Word(_)))
            }
            _ => false,
        };
        if !is_quoted {
            *tokens[body] = Token::make_keyword("RETURN");
        }
    }
}
