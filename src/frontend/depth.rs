//! Refuses SQL whose tree would be too deep, before there is a tree.
//!
//! The parser limits its own recursion, but it builds `a OR b OR c` in a loop, and what walks or
//! drops the result does recurse.

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use crate::limits::SQL_DEPTH;

/// How many operators these count as, for the stack and the time that planning one takes.
const PER_BRACKET: usize = 10;
const PER_TABLE: usize = 4;
const PER_PREFIX: usize = 4;

/// What lies within one pair of brackets.
#[derive(Default)]
struct Level {
    /// For the tables that are joined, united or named in a row.
    tables: usize,
    /// The operators of the present item of a list, and the depth of its deepest brackets.
    operators: usize,
    inner: usize,
    /// The depth of the deepest item before it.
    deepest: usize,
}

impl Level {
    fn end_item(&mut self) {
        self.deepest = self.deepest.max(self.operators + self.inner);
        (self.operators, self.inner) = (0, 0);
    }

    fn depth(&self) -> usize {
        self.tables + self.deepest.max(self.operators + self.inner)
    }
}

pub fn check(sql: &str) -> Result<()> {
    // The parser reports what is wrong with them.
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize().unwrap_or_default();
    let (mut level, mut outer) = (Level::default(), Vec::new());
    // Most keywords can also be names, and are operators only after an operand.
    let (mut follows_operand, mut previous) = (false, &Token::EOF);
    for token in tokens.iter().filter(|token| !matches!(token, Token::Whitespace(_))) {
        use Keyword::*;
        let keyword =
            |token: &Token| if let Token::Word(word) = token { word.keyword } else { NoKeyword };
        let word = if *previous == Token::Period { NoKeyword } else { keyword(token) };
        let mut is_operand = false;
        match (token, word) {
            (Token::SemiColon, _) => (level, outer) = Default::default(),
            (Token::LParen | Token::LBracket | Token::LBrace, _) | (_, CASE) => {
                level.tables += if keyword(previous) == AS { PER_TABLE } else { 0 };
                level.operators += if *token == Token::LBracket { PER_PREFIX } else { 0 };
                outer.push(std::mem::take(&mut level));
            }
            (Token::RParen | Token::RBracket | Token::RBrace, _) | (_, END)
                if word != END || follows_operand =>
            {
                let inner = PER_BRACKET + level.depth();
                level = outer.pop().unwrap_or(level);
                (level.inner, is_operand) = (level.inner.max(inner), true);
            }
            (_, NOT | EXPLAIN) => level.operators += PER_PREFIX,
            (_, UNION | INTERSECT | EXCEPT | MINUS | JOIN) => {
                level.tables += PER_TABLE;
                level.end_item();
            }
            (Token::Comma, _) => level.end_item(),
            (_, WHEN) if follows_operand => level.end_item(),
            (Token::Word(_), _) if follows_operand && word != NoKeyword => level.operators += 1,
            (Token::Word(_) | Token::Number(..) | Token::SingleQuotedString(_), _) => {
                is_operand = true
            }
            _ => level.operators += 1,
        }
        (follows_operand, previous) = (is_operand, token);
        if level.depth() + PER_BRACKET * outer.len() > SQL_DEPTH.get() {
            return plan_err!(
                "the SQL is nested too deeply, or chains too many operators. {}",
                SQL_DEPTH.advice()
            );
        }
    }
    Ok(())
}
