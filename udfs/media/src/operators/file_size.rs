use std::marker::PhantomData;

use arrow_schema::DataType;
use dj_sql_core::{Analyzer, AnyOrAll, Document, Effect, Operand, OperatorError, Scales};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::arguments::Amount;
use crate::results::{lists_of, measured};

/// What the two filters of sizes differ in.
pub trait Kind: Send + Sync + 'static {
    const NAME: &str;
    const STAT: &str;
    const INPUT: Operand;
}

pub struct Images;

impl Kind for Images {
    const NAME: &str = "image_size_filter";
    const STAT: &str = "image_sizes";
    const INPUT: Operand = Operand::IMAGES;
}

pub struct Audios;

impl Kind for Audios {
    const NAME: &str = "audio_size_filter";
    const STAT: &str = "audio_sizes";
    const INPUT: Operand = Operand::AUDIOS;
}

/// Keeps rows whose files have a size in range. It does not open them. A row with none is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(default, bound = "")]
#[schemars(bound = "", rename = "FileSize")]
pub struct FileSize<K> {
    /// The smallest size that is in range, in bytes or as in `124KB`. Units are binary.
    min_size: Amount,
    /// The largest size that is in range.
    max_size: Amount,
    /// Whether `any` or `all` of a row's files must be in range.
    any_or_all: AnyOrAll,
    #[serde(skip)]
    bytes: ([f64; 2], PhantomData<K>),
}

impl<K> Default for FileSize<K> {
    fn default() -> Self {
        Self {
            min_size: "0".into(),
            max_size: "1TB".into(),
            any_or_all: AnyOrAll::Any,
            bytes: Default::default(),
        }
    }
}

impl<K: Kind> Analyzer for FileSize<K> {
    const NAME: &str = K::NAME;
    const EFFECT: Effect = Effect::Filter { stats: &[K::STAT], then: None };
    const BOUNDS: &[&str] = &["min_size", "max_size", "any_or_all"];
    const INPUT: Operand = K::INPUT;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.bytes.0 = [self.min_size.bytes("min_size")?, self.max_size.bytes("max_size")?];
        Ok(())
    }

    fn output_type(&self) -> DataType {
        lists_of(&[K::STAT], DataType::Int64)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        measured(document, [K::STAT], |file| Ok([file.size()?]))
    }

    fn scales(&self) -> Scales {
        let [min, max] = self.bytes.0;
        self.any_or_all.of([(K::STAT, ["min_size", "max_size"], min..=max)])
    }
}
