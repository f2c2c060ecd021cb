//! JSON values: finding them in a record, typing them, and turning them into columns and back.
//!
//! This is not arrow-json's reader, which drops late fields, rounds large integers and corrupts
//! some escaped characters, nor serde_json, which refuses the `NaN` and the lone surrogates that
//! Python writes.

mod changes;
mod columns;
mod encode;
mod reconcile;
mod scan;
mod shape;
mod string;
mod values;

pub use changes::{Changes, FIELDS, OPEN_COLUMNS};
pub use columns::column;
pub use encode::ValueEncoder;
pub use reconcile::{Via, reconcile};
pub use scan::{Member, Scanner};
pub use shape::{Members, Shape, as_pairs, holds_json};
pub use string::{escape, unescape};
pub use values::{as_json, field_of, parsed, with_strings};
