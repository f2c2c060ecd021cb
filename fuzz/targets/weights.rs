//! A file of weights is refused, or each of its tensors that can be located lies inside it.
//!
//! The worker is a program that links libtorch, so its parsers' sources are compiled in here. All
//! that they take from tch is `Kind`, which this crate stands in for.

#![no_main]

extern crate self as tch;

#[path = "../../udfs/torch/src/checkpoint/pickle.rs"]
mod pickle;
#[path = "../../udfs/torch/src/checkpoint/record.rs"]
mod record;
#[path = "../../udfs/torch/src/checkpoint/safetensors_file.rs"]
mod safetensors_file;
#[path = "../../udfs/torch/src/checkpoint/torch_file.rs"]
mod torch_file;

use libfuzzer_sys::fuzz_target;

type Parsed<T> = Result<T, String>;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Bool,
    Uint8,
    Int8,
    Int16,
    Half,
    BFloat16,
    Int,
    Float,
    Int64,
    Double,
}

impl Kind {
    fn elt_size_in_bytes(self) -> usize {
        match self {
            Self::Bool | Self::Uint8 | Self::Int8 => 1,
            Self::Int16 | Self::Half | Self::BFloat16 => 2,
            Self::Int | Self::Float => 4,
            Self::Int64 | Self::Double => 8,
        }
    }
}

fuzz_target!(|file: &[u8]| {
    let parsed = [safetensors_file::parse(file), torch_file::parse(file)];
    for (name, record) in parsed.into_iter().flatten().flatten() {
        let Ok((kind, span)) = record.locate() else { continue };
        let numbers = (file[span].len() / kind.elt_size_in_bytes()) as i128;
        let axes = record.shape.iter().zip(&record.strides);
        let last: i128 = axes.map(|(size, step)| i128::from(size - 1) * i128::from(*step)).sum();
        assert_eq!(last + 1, numbers, "`{name}` does not end where its bytes do");
        let count: i128 = record.shape.iter().map(|size| i128::from(*size)).product();
        assert!(count <= numbers, "`{name}` takes more memory than its bytes");
    }
});
