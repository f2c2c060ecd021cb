//! Rows in memory, and their way in and out through Arrow's PyCapsule stream interface.

use arrow::array::{RecordBatch, RecordBatchIterator};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use pyo3::exceptions::{PyKeyboardInterrupt, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::Error;
use crate::stream::{CAPSULE, Stream};

/// A table that can be read any number of times, from any thread.
#[pyclass(frozen, module = "dj_sql._native")]
pub struct Rows {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Rows {
    /// All of `data`, without a copy: its stream can be read only once, and a query may scan it twice.
    ///
    /// This stays on the caller's thread, to which a generator's database cursor may be bound.
    pub fn read(name: &str, data: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = data.py();
        let Some(export) = data.getattr_opt("__arrow_c_stream__")? else {
            return Err(PyTypeError::new_err(format!(
                "`{name}` is a {}, which has no __arrow_c_stream__. \
                 Pass a table of pyarrow, pandas, Polars or DuckDB.",
                data.get_type().name()?
            )));
        };
        let mut stream = Stream::take(export.call0()?.cast::<PyCapsule>()?)?;
        let unreadable = |error: ArrowError| match error.to_string() {
            // A stream passes on what its generator has raised as text alone.
            why if why.trim_end().ends_with("KeyboardInterrupt") => {
                PyKeyboardInterrupt::new_err(())
            }
            why => Error::new_err(format!("cannot read `{name}`: {why}")),
        };
        // The producer's own threads may need the interpreter's lock.
        let schema = py.detach(|| stream.schema()).map_err(unreadable)?;
        let mut batches = Vec::new();
        loop {
            // SAFETY: the schema is this stream's.
            let batch = py.detach(|| unsafe { stream.next_batch(&schema) });
            py.check_signals()?;
            match batch.map_err(unreadable)? {
                Some(batch) => batches.push(batch),
                None => return Ok(Self { schema, batches }),
            }
        }
    }
}

#[pymethods]
impl Rows {
    /// A capsule with a new stream of all the rows.
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let batches = self.batches.clone().into_iter().map(Ok);
        let reader = RecordBatchIterator::new(batches, self.schema.clone());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), CAPSULE)
    }

    fn __len__(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn columns(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }
}
