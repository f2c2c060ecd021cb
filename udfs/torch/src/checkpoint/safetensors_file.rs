//! The tensors in a safetensors file.

use safetensors::{Dtype, SafeTensors};
use tch::Kind;

use super::Parsed;
use super::record::Record;

pub fn parse(bytes: &[u8]) -> Parsed<Vec<(String, Record)>> {
    // This checks the header's offsets against the types, the shapes and the length of the file.
    let (header, metadata) =
        SafeTensors::read_metadata(bytes).map_err(|error| error.to_string())?;
    let data = size_of::<u64>() + header;
    let records = metadata.tensors().into_iter().map(|(name, info)| {
        let kind = match info.dtype {
            Dtype::F16 => Ok(Kind::Half),
            Dtype::BF16 => Ok(Kind::BFloat16),
            Dtype::F32 => Ok(Kind::Float),
            Dtype::F64 => Ok(Kind::Double),
            other => Err(other.to_string()),
        };
        let shape: Vec<i64> = info.shape.iter().map(|size| *size as i64).collect();
        let mut strides = vec![1i64; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(shape[axis]);
        }
        let (start, end) = info.data_offsets;
        (name, Record { kind, storage: data + start..data + end, offset: 0, shape, strides })
    });
    Ok(records.collect())
}
