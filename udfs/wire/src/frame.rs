//! A frame is two little-endian `u64` lengths, a JSON header, and an Arrow IPC stream or nothing.

use std::io::{self, Read};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::ArrowError;
use serde::Serialize;
use serde::de::DeserializeOwned;

const LENGTHS: usize = 16;

/// Anything longer means that the stream is out of step.
const MAX_HEADER: u64 = 1 << 20;

pub(crate) fn encode(header: &impl Serialize, array: Option<&ArrayRef>) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; LENGTHS];
    serde_json::to_writer(&mut frame, header)?;
    let header_end = frame.len();
    if let Some(array) = array {
        write_array(&mut frame, array).map_err(io::Error::other)?;
    }
    let lengths = [header_end - LENGTHS, frame.len() - header_end];
    frame[..LENGTHS].copy_from_slice(lengths.map(|n| (n as u64).to_le_bytes()).as_flattened());
    Ok(frame)
}

fn write_array(frame: &mut Vec<u8>, array: &ArrayRef) -> Result<(), ArrowError> {
    let batch = RecordBatch::try_from_iter([("items", array.clone())])?;
    let mut writer = StreamWriter::try_new(frame, batch.schema_ref())?;
    writer.write(&batch)?;
    writer.finish()
}

/// Reads one frame. The end of the input is an `UnexpectedEof` error.
pub(crate) fn read<H: DeserializeOwned>(
    input: &mut impl Read,
) -> io::Result<(H, Option<ArrayRef>)> {
    let mut lengths = [[0; 8]; 2];
    input.read_exact(lengths.as_flattened_mut())?;
    let [header_length, body_length] = lengths.map(u64::from_le_bytes);
    if header_length > MAX_HEADER {
        return Err(io::Error::other("these bytes are not a frame"));
    }
    let header = serde_json::from_slice(&read_bytes(input, header_length)?)?;
    if body_length == 0 {
        return Ok((header, None));
    }
    let mut body = Buffer::from_vec(read_bytes(input, body_length)?);
    let batch = StreamDecoder::new().decode(&mut body).map_err(io::Error::other)?;
    Ok((header, batch.and_then(|batch| batch.columns().first().cloned())))
}

/// Beyond a usual batch it allocates as the bytes arrive, so that a wrong length costs no memory.
fn read_bytes(input: &mut impl Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(64 << 20) as usize);
    if (input.take(length).read_to_end(&mut bytes)? as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::LargeListArray;
    use arrow_array::types::UInt32Type;

    use super::*;

    fn lists() -> ArrayRef {
        let rows = (0..1000).map(|row| Some(vec![Some(row); 100]));
        Arc::new(LargeListArray::from_iter_primitive::<UInt32Type, _, _>(rows))
    }

    #[test]
    fn a_slice_crosses_without_the_rest_of_its_array() {
        let slice = lists().slice(500, 2);
        let frame = encode(&7, Some(&slice)).unwrap();
        assert!(frame.len() < 2000);
        assert_eq!(read::<u8>(&mut frame.as_slice()).unwrap(), (7, Some(slice)));
    }

    #[test]
    fn a_cut_frame_is_the_end_of_the_input() {
        let frame = encode(&7, Some(&lists().slice(0, 1))).unwrap();
        for length in 0..frame.len() {
            let error = read::<u8>(&mut &frame[..length]).unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::UnexpectedEof);
        }
    }

    #[test]
    fn text_is_not_a_frame() {
        let error = read::<u8>(&mut "a library printed this line\n".as_bytes()).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::Other);
    }
}
