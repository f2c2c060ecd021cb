//! Every public item of the library, with its signature. If this stops compiling, so do users' crates.
//!
//! Add each new item, and change none.

use std::borrow::Cow;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dj_sql::datafusion::arrow::array::{ArrayRef, Int64Array};
use dj_sql::datafusion::arrow::datatypes::DataType;
use dj_sql::datafusion::error::Result;
use dj_sql::datafusion::prelude::{DataFrame, SessionContext};
use dj_sql::operator::{
    Accelerator, Arguments, BatchOperator, Device, Document, Filter, Mapper, Operator,
    OperatorError,
};
use dj_sql::{
    DeviceSummary, Engine, EngineBuilder, Event, LlmSummary, Rejection, StepSummary, Summary,
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

macro_rules! implements {
    ($type:ty: $($bound:tt)+) => {
        const _: () = {
            const fn holds<T: $($bound)+>() {}
            holds::<$type>()
        };
    };
}

macro_rules! has_fields {
    ($type:ty { $($field:ident: $kind:ty),+ $(,)? }) => {
        $(const _: fn(&$type) -> &$kind = |it| &it.$field;)+
    };
}

implements!(Engine: Clone + Debug + Send + Sync);
const _: fn() -> EngineBuilder = Engine::builder;
const _: fn(&Engine) -> &SessionContext = Engine::session;
const _: fn(&Engine) -> Option<Summary> = Engine::last_summary;
const _: fn(&SessionContext) -> Result<()> = dj_sql::register_operators;
const _: fn(&Engine, &str, &Path) = |engine, text, path| {
    fn plans(_: impl Future<Output = Result<DataFrame>> + Send) {}
    plans(engine.sql(text));
    plans(engine.recipe(text));
    plans(engine.recipe(path));
    plans(engine.recipe(PathBuf::new()));
};

type Setter<T> = fn(EngineBuilder, T) -> EngineBuilder;
implements!(EngineBuilder: Debug + Default + Send + Sync);
const _: [Setter<usize>; 2] = [EngineBuilder::threads, EngineBuilder::memory_limit];
const _: [Setter<PathBuf>; 2] = [EngineBuilder::temp_dir, EngineBuilder::confine_media];
const _: [Setter<&'static str>; 3] =
    [EngineBuilder::temp_dir, EngineBuilder::confine_media, EngineBuilder::cluster];
const _: Setter<String> = EngineBuilder::cluster;
const _: Setter<Operator> = EngineBuilder::operator;
const _: Setter<Arc<str>> = |builder, kept| builder.on_event(move |_: Event<'_>| _ = kept.len());
const _: fn(EngineBuilder) -> EngineBuilder = EngineBuilder::allow_python;
const _: fn(EngineBuilder) -> Result<Engine> = EngineBuilder::build;

implements!(Summary: Clone + Debug + Default + PartialEq + Serialize + Send + Sync);
has_fields!(Summary {
    read: u64,
    kept: u64,
    dropped: u64,
    rejected: u64,
    added: u64,
    merged: u64,
    output: u64,
    steps: Vec<StepSummary>,
    llm: Option<LlmSummary>,
    first_rejections: Vec<Rejection>,
    run_folder: Option<PathBuf>,
});

implements!(StepSummary: Clone + Debug + PartialEq + Serialize);
has_fields!(StepSummary {
    op: String,
    rows_in: u64,
    rows_out: u64,
    added: u64,
    merged: u64,
    seconds: f64,
    devices: Vec<DeviceSummary>,
});

implements!(DeviceSummary: Clone + Debug + Display + PartialEq + Serialize + DeserializeOwned);
has_fields!(DeviceSummary {
    device: String,
    rows: u64,
    batches: u64,
    min_batch_size: u64,
    max_batch_size: u64,
    retries: u64,
    busy_seconds: f64,
    starved_seconds: f64,
    retired: Option<String>,
});

implements!(LlmSummary: Copy + Debug + Display + Eq + Serialize);
has_fields!(LlmSummary {
    requests: u64,
    cached: u64,
    retries: u64,
    prompt_tokens: u64,
    completion_tokens: u64,
    estimated: u64,
});

implements!(Rejection: Clone + Debug + Display + Eq + Serialize + DeserializeOwned);
has_fields!(Rejection {
    file: Option<String>,
    position: Option<u64>,
    line: Option<u64>,
    op: Option<String>,
    reason: String,
});

implements!(Event<'static>: Copy + Debug + Send + Sync);
const _: fn(&'static str) -> Event<'static> = Event::Notice;
const _: fn(&'static Rejection) -> Event<'static> = Event::Rejected;
const _: fn(&'static Summary) -> Event<'static> = Event::Finished;
const _: fn(Event<'_>) = |event| {
    if let Event::Download { name, done, total, .. } = event {
        let _: (&str, u64, Option<u64>) = (name, done, total);
    }
};

implements!(Accelerator: Copy + Debug + Display + Eq + Hash + Send + Sync);
const _: [Accelerator; 2] = [Accelerator::Cpu, Accelerator::Cuda];
implements!(Device: Copy + Debug + Display + Eq + Hash + Send + Sync);
const _: Device = Device::Cpu;
const _: fn(usize) -> Device = Device::Cuda;

const _: fn(&'static str) -> Document<'static> = Document::new;
const _: fn(String) -> Document<'static> = Document::new;
const _: for<'a> fn(&'a Document<'static>) -> &'a str = Document::text;

implements!(OperatorError: Clone + Eq + Error + Send + Sync);
const _: fn(&'static str) -> OperatorError = OperatorError::new;
const _: fn(String) -> OperatorError = OperatorError::new;

implements!(Least: Arguments);
implements!(Operator: Clone + Debug + Send + Sync);
const _: [fn() -> Operator; 5] = [
    Operator::mapper::<Least>,
    Operator::mapper::<Prepared>,
    Operator::filter::<Least>,
    Operator::filter::<Prepared>,
    Operator::batch::<Batch>,
];

/// It has only what the traits require, so a new requirement shows.
#[derive(Deserialize, JsonSchema)]
struct Least {}

impl Mapper for Least {
    const NAME: &str = "least_mapper";

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        Ok(document.text().into())
    }
}

impl Filter for Least {
    const NAME: &str = "least_filter";
    const STAT: &str = "least_count";
    const BOUNDS: &[&str] = &[];
    type Stat = u64;

    fn measure(&self, _: &Document<'_>) -> Result<u64, OperatorError> {
        Ok(0)
    }

    fn range(&self) -> RangeInclusive<f64> {
        0.0..=1.0
    }
}

/// It has what they allow too.
#[derive(Deserialize, JsonSchema)]
struct Prepared {}

impl Mapper for Prepared {
    const NAME: &str = "prepared_mapper";

    fn prepare(&mut self) -> Result<(), OperatorError> {
        Ok(())
    }

    fn map<'a>(&self, _: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        Ok(String::new().into())
    }
}

impl Filter for Prepared {
    const NAME: &str = "prepared_filter";
    const STAT: &str = "prepared_ratio";
    const BOUNDS: &[&str] = &[];
    type Stat = f64;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        Ok(())
    }

    fn measure(&self, _: &Document<'_>) -> Result<f64, OperatorError> {
        Ok(0.0)
    }

    fn range(&self) -> RangeInclusive<f64> {
        0.0..=1.0
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Batch {}

impl BatchOperator for Batch {
    const NAME: &str = "own_batch";
    const ACCELERATOR: Accelerator = Accelerator::Cpu;

    fn output_type(&self) -> DataType {
        DataType::Int64
    }

    fn memory(&self) -> u64 {
        1 << 20
    }

    fn run(&self, texts: &[&str], _: Device) -> Result<ArrayRef, OperatorError> {
        Ok(Arc::new(Int64Array::from_value(0, texts.len())))
    }
}
