//! What a dj-sql operator is: its traits, arguments and definition.
//!
//! An operator is a struct whose fields are its arguments, and one trait implementation. The SQL
//! function, recipe validation and help all derive from the [`Definition`] made of it.

mod analyzer;
mod arguments;
mod arrange;
mod aside;
mod asset;
mod bounds;
mod dedup;
mod definition;
mod device;
mod document;
mod edit;
mod error;
mod example;
mod host;
mod list;
mod media;
mod operand;
mod retry_after;
mod scales;
pub mod size;
mod spelling;
mod text;

pub use analyzer::{AnalyzeKernel, Analyzer, Effect, Fields, Grounds, REMOVED, Reach};
pub use arguments::{Argument, Arguments, Values};
pub use arrange::{Arrangement, Arranger, Draw, Quota, Rule};
pub use aside::drop_aside;
pub use asset::{Asset, NoDownloads, Origin};
pub use bounds::{Bounds, Ends};
pub use dedup::{Deduplicator, Method, Selection, Signed, Signer};
pub use definition::{Definition, Instance, Kernel, Kind, Variant};
pub use device::{
    Accelerator, BatchOperator, Device, DeviceKernel, Footprint, Inference, Model, Partition,
    Prepared, Progress, Rows, Script, Setup,
};
pub use dj_sql_wire::lock;
pub use document::{Derived, Document};
pub use edit::{BATCH_META, META, STATS, Written, json_field, text_field};
pub use error::OperatorError;
pub use example::Example;
pub use host::{Gpu, Host, LlmRules, LlmUsage, Situation, Wait};
pub use media::{Access, Cache, Destination, Fetch, Gate, Media, Share, address_in};
pub use operand::{Input, Operand};
pub use retry_after::retry_after;
pub use scales::{AnyOrAll, Scale, Scales};
pub use spelling::{closest, did_you_mean};
pub use text::{Filter, MapKernel, Mapper, MeasureKernel, Number, Statistic};
