//! Makes one Parquet file of several with the same columns. No row is decoded.

use std::fs::File;
use std::io;
use std::sync::Arc;

use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataReader};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use crate::io::blob::Blob;

pub fn join(parts: impl Iterator<Item = io::Result<Blob>>, out: &File) -> Result<(), ParquetError> {
    let mut writer = None;
    for part in parts {
        let part = part?;
        let reader = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Optional);
        let footer = reader.parse_and_finish(&part.open(Vec::new())?)?;
        let writer = match &mut writer {
            Some(writer) => writer,
            None => {
                let facts = footer.file_metadata();
                let properties = WriterProperties::builder()
                    .set_key_value_metadata(facts.key_value_metadata().cloned());
                let schema = facts.schema_descr().root_schema_ptr();
                writer.insert(SerializedFileWriter::new(out, schema, Arc::new(properties.build()))?)
            }
        };
        let opened = part.open(Vec::from_iter(std::iter::once(0..part.bytes)))?;
        for (index, group) in footer.row_groups().iter().enumerate() {
            let mut copy = writer.next_row_group()?;
            for (column, chunk) in group.columns().iter().enumerate() {
                let (bounds, pages) = (footer.column_index(), footer.offset_index());
                let closed = ColumnCloseResult {
                    bytes_written: chunk.compressed_size() as u64,
                    rows_written: group.num_rows() as u64,
                    metadata: chunk.clone(),
                    bloom_filter: None,
                    column_index: bounds.and_then(|it| it.get(index)?.get(column).cloned()),
                    offset_index: pages.and_then(|it| it.get(index)?.get(column).cloned()),
                };
                copy.append_column(&opened, closed)?;
            }
            copy.close()?;
        }
    }
    writer.map_or(Ok(()), |writer| writer.close().map(drop))
}
