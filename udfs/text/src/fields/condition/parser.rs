//! Reads a condition by recursive descent, with Python's precedence.

use super::tokens::{Kind, Token, tokens};
use super::{Comparison, Expression, SIGNS};
use crate::fields::object::Object;

/// Bounds the stack that parsing and evaluation need.
const DEEPEST: usize = 50;
const KEYWORDS: [&str; 9] = ["and", "or", "not", "in", "is", "if", "else", "for", "lambda"];

type Parsed = Result<Expression, String>;

/// The expression that `source` spells.
pub fn parse(source: &str) -> Parsed {
    let mut parser = Parser { source, tokens: tokens(source)?, next: 0, depth: 0 };
    if parser.peek().source.is_empty() {
        return Err(parser.unexpected());
    }
    parser.group("")
}

struct Parser<'a> {
    source: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
}

impl Parser<'_> {
    fn peek(&self) -> &Token<'_> {
        &self.tokens[self.next.min(self.tokens.len() - 1)]
    }

    fn take(&mut self, source: &str) -> bool {
        let is_next = self.peek().source == source;
        self.next += usize::from(is_next);
        is_next
    }

    fn unexpected(&self) -> String {
        let Token { source, at, .. } = self.peek();
        let advice = match *source {
            "" => return "it ends too soon".to_owned(),
            "=" => "Write `==` to compare",
            "(" => "A condition cannot call functions; SQL can",
            "[" => "Write `meta.key` for a member of an object",
            "&" | "|" | "!" | "AND" | "OR" => "Write `and`, `or` or `not`",
            "+" | "-" | "*" | "/" | "%" => "A condition cannot do arithmetic; SQL can",
            _ => "A condition has fields, constants, comparisons, `in`, `and`, `or` and `not`",
        };
        let place = self.source[..*at].chars().count() + 1;
        format!("unexpected `{source}` at character {place}. {advice}.")
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth == DEEPEST {
            return Err(format!("it is nested more than {DEEPEST} deep"));
        }
        self.depth += 1;
        let expression = rule(self);
        self.depth -= 1;
        expression
    }

    /// The expressions before `closer`, and whether there is a comma after any.
    fn items(&mut self, closer: &str) -> Result<(Vec<Expression>, bool), String> {
        let (mut items, mut has_comma) = (Vec::new(), false);
        while !self.take(closer) {
            items.push(self.nested(Self::or)?);
            if self.take(",") {
                has_comma = true;
            } else if self.peek().source != closer {
                return Err(self.unexpected());
            }
        }
        Ok((items, has_comma))
    }

    fn group(&mut self, closer: &str) -> Parsed {
        Ok(match self.items(closer)? {
            (mut items, false) if items.len() == 1 => items.remove(0),
            (items, _) => Expression::Tuple(items),
        })
    }

    fn joined(
        &mut self,
        word: &str,
        rule: fn(&mut Self) -> Parsed,
        join: fn(Vec<Expression>) -> Expression,
    ) -> Parsed {
        let mut items = vec![rule(self)?];
        while self.take(word) {
            items.push(rule(self)?);
        }
        Ok(if items.len() == 1 { items.remove(0) } else { join(items) })
    }

    fn or(&mut self) -> Parsed {
        self.joined("or", |parser| parser.joined("and", Self::not, Expression::And), Expression::Or)
    }

    fn not(&mut self) -> Parsed {
        if self.take("not") {
            return Ok(Expression::Not(self.nested(Self::not)?.into()));
        }
        let (mut items, mut comparisons) = (vec![self.signed()?], Vec::new());
        while let Some(comparison) = self.comparison()? {
            comparisons.push(comparison);
            items.push(self.signed()?);
        }
        Ok(if items.len() == 1 { items.remove(0) } else { Expression::Chain(items, comparisons) })
    }

    fn comparison(&mut self) -> Result<Option<Comparison>, String> {
        if self.take("not") {
            return if self.take("in") {
                Ok(Some(Comparison::NotIn))
            } else {
                Err(self.unexpected())
            };
        }
        if self.take("is") {
            self.take("not");
            return Ok(Some(Comparison::Is));
        }
        let mut signs = SIGNS.into_iter().chain([("in", Comparison::In)]);
        Ok(signs.find(|(sign, _)| self.take(sign)).map(|(_, comparison)| comparison))
    }

    fn signed(&mut self) -> Parsed {
        if self.take("-") {
            return Ok(Expression::Minus(self.nested(Self::signed)?.into()));
        }
        if self.take("+") {
            return Ok(Expression::Plus(self.nested(Self::signed)?.into()));
        }
        let mut atom = self.atom()?;
        while let Expression::Field(name) = &mut atom
            && self.take(".")
        {
            let Kind::Word(key) = &self.peek().kind else { return Err(self.unexpected()) };
            name.extend([".", key]);
            self.next += 1;
        }
        Ok(atom)
    }

    fn atom(&mut self) -> Parsed {
        if self.take("(") {
            return self.group(")");
        }
        if self.take("[") {
            return Ok(Expression::List(self.items("]")?.0));
        }
        if self.take("{") {
            // `{}` is a dictionary.
            if self.peek().source == "}" {
                return Err(self.unexpected());
            }
            return Ok(Expression::Set(self.items("}")?.0));
        }
        let Token { kind, source, .. } = self.peek();
        let mut atom = match (kind, *source) {
            (_, "None") => Expression::Constant(Object::None),
            (_, "False") => Expression::Constant(Object::Integer(0)),
            (_, "True") => Expression::Constant(Object::Integer(1)),
            (Kind::Word(name), _) if !KEYWORDS.contains(source) => Expression::Field(name.clone()),
            (Kind::Number(number), _) => Expression::Constant(number.clone()),
            (Kind::Text(text), _) => Expression::Text(text.clone()),
            _ => return Err(self.unexpected()),
        };
        self.next += 1;
        while let (Expression::Text(text), Kind::Text(more)) = (&mut atom, &self.peek().kind) {
            text.push_str(more);
            self.next += 1;
        }
        Ok(atom)
    }
}
