//! `(FROM docs)` as an argument or a value. There the parser knows a subquery only by `SELECT` or
//! `WITH`, so each is parsed with an idle CTE in front, which is then taken away.

use std::ops::ControlFlow;

use datafusion::common::DataFusionError;
use datafusion::sql::sqlparser::ast::{Query, VisitorMut};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

const IDLE: &str = "__dj_from_first";

/// Puts that CTE between each `(` and a `FROM` that starts a query.
pub fn mark(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut marked: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    for token in tokens {
        if matches!(&token.token, Token::Word(word) if word.keyword == Keyword::FROM)
            && opens_a_subquery(&marked)
        {
            let cte = [
                Token::make_keyword("WITH"),
                Token::make_word(IDLE, None),
                Token::make_keyword("AS"),
                Token::LParen,
                Token::make_keyword("SELECT"),
                Token::Number("1".to_owned(), false),
                Token::RParen,
            ];
            marked.extend(cte.map(|it| TokenWithSpan::new(it, token.span)));
        }
        marked.push(token);
    }
    marked
}

/// Whether `tokens` end in a bracket that is not a call's.
fn opens_a_subquery(tokens: &[TokenWithSpan]) -> bool {
    let mut last =
        tokens.iter().rev().map(|it| &it.token).filter(|it| !matches!(it, Token::Whitespace(_)));
    last.next() == Some(&Token::LParen)
        && !matches!(last.next(), Some(Token::Word(word)) if matches!(word.keyword, Keyword::NoKeyword | Keyword::TRIM))
}

/// Undoes [`mark`].
pub struct Unmarking;

impl VisitorMut for Unmarking {
    type Break = DataFusionError;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        query.with.take_if(|with| with.cte_tables.iter().all(|it| it.alias.name.value == IDLE));
        ControlFlow::Continue(())
    }
}
