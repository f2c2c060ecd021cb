//! Batches in a file that outlasts its job. Before each come its length and its hash.

use std::io::{self, Read};

use arrow::array::RecordBatch;
use arrow::ipc::CompressionType;
use datafusion::common::Result;
use xxhash_rust::xxh3::xxh3_64;

use super::checkpoint::encode;

const HEADER_BYTES: u64 = 16;

/// A batch without rows takes no bytes.
pub fn pack(batch: RecordBatch) -> Result<Vec<u8>> {
    if batch.num_rows() == 0 {
        return Ok(Vec::new());
    }
    let bytes = encode(batch, Some(CompressionType::LZ4_FRAME))?;
    Ok([&(bytes.len() as u64).to_le_bytes(), &xxh3_64(&bytes).to_le_bytes(), &bytes[..]].concat())
}

/// The batches in the next `bytes` of `file`, still [encoded](super::checkpoint::decode). Each comes
/// with the bytes that are left after it.
pub fn read(
    mut file: impl Read + Send,
    bytes: u64,
) -> impl Iterator<Item = io::Result<(Vec<u8>, u64)>> + Send {
    let damaged = || io::Error::other("it is damaged. Remove it to start afresh.");
    let mut read = move |left: u64| {
        let mut header = [[0; 8]; 2];
        file.read_exact(header.as_flattened_mut())?;
        let [length, hash] = header.map(u64::from_le_bytes);
        let left = left.checked_sub(length.saturating_add(HEADER_BYTES)).ok_or_else(damaged)?;
        let mut bytes = vec![0; length as usize];
        file.read_exact(&mut bytes)?;
        if xxh3_64(&bytes) == hash { Ok((bytes, left)) } else { Err(damaged()) }
    };
    let mut left = bytes;
    std::iter::from_fn(move || {
        let frame: io::Result<(Vec<u8>, u64)> = (left > 0).then(|| read(left))?;
        left = frame.as_ref().map_or(0, |(_, left)| *left);
        Some(frame)
    })
}
