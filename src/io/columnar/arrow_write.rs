//! Writes an Arrow IPC file.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::writer::FileWriter;
use datafusion::common::Result;
use futures::TryStreamExt;

use super::groups::RowGroup;
use super::types::{changed, convert_batch, for_arrow};
use crate::io::write_error;
use crate::pool::{Flow, Pool};

/// `path` is for messages.
pub async fn write(
    groups: Flow<RowGroup>,
    schema: SchemaRef,
    file: File,
    path: &Path,
    pool: &Arc<Pool>,
) -> Result<()> {
    let failed = |error| write_error(path, error);
    let schema = changed(&schema, for_arrow);
    let mut writer = FileWriter::try_new_buffered(file, &schema).map_err(failed)?;
    let convert_all = move |group: RowGroup| {
        group.batches.iter().map(|rows| Ok(convert_batch(rows, &schema)?)).collect()
    };
    let mut groups: Flow<Vec<RecordBatch>> = pool.map(groups, |group| group.bytes, convert_all);
    while let Some(batches) = groups.try_next().await? {
        let append = move || batches.iter().try_for_each(|it| writer.write(it)).map(|()| writer);
        writer = pool.run(move || Ok(append())).await?.map_err(failed)?;
    }
    pool.run(move || Ok(writer.finish())).await?.map_err(failed)
}
