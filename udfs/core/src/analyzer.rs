//! Operators whose result is more than a text or a number.

use std::ops::RangeInclusive;

use arrow_schema::DataType;
use serde_json::Value;

use crate::{Arguments, Asset, Bounds, Document, Ends, Operand, OperatorError, Scales, Written};

/// What an [`Analyzer`]'s result is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It is an object of statistics, by which a filter keeps the row.
    Filter {
        /// The object's keys. Each is also a function in SQL.
        stats: &'static [&'static str],
        /// A mapper with the same arguments, which a recipe runs on the rows that are kept.
        then: Option<&'static str>,
    },
    /// The same for a filter that reads fields. Its statistics have names only in a recipe.
    FieldFilter,
    /// It is an object, whose members a recipe puts in `__dj__meta__`.
    Label,
    /// It is a list of texts, and a recipe gives a row for each.
    Split,
    /// It is a list of paths, one for each file of the input, whose place they take.
    Files,
    /// It is a list with the frames of each video, which a recipe puts in a field.
    Frames,
    /// It is a list of rows, each an object with `clips`, `sources` and `text`, or null for the
    /// row as it came.
    Clips,
    /// It takes the place of the input, and has the input's type.
    Rewrite,
    /// It is an object with the fields that it [writes](Analyzer::writes). One that is null or
    /// absent stays as it was.
    Edit,
    /// It is a list of such objects, and a recipe gives a row for each.
    Edits,
    /// It is JSON text, with a list of what has become of the whole row: for each new row, the
    /// fields that differ, and those that are gone as a list under [`REMOVED`].
    Rows,
    /// It exists in SQL only.
    Function,
}

/// See [`Effect::Rows`].
pub const REMOVED: &str = "__dj__removed__";

/// What an operator uses besides its inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Nothing.
    Nothing,
    /// Files that the row names. Its document has a [`Situation`](crate::Situation).
    Files,
    /// A language model. It has a situation too, and a thread of its own for each row.
    Server,
    /// The user's Python, which an embedding program must allow.
    Python,
}

/// Works out a value from one row, on the CPU.
pub trait Analyzer: Arguments {
    /// The name in recipes. In SQL a final `_mapper` can be left out.
    const NAME: &str;
    /// What its result is for.
    const EFFECT: Effect;
    /// The arguments that only [`keeps`](Self::keeps) reads.
    const BOUNDS: &[&str] = &[];
    /// What it reads. For [`Input::Value`](crate::Input::Value), the document's text is JSON.
    const INPUT: Operand = Operand::TEXT;
    /// A text that it reads beside media, or the reverse. The text is the document's.
    const SECOND: Option<Operand> = None;
    /// Whether it reads all of a media file, and not just the header.
    const DECODES: bool = false;
    /// What it uses besides its inputs.
    const REACH: Reach = Reach::Nothing;

    /// Checks the arguments and builds what every row needs. It reads no asset.
    fn prepare(&mut self) -> Result<(), OperatorError> {
        Ok(())
    }

    /// The files that it needs.
    fn assets(&self) -> Vec<&dyn Asset> {
        Vec::new()
    }

    /// For an input of [`Input::Value`](crate::Input::Value), the fields that a recipe gives it.
    fn fields(&self) -> Fields {
        Fields::Keyed
    }

    /// For [`Effect::Edit`] and [`Effect::Edits`], the fields that it writes.
    fn writes(&self) -> Vec<Written> {
        Vec::new()
    }

    /// The type of its result, made of `Utf8View`, `Int64`, `Float64`, `Boolean`, `List`, `Struct`
    /// and a struct's [JSON fields](crate::json_field), all nullable. [`Effect::Rewrite`],
    /// [`Effect::FieldFilter`] and those that [write](Self::writes) need none.
    fn output_type(&self) -> DataType {
        let fields = self.writes().into_iter().map(|it| it.field);
        let edit = DataType::Struct(fields.filter(|it| !it.data_type().is_null()).collect());
        match Self::EFFECT {
            Effect::Edit => edit,
            Effect::Edits => DataType::new_list(edit, true),
            _ => DataType::Null,
        }
    }

    /// The result. An error rejects this row alone.
    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError>;

    /// Whether a filter keeps a row with this result. That may have come with the input, so it can
    /// have any shape.
    fn keeps(&self, _result: &Value, _ends: Ends) -> bool {
        true
    }

    /// For a filter of media that goes by ranges alone, those. They then decide what it keeps.
    fn scales(&self) -> Scales {
        Scales::default()
    }

    /// The numbers that a filter keeps, if it goes by one.
    fn range(&self) -> Option<RangeInclusive<f64>> {
        None
    }

    /// What a filter's verdict on this result rests on.
    fn grounds(&self, _result: &Value) -> Grounds {
        Grounds::default()
    }
}

/// What a filter has made of a result.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Grounds {
    /// The number that it compares with its [range](Analyzer::range).
    pub value: Option<f64>,
    /// The name of any other rule or argument that the row fails. It is never the row's own text.
    pub rule: Option<String>,
}

/// The fields of a row that a recipe gives an operator. A dot in a name leads into an object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fields {
    /// The one that the operand's key names.
    Keyed,
    /// These, as one object whose keys are their dotted names.
    Together(Vec<String>),
    /// One at a time: those of these that the data set has, and all lists and objects. The argument
    /// `field` gets the name of each.
    Each(Vec<String>),
}

/// An [`Analyzer`] of any type.
pub trait AnalyzeKernel: Send + Sync {
    /// See [`Analyzer::assets`].
    fn assets(&self) -> Vec<&dyn Asset>;
    /// See [`Analyzer::fields`].
    fn fields(&self) -> Fields;
    /// See [`Analyzer::writes`].
    fn writes(&self) -> Vec<Written>;
    /// See [`Analyzer::output_type`].
    fn output_type(&self) -> DataType;
    /// See [`Analyzer::analyze`].
    fn run(&self, document: &Document<'_>) -> Result<Value, OperatorError>;
    /// See [`Analyzer::keeps`].
    fn keeps(&self, result: &Value) -> bool;
    /// See [`Analyzer::range`].
    fn bounds(&self) -> Option<Bounds>;
    /// See [`Analyzer::scales`].
    fn scales(&self) -> &Scales;
    /// See [`Analyzer::grounds`].
    fn grounds(&self, result: &Value) -> Grounds;
}

pub(crate) struct Analysis<T> {
    pub analyzer: T,
    pub ends: Ends,
    pub scales: Scales,
}

impl<T: Analyzer> AnalyzeKernel for Analysis<T> {
    fn assets(&self) -> Vec<&dyn Asset> {
        self.analyzer.assets()
    }

    fn fields(&self) -> Fields {
        self.analyzer.fields()
    }

    fn writes(&self) -> Vec<Written> {
        self.analyzer.writes()
    }

    fn output_type(&self) -> DataType {
        self.analyzer.output_type()
    }

    fn run(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        self.analyzer.analyze(document)
    }

    fn keeps(&self, result: &Value) -> bool {
        self.scales.keep(result) && self.analyzer.keeps(result, self.ends)
    }

    fn scales(&self) -> &Scales {
        &self.scales
    }

    fn bounds(&self) -> Option<Bounds> {
        self.analyzer.range().map(|range| self.ends.of(range))
    }

    fn grounds(&self, result: &Value) -> Grounds {
        self.analyzer.grounds(result)
    }
}
