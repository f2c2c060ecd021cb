//! Every family and task against transformers in float32, which ran each item alone.

use std::path::Path;
use std::{fs, thread};

use arrow_array::ArrayRef;
use dj_sql_wire::{Dtype, ModelSpec, Service, Task, Weights};
use serde::Deserialize;
use tempfile::TempDir;

use super::{CHECKPOINTS, images, numbers, run_reference, scored_texts, texts};
use crate::backend::Backend;
use crate::service::Networks;

#[derive(Deserialize)]
struct Case {
    name: String,
    task: Task,
    /// Token ids, or samples.
    items: Vec<Vec<u32>>,
    scored: Option<Vec<u32>>,
    expected: Vec<Vec<f32>>,
}

impl Case {
    fn all_in(folder: &Path) -> Vec<Self> {
        let cases: Vec<Self> =
            serde_json::from_slice(&fs::read(folder.join("cases.json")).unwrap()).unwrap();
        assert!(!cases.is_empty());
        cases
    }

    fn model(&self, folder: &Path, dtype: Dtype) -> ModelSpec {
        let weights = Weights { path: folder.join(&self.name), stamp: 0, dtype };
        ModelSpec { weights, task: self.task.clone() }
    }

    fn items(&self) -> ArrayRef {
        match (&self.task, &self.scored) {
            (Task::EmbedImage { .. } | Task::ClassifyImage(_), _) => {
                images(self.items.iter().map(|image| image.iter().map(|it| *it as u8).collect()))
            }
            (_, Some(scored)) => scored_texts(&self.items, scored),
            (_, None) => texts(&self.items),
        }
    }

    /// The largest error, as a share of the largest expected number.
    fn error(&self, found: &[f32]) -> f32 {
        let expected = self.expected.concat();
        assert_eq!(found.len(), expected.len(), "{}", self.name);
        assert!(found.iter().all(|number| number.is_finite()), "{}", self.name);
        let errors = found.iter().zip(&expected).map(|(found, expected)| (found - expected).abs());
        errors.fold(0.0, f32::max) / expected.iter().map(|it| it.abs()).fold(0.0, f32::max)
    }
}

/// Both the CPU's way of computing, and the code that a GPU runs.
fn assert_agreement(folder: &Path, dtype: Dtype, errors: std::ops::Range<f32>) {
    for backend in [Backend::cpu(), Backend { packs_weights: false, pads: true, ..Backend::cpu() }]
    {
        let networks = Networks::new(backend);
        for case in Case::all_in(folder) {
            let outputs = networks.infer(&case.model(folder, dtype), &case.items());
            let error = case.error(&numbers(&outputs.unwrap()));
            let report = format!(
                "{} {dtype:?} {error:.1e} pads={} {:?}",
                case.name, backend.pads, case.task
            );
            println!("{report}");
            assert!(errors.contains(&error), "{report}");
        }
    }
}

#[test]
fn float32_agrees() {
    assert_agreement(&CHECKPOINTS, Dtype::Float32, 0.0..2e-5);
}

// An error as small as float32's would mean that the type was ignored.
#[test]
fn float16_agrees() {
    assert_agreement(&CHECKPOINTS, Dtype::Float16, 2e-6..1e-2);
}

#[test]
fn bfloat16_agrees() {
    assert_agreement(&CHECKPOINTS, Dtype::BFloat16, 2e-5..6e-2);
}

#[test]
#[ignore = "takes minutes, and 10 GB of memory"]
fn clip_and_qwen2_agree_at_full_size() {
    let folder = TempDir::new().unwrap();
    run_reference(folder.path(), &["--full-size"]);
    assert_agreement(folder.path(), Dtype::Float32, 0.0..1e-4);
}

#[test]
fn items_agree_when_each_is_a_request_on_its_own_thread() {
    let networks = Networks::new(Backend::cpu());
    for case in Case::all_in(&CHECKPOINTS) {
        let (model, items) = (&case.model(&CHECKPOINTS, Dtype::Float32), &case.items());
        let infer = &|row| numbers(&networks.infer(model, &items.slice(row, 1)).unwrap());
        let found: Vec<f32> = thread::scope(|scope| {
            let threads: Vec<_> =
                (0..items.len()).map(|row| scope.spawn(move || infer(row))).collect();
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        });
        assert!(case.error(&found) < 2e-5, "{} {:?}", case.name, case.task);
    }
}
