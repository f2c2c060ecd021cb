//! Writes the values of an Arrow column as JSON.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, FieldRef};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use datafusion::common::{Result, exec_datafusion_err};

use super::shape::holds_json;
use super::{Scanner, escape};

static OPTIONS: LazyLock<EncoderOptions> = LazyLock::new(|| {
    EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(Strings))
});

pub struct ValueEncoder<'a> {
    encoder: NullableEncoder<'a>,
    nulls: Option<arrow::buffer::NullBuffer>,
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

/// Escapes strings faster than Arrow does, and writes JSON text as the JSON that it is.
#[derive(Debug)]
struct Strings;

impl EncoderFactory for Strings {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let text: Box<dyn Fn(usize) -> &'a str + 'a> = match array.data_type() {
            DataType::Utf8View => Box::new(|row| array.as_string_view().value(row)),
            DataType::Utf8 => Box::new(|row| array.as_string::<i32>().value(row)),
            DataType::LargeUtf8 => Box::new(|row| array.as_string::<i64>().value(row)),
            _ => return Ok(None),
        };
        let encoder = StringEncoder { text, is_json: holds_json(field) };
        Ok(Some(NullableEncoder::new(Box::new(encoder), array.nulls().cloned())))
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
