//! Reads another library's stream of batches.
//!
//! arrow's own reader refuses Polars' columns of the null type, and panics on a failure that has
//! no message.

use std::ffi::{CStr, c_int};
use std::ptr::NonNull;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch, RecordBatchOptions, StructArray};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow::ffi_stream::FFI_ArrowArrayStream;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

pub const CAPSULE: &CStr = c"arrow_array_stream";

type Result<T> = std::result::Result<T, ArrowError>;

pub struct Stream(FFI_ArrowArrayStream);

impl Stream {
    pub fn take(capsule: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        let pointer = capsule.pointer_checked(Some(CAPSULE))?;
        // SAFETY: a capsule of this name holds an `ArrowArrayStream`, and is alive during the call.
        // A released stream is left in its place, which the capsule's destructor must accept.
        Ok(Self(unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) }))
    }

    pub fn schema(&mut self) -> Result<SchemaRef> {
        let (get, mut schema) = (self.callback(self.0.get_schema)?, FFI_ArrowSchema::empty());
        // SAFETY: the stream is not released, and the callback is its own.
        let code = unsafe { get(&mut self.0, &mut schema) };
        self.check(code)?;
        Ok(Arc::new(Schema::try_from(&schema)?))
    }

    /// # Safety
    ///
    /// `schema` must be the stream's.
    pub unsafe fn next_batch(&mut self, schema: &SchemaRef) -> Result<Option<RecordBatch>> {
        let (get, mut array) = (self.callback(self.0.get_next)?, FFI_ArrowArray::empty());
        // SAFETY: the stream is not released, and the callback is its own.
        let code = unsafe { get(&mut self.0, &mut array) };
        self.check(code)?;
        if array.is_released() {
            return Ok(None);
        }
        let data_type = DataType::Struct(schema.fields().clone());
        mend_nulls(&mut array, &data_type);
        // SAFETY: a stream's arrays have the type of its schema.
        let rows = StructArray::from(unsafe { from_ffi_and_data_type(array, data_type) }?);
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        RecordBatch::try_new_with_options(schema.clone(), rows.into_parts().1, &options).map(Some)
    }

    fn callback<F>(&self, callback: Option<F>) -> Result<F> {
        let used = || ArrowError::CDataInterface("the stream has already been read".to_owned());
        self.0.release.and(callback).ok_or_else(used)
    }

    fn check(&mut self, code: c_int) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let get = self.callback(self.0.get_last_error)?;
        // SAFETY: after a failure the callback gives null, or a C string that lasts until the next call.
        let why = unsafe {
            NonNull::new(get(&mut self.0).cast_mut()).map(|it| CStr::from_ptr(it.as_ptr()))
        };
        let why = why.map_or_else(|| format!("error {code}"), |it| it.to_string_lossy().into());
        Err(ArrowError::CDataInterface(why))
    }
}

/// Polars gives an array of the null type one buffer, where the format has none.
fn mend_nulls(array: &mut FFI_ArrowArray, data_type: &DataType) {
    let fields = match data_type {
        DataType::Null => {
            array.n_buffers = 0;
            return;
        }
        DataType::Struct(fields) => &fields[..],
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            std::slice::from_ref(item)
        }
        _ => return,
    };
    for (index, field) in fields.iter().enumerate().take(array.num_children()) {
        // SAFETY: an array owns as many children as it says.
        mend_nulls(unsafe { &mut **array.children.add(index) }, field.data_type());
    }
}
