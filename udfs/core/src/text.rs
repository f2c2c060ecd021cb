//! Operators that take one text at a time, on the CPU.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use arrow_schema::DataType;

use crate::{Arguments, Asset, Document, OperatorError};

/// Rewrites a text.
pub trait Mapper: Arguments {
    /// The name in recipes. In SQL a final `_mapper` can be left out.
    const NAME: &str;

    /// Checks the arguments and builds what every row needs. Runs once, before any data is read.
    fn prepare(&mut self) -> Result<(), OperatorError> {
        Ok(())
    }

    /// The files that it needs.
    #[doc(hidden)]
    fn assets(&self) -> Vec<&dyn Asset> {
        Vec::new()
    }

    /// The new text. Borrow the document's text, or a part of it, to save a copy.
    /// An error rejects this row alone.
    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError>;
}

/// Measures a text and keeps it if the statistic is in range.
pub trait Filter: Arguments {
    /// The name in recipes, and of the boolean function in SQL.
    const NAME: &str;
    /// The statistic's key in `__dj__stats__`, and the name of its function in SQL.
    const STAT: &str;
    /// The arguments that only [`range`](Self::range) reads. Calls that differ in nothing else
    /// share one measurement.
    const BOUNDS: &[&str];
    /// A boolean argument, and the key that the statistic has when that is true.
    #[doc(hidden)]
    const OTHER_STAT: Option<(&str, &str)> = None;
    /// `u64` or `f64`.
    type Stat: Statistic;

    /// Checks the arguments and builds what every row needs. Runs once, before any data is read.
    fn prepare(&mut self) -> Result<(), OperatorError> {
        Ok(())
    }

    /// The files that it needs.
    #[doc(hidden)]
    fn assets(&self) -> Vec<&dyn Asset> {
        Vec::new()
    }

    /// The statistic. An error rejects this row alone.
    fn measure(&self, document: &Document<'_>) -> Result<Self::Stat, OperatorError>;

    /// The values that are kept.
    fn range(&self) -> RangeInclusive<f64>;
}

/// The value of a statistic.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    /// A count.
    Integer(i64),
    /// A ratio or a score.
    Float(f64),
}

impl Number {
    /// The value as it is compared with a range.
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

/// A type that a filter can measure: `u64` or `f64`.
pub trait Statistic {
    #[doc(hidden)]
    const TYPE: DataType;
    #[doc(hidden)]
    fn number(self) -> Number;
}

impl Statistic for u64 {
    // Signed, because SQL's literals are, and a mixed comparison would go through decimals.
    const TYPE: DataType = DataType::Int64;

    fn number(self) -> Number {
        Number::Integer(i64::try_from(self).unwrap_or(i64::MAX))
    }
}

impl Statistic for f64 {
    const TYPE: DataType = DataType::Float64;

    fn number(self) -> Number {
        Number::Float(self)
    }
}

/// A [`Mapper`] of any type.
pub trait MapKernel: Send + Sync {
    /// The files that it needs.
    fn assets(&self) -> Vec<&dyn Asset>;
    /// See [`Mapper::map`].
    fn run<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError>;
}

impl<T: Mapper> MapKernel for T {
    fn assets(&self) -> Vec<&dyn Asset> {
        Mapper::assets(self)
    }

    fn run<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        self.map(document)
    }
}

/// A [`Filter`] of any type.
pub trait MeasureKernel: Send + Sync {
    /// The files that it needs.
    fn assets(&self) -> Vec<&dyn Asset>;
    /// `Int64` or `Float64`.
    fn output_type(&self) -> DataType;
    /// See [`Filter::measure`].
    fn run(&self, document: &Document<'_>) -> Result<Number, OperatorError>;
}

impl<T: Filter> MeasureKernel for T {
    fn assets(&self) -> Vec<&dyn Asset> {
        Filter::assets(self)
    }

    fn output_type(&self) -> DataType {
        T::Stat::TYPE
    }

    fn run(&self, document: &Document<'_>) -> Result<Number, OperatorError> {
        self.measure(document).map(Statistic::number)
    }
}
