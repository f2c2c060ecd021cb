//! The default models and the pixels, against what `record.py` recorded.

use std::fs;
use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, BinaryArray, StringViewArray, StructArray};
use dj_sql_media::{Resample, files, resize};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::harness::{Cpu, Loaded, read, reference};

/// For each component of a vector of length 1.
const EMBEDDING_TOLERANCE: f32 = 1e-4;
/// Relative, because these scores are about 1e-5.
const SCORE_TOLERANCE: f64 = 1e-4;

#[derive(Deserialize)]
struct Recording<T> {
    model: String,
    cases: Vec<T>,
}

#[derive(Deserialize)]
struct Text {
    piece: String,
    repeats: usize,
    vector: Vec<f32>,
}

#[derive(Deserialize)]
struct Picture {
    file: String,
    score: f64,
    adler32: Vec<(u32, u32, String, u32)>,
}

fn recording<T: DeserializeOwned>(name: &str) -> Recording<T> {
    let recording: Recording<T> = read(name);
    assert!(!recording.cases.is_empty());
    recording
}

#[test]
fn embeddings_of_one_mixed_batch_agree_with_transformers() {
    let Recording::<Text> { model, cases } = recording("embeddings.json");
    let texts = cases.iter().map(|case| case.piece.repeat(case.repeats));
    let texts = Arc::new(StringViewArray::from_iter_values(texts));
    let embed = Loaded::new("embed", &json!({"model": model}));
    let (vectors, rejected) = embed.run(&Cpu::start(), texts, None);
    assert!(rejected.iter().all(Option::is_none));
    for (case, vector) in cases.iter().zip(vectors.as_fixed_size_list().iter().flatten()) {
        assert_eq!(vector.len(), case.vector.len());
        let found = vector.as_primitive::<Float32Type>().values();
        for (found, expected) in found.iter().zip(&case.vector) {
            let close = (found - expected).abs() < EMBEDDING_TOLERANCE;
            assert!(close, "{:?}: {found} is not {expected}", case.piece);
        }
    }
}

fn scores(values: &ArrayRef) -> Vec<Vec<f64>> {
    let rows = values.as_list::<i32>().iter().flatten();
    rows.map(|row| row.as_primitive::<Float64Type>().values().to_vec()).collect()
}

fn is_close(found: &[f64], expected: &[f64]) -> bool {
    let is_close =
        |(found, expected): (&f64, &f64)| (found / expected - 1.0).abs() < SCORE_TOLERANCE;
    found.len() == expected.len() && found.iter().zip(expected).all(is_close)
}

#[test]
fn image_scores_agree_with_transformers_in_every_form_of_column() {
    let Recording::<Picture> { model, cases } = recording("images.json");
    let (cpu, filter) =
        (Cpu::start(), Loaded::new("image_nsfw_filter", &json!({"hf_nsfw_model": model})));

    let mut lists = ListBuilder::new(StringBuilder::new());
    lists.append_value([Some("photo.jpg"), Some("absent.jpg")]);
    lists.append_value([None::<&str>; 0]);
    lists.append_value(cases.iter().chain(&cases).map(|case| Some(&case.file)));
    let lists: ArrayRef = Arc::new(lists.finish());
    let (values, rejected) = filter.run(&cpu, lists.clone(), None);
    assert!(
        matches!(&rejected[..], [Some(only), None, None] if only.to_string().contains("absent.jpg"))
    );
    let (found, expected) = (scores(&values), Vec::from_iter(cases.iter().map(|case| case.score)));
    assert!(found[0].is_empty());
    assert!(is_close(&found[1], &expected), "{found:?} is not {expected:?}");
    assert_eq!(scores(&filter.run(&cpu, lists.slice(1, 1), None).0), [[0.0; 0]]);

    let turned = cases.iter().find(|case| case.file == "turned.jpg").unwrap();
    let file = fs::read(reference("images/turned.jpg")).unwrap();
    let bytes: ArrayRef = Arc::new(BinaryArray::from_iter_values([file]));
    let structs = StructArray::try_from(vec![("bytes", bytes.clone())]).unwrap();
    assert!(is_close(&scores(&filter.run(&cpu, Arc::new(structs), None).0)[0], &[turned.score]));
    // Data-Juicer does not turn an image that comes as bare bytes.
    assert!(!is_close(&scores(&filter.run(&cpu, bytes, None).0)[0], &[turned.score]));
}

fn adler32(bytes: &[u8]) -> u32 {
    let (low, high) = bytes.iter().fold((1, 0), |(low, high), byte| {
        let low = (low + u32::from(*byte)) % 65521;
        (low, (high + low) % 65521)
    });
    high << 16 | low
}

#[test]
fn decoded_and_resized_pixels_equal_pillows() {
    for case in recording::<Picture>("images.json").cases {
        let (column, folder) =
            (&arrow_array::StringArray::from(vec![&*case.file]), reference("images"));
        let media = dj_sql_core::Media {
            column,
            row: 0,
            folder: Some(&folder),
            access: &Default::default(),
        };
        let image = files(&media).unwrap()[0].pixels(3, |it| Ok(it.clone())).unwrap();
        for (width, height, name, expected) in case.adler32 {
            let resample = if name == "BICUBIC" { Resample::Bicubic } else { Resample::Bilinear };
            let found = adler32(&resize(&image, width, height, resample));
            assert_eq!(found, expected, "{} at {width}x{height}, {name}", case.file);
        }
    }
}
