//! MinHash on a CUDA device.

mod driver;

use std::ffi::CStr;

use crate::{MinHash, Shingles};
use driver::Program;

const PTX: &CStr =
    match CStr::from_bytes_with_nul(concat!(include_str!("minhash.ptx"), "\0").as_bytes()) {
        Ok(ptx) => ptx,
        Err(_) => panic!("the PTX has a NUL in it"),
    };

/// Why a device could not sign shingles. The shingles themselves are never at fault.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CudaError {
    /// Fewer shingles may fit.
    #[error("the CUDA device is out of memory")]
    OutOfMemory,
    /// The driver's library cannot be loaded.
    #[error("no CUDA driver was found")]
    NoDriver,
    /// The driver has no function with this name.
    #[error("the CUDA driver is too old: it has no {0}")]
    Lacks(&'static str),
    /// The driver will not compile the kernel.
    #[error(
        "the CUDA driver refused the MinHash kernel with {0}. \
         It needs a driver for CUDA 12.0 or later, and compute capability 5.0 or later"
    )]
    Refused(String),
    /// Any other error of the driver.
    #[error("the CUDA driver failed with {0}")]
    Failed(String),
}

/// The MinHash kernel, loaded on one device. Several threads can use it at once.
pub struct CudaMinHash(Program);

impl CudaMinHash {
    /// Loads it on the device with this ordinal.
    pub fn load(ordinal: usize) -> Result<Self, CudaError> {
        Program::load(ordinal, PTX).map(Self)
    }

    /// A signature for each piece, side by side, whatever its row.
    pub fn sign(&self, minhash: &MinHash, shingles: &Shingles) -> Result<Vec<u32>, CudaError> {
        let Shingles { bytes, spans, pieces } = shingles;
        let (width, numbers) = (minhash.width(), pieces.len() * minhash.width());
        if numbers == 0 {
            return Ok(Vec::new());
        }
        // The kernel has no bounds checks of its own.
        assert!(spans.iter().all(|&[start, end]| start <= end && end as usize <= bytes.len()));
        let ends = pieces.iter().map(|(_, own)| own.end as u32);
        let bounds: Vec<u32> = [0].into_iter().chain(ends).collect();

        // One allocation, since each is slow. Wider numbers come first, which aligns them all.
        let sizes = [16 * width, 8 * spans.len(), 4 * bounds.len(), 4 * spans.len(), 4 * numbers];
        let mut end = 0;
        let [spans_at, bounds_at, hashes_at, signatures_at, bytes_at] = sizes.map(|size| {
            end += size;
            end
        });
        let current = self.0.enter()?;
        let memory = current.allocate(bytes_at + bytes.len())?;
        let count = spans.len();
        let permutations = memory.write(0, minhash.permutations.as_flattened())?;
        let spans = memory.write(spans_at, spans.as_flattened())?;
        let (bounds, bytes) = (memory.write(bounds_at, &bounds)?, memory.write(bytes_at, bytes)?);
        let hashes = memory.at(hashes_at, 4 * count);
        let signatures = memory.at(signatures_at, 4 * numbers);
        let least = [hashes, bounds, permutations, signatures, width as u64, numbers as u64];
        // SAFETY: these are the arguments in `minhash.cu`, each array has the size that the counts
        // imply, the spans lie within the bytes, and the bounds within the spans.
        unsafe {
            current.launch(c"hash_shingles", count, [bytes, spans, hashes, count as u64])?;
            current.launch(c"least_values", numbers, least)?;
        }
        memory.read(signatures_at, numbers)
    }
}

#[cfg(test)]
mod tests {
    use ::sha1::{Digest, Sha1};

    use super::*;

    #[test]
    fn the_ptx_was_made_from_the_source() {
        let checksum = Sha1::digest(include_bytes!("minhash.cu"));
        let line = format!("// SHA-1 of minhash.cu: {checksum:x}\n");
        assert!(PTX.to_str().unwrap().contains(&line), "run scripts/generate-ptx.py");
    }
}
