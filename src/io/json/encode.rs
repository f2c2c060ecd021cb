//! Writes the values of an Arrow column as JSON.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, AsArray, FixedSizeBinaryArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::{Result, exec_datafusion_err};

use super::shape::holds_json;
use super::{Scanner, escape};

static OPTIONS: LazyLock<EncoderOptions> = LazyLock::new(|| {
    EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(Exact))
});

pub struct ValueEncoder<'a> {
    encoder: NullableEncoder<'a>,
    nulls: Option<NullBuffer>,
}

impl<'a> ValueEncoder<'a> {
    pub fn new(field: &'a FieldRef, column: &'a dyn Array) -> Result<Self> {
        let encoder = make_encoder(field, column, &OPTIONS).map_err(|error| {
            exec_datafusion_err!("cannot write column `{}` as JSON: {error}", field.name())
        })?;
        Ok(Self { encoder, nulls: column.logical_nulls() })
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    pub fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        if self.is_null(row) {
            out.extend_from_slice(b"null");
        } else {
            self.encoder.encode(row, out);
        }
    }
}

/// Takes over where Arrow would change a value: it quotes JSON text, writes NaN as null, and writes
/// its error message in place of a date that is out of range.
#[derive(Debug)]
struct Exact;

impl EncoderFactory for Exact {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let text: Box<dyn Fn(usize) -> &'a str + 'a> = match array.data_type() {
            DataType::Utf8View => Box::new(|row| array.as_string_view().value(row)),
            DataType::Utf8 => Box::new(|row| array.as_string::<i32>().value(row)),
            DataType::LargeUtf8 => Box::new(|row| array.as_string::<i64>().value(row)),
            DataType::Float16 | DataType::Float32 | DataType::Float64 => {
                return non_finite(field, array);
            }
            DataType::FixedSizeBinary(16) if field.extension_type_name() == Some("arrow.uuid") => {
                let encoder = UuidEncoder(array.as_fixed_size_binary());
                return Ok(Some(NullableEncoder::new(Box::new(encoder), array.nulls().cloned())));
            }
            // Arrow gives a list's items the field of the list.
            _ if let Some(item) = json_item(field) => {
                return make_encoder(item, array, options).map(Some);
            }
            temporal if temporal.is_temporal() => {
                let dates = ArrayFormatter::try_new(
                    array,
                    &FormatOptions::new().with_display_error(false),
                )?;
                let mut scratch = String::new();
                for row in 0..array.len() {
                    scratch.clear();
                    dates.value(row).write(&mut scratch)?;
                }
                return Ok(None);
            }
            _ => return Ok(None),
        };
        let encoder = StringEncoder { text, is_json: holds_json(field) };
        Ok(Some(NullableEncoder::new(Box::new(encoder), array.nulls().cloned())))
    }
}

/// The field of the JSON text that a list holds, at any depth.
fn json_item(list: &Field) -> Option<&FieldRef> {
    let (DataType::List(item) | DataType::LargeList(item)) = list.data_type() else { return None };
    if holds_json(item) { Some(item) } else { json_item(item) }
}

/// An encoder that writes NaN and the infinities as Python does, if the column has any.
fn non_finite<'a>(
    field: &'a FieldRef,
    array: &'a dyn Array,
) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
    static PLAIN: LazyLock<EncoderOptions> = LazyLock::new(EncoderOptions::default);
    let values = cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().values().clone();
    if values.iter().all(|value| value.is_finite()) {
        return Ok(None);
    }
    let encoder = FloatEncoder { values, finite: make_encoder(field, array, &PLAIN)? };
    Ok(Some(NullableEncoder::new(Box::new(encoder), array.nulls().cloned())))
}

struct FloatEncoder<'a> {
    values: ScalarBuffer<f64>,
    finite: NullableEncoder<'a>,
}

impl Encoder for FloatEncoder<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        match self.values[row] {
            f64::INFINITY => out.extend_from_slice(b"Infinity"),
            f64::NEG_INFINITY => out.extend_from_slice(b"-Infinity"),
            value if value.is_nan() => out.extend_from_slice(b"NaN"),
            _ => self.finite.encode(row, out),
        }
    }
}

struct UuidEncoder<'a>(&'a FixedSizeBinaryArray);

impl Encoder for UuidEncoder<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let hex: String = self.0.value(row).iter().map(|byte| format!("{byte:02x}")).collect();
        escape(&[0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &hex[group]).join("-"), out);
    }
}

struct StringEncoder<'a> {
    text: Box<dyn Fn(usize) -> &'a str + 'a>,
    is_json: bool,
}

impl Encoder for StringEncoder<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let text = (self.text)(row);
        if self.is_json && Scanner::new(text).check().is_ok() {
            // In valid JSON a line break is only ever white space.
            out.extend(
                text.bytes().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }),
            );
        } else {
            escape(text, out);
        }
    }
}
