//! The Python expressions that Data-Juicer's `general_field_filter` evaluates.

mod parser;
#[cfg(test)]
mod tests;
mod tokens;

use std::cmp::Ordering::{self, Equal, Greater, Less};

use serde_json::Value;

use super::object::Object;

/// An expression over the fields of a row.
pub struct Condition(Expression);

enum Expression {
    Constant(Object<'static>),
    Text(String),
    /// By its dotted name.
    Field(String),
    List(Vec<Self>),
    Tuple(Vec<Self>),
    Set(Vec<Self>),
    Plus(Box<Self>),
    Minus(Box<Self>),
    Not(Box<Self>),
    And(Vec<Self>),
    Or(Vec<Self>),
    /// Operands, and the comparison between each and the next.
    Chain(Vec<Self>, Vec<Comparison>),
}

#[derive(Clone, Copy, PartialEq)]
enum Comparison {
    Equal,
    NotEqual,
    /// The outcomes that make it true.
    Order(&'static [Ordering]),
    In,
    NotIn,
    /// `is` and `is not`, which Data-Juicer accepts only beside null.
    Is,
}

const SIGNS: [(&str, Comparison); 6] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<=", Comparison::Order(&[Less, Equal])),
    (">=", Comparison::Order(&[Greater, Equal])),
    ("<", Comparison::Order(&[Less])),
    (">", Comparison::Order(&[Greater])),
];

impl Condition {
    /// Reads `source`, or says what is wrong with it.
    pub fn parse(source: &str) -> Result<Self, String> {
        parser::parse(source).map(Self)
    }

    /// The dotted names that it reads, each once.
    pub fn fields(&self) -> Vec<String> {
        let mut names = Vec::new();
        self.0.list_fields(&mut names);
        names
    }

    /// Whether it is true of `row`. An error is what the condition cannot do with these values.
    pub fn holds(&self, row: &Value) -> Result<bool, String> {
        Ok(self.0.evaluate(row)?.is_true())
    }
}

impl Expression {
    fn list_fields(&self, names: &mut Vec<String>) {
        match self {
            Self::Field(name) if !names.contains(name) => names.push(name.clone()),
            Self::Field(_) | Self::Constant(_) | Self::Text(_) => {}
            Self::Plus(item) | Self::Minus(item) | Self::Not(item) => item.list_fields(names),
            Self::List(items)
            | Self::Tuple(items)
            | Self::Set(items)
            | Self::And(items)
            | Self::Or(items)
            | Self::Chain(items, _) => items.iter().for_each(|item| item.list_fields(names)),
        }
    }

    fn evaluate<'a>(&'a self, row: &'a Value) -> Result<Object<'a>, String> {
        let all = |items: &'a [Self]| -> Result<Vec<_>, _> {
            items.iter().map(|item| item.evaluate(row)).collect()
        };
        let any_is = |truth: bool, items: &[Self]| -> Result<bool, String> {
            for item in items {
                if item.evaluate(row)?.is_true() == truth {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        let boolean = |truth: bool| Object::Integer(truth.into());
        Ok(match self {
            Self::Constant(constant) => constant.clone(),
            Self::Text(text) => Object::Text(text),
            Self::Field(name) => {
                let nested = || name.split('.').try_fold(row, |value, key| value.get(key));
                row.get(name).or_else(nested).map_or(Object::None, Object::from)
            }
            Self::List(items) => Object::List(all(items)?),
            Self::Tuple(items) => Object::Tuple(all(items)?),
            Self::Set(items) => {
                let items = all(items)?;
                items.iter().try_for_each(check_hashable)?;
                Object::Set(items)
            }
            Self::Plus(item) | Self::Minus(item) => match (self, item.evaluate(row)?) {
                (Self::Minus(_), Object::Integer(number)) => Object::Integer(-number),
                (Self::Minus(_), Object::Float(number)) => Object::Float(-number),
                (_, number @ (Object::Integer(_) | Object::Float(_))) => number,
                (_, other) => return Err(format!("cannot give a sign to {}", other.kind())),
            },
            Self::Not(item) => boolean(!item.evaluate(row)?.is_true()),
            Self::And(items) => boolean(!any_is(false, items)?),
            Self::Or(items) => boolean(any_is(true, items)?),
            Self::Chain(items, comparisons) => boolean(chain(&all(items)?, comparisons)?),
        })
    }
}

fn chain(operands: &[Object<'_>], comparisons: &[Comparison]) -> Result<bool, String> {
    for ([left, right], comparison) in operands.array_windows().zip(comparisons) {
        if matches!(left, Object::None) || matches!(right, Object::None) {
            return Ok(*comparison == Comparison::NotIn);
        }
        let holds = match comparison {
            Comparison::Equal => left == right,
            Comparison::NotEqual => left != right,
            Comparison::Order(wanted) => left.order(right)?.is_some_and(|it| wanted.contains(&it)),
            Comparison::In => contains(right, left)?,
            Comparison::NotIn => !contains(right, left)?,
            Comparison::Is => return Err("cannot compare with `is`; write `==` or `!=`".into()),
        };
        if !holds {
            return Ok(false);
        }
    }
    Ok(true)
}

fn contains<'a>(whole: &Object<'a>, part: &Object<'a>) -> Result<bool, String> {
    match (whole, part) {
        (Object::Text(whole), Object::Text(part)) => Ok(whole.contains(part)),
        (Object::List(items) | Object::Tuple(items), _) => Ok(items.contains(part)),
        (Object::Set(_), Object::Set(_)) => Ok(false),
        (Object::Set(items), _) => check_hashable(part).map(|()| items.contains(part)),
        (Object::Dict(members), Object::Text(key)) => Ok(members.contains_key(*key)),
        (Object::Dict(_), _) => check_hashable(part).map(|()| false),
        _ => Err(format!("cannot look for {} in {}", part.kind(), whole.kind())),
    }
}

fn check_hashable(object: &Object<'_>) -> Result<(), String> {
    match object {
        Object::Tuple(items) => items.iter().try_for_each(check_hashable),
        Object::List(_) | Object::Set(_) | Object::Dict(_) => {
            Err(format!("cannot use {} as a key, or as an element of a set", object.kind()))
        }
        _ => Ok(()),
    }
}
