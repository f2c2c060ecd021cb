//! What the engine relies on when it sorts, cuts, retries and sizes batches.

use std::cell::Cell;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringViewArray};
use dj_sql_core::{Device, Partition};
use dj_sql_wire::{Dtype, ModelSpec, RunError};
use serde_json::json;

use crate::harness::{Cpu, Loaded, read};
use crate::recipe::{Case, to_json};
use crate::recorded::{Recording, error, needs_ffmpeg};

/// For each operator, a case on a random checkpoint.
fn small_cases() -> Vec<Case> {
    let files = ["operators.json", "functions.json"].map(|file| read::<Recording>(file).cases);
    let mut cases = Vec::from_iter(files.into_iter().flatten());
    cases.retain(|case| case.arguments.to_string().contains("$CHECKPOINTS"));
    cases.sort_by(|left, right| left.operator.cmp(&right.operator));
    cases.dedup_by(|left, right| left.operator == right.operator);
    assert_eq!(
        cases.len(),
        dj_sql_models::operators().iter().filter(|it| !needs_ffmpeg(it)).count()
    );
    cases
}

#[test]
fn an_item_gives_alone_what_it_gives_in_a_batch() {
    let cpu = Cpu::start();
    for case in small_cases() {
        let (operator, (input, second)) =
            (Loaded::new(&case.operator, &case.own_arguments()), case.inputs());
        let items = operator.prepare(&input, second.as_ref()).items;
        let run = |items: &ArrayRef| operator.inference.run(items, &cpu).unwrap();
        let together = run(&items);
        for item in 0..items.len() {
            let alone = run(&items.slice(item, 1));
            assert_eq!((alone.data_type(), alone.len()), (together.data_type(), 1));
            let error = error(&to_json(&alone, 0), &to_json(&together, item), 0.1);
            assert!(error < 1e-4, "{}, item {item}: off by {error:e}", case.operator);
        }
        assert_eq!(run(&operator.inference.specimen().unwrap()).len(), 1);
        assert!(operator.run(&cpu, input.slice(0, 0), second).0.is_empty());
    }
}

#[test]
fn half_precision_halves_the_weights_and_stays_close() {
    let (cpu, arguments) = (Cpu::start(), json!({"model": "$CHECKPOINTS/bert"}));
    let [single, half] = [None, Some(Dtype::BFloat16)].map(|dtype| {
        let embed = Loaded::try_new("embed", &arguments, dtype).unwrap();
        let (vectors, _) = embed.run(&cpu, Arc::new(StringViewArray::from(vec!["the cat"])), None);
        (embed.inference.footprint(), to_json(&vectors, 0))
    });
    assert_eq!(single.0.weights.unwrap().1, 2 * half.0.weights.unwrap().1);
    assert!(half.0.per_token < single.0.per_token);
    assert!((1e-5..5e-2).contains(&error(&half.1, &single.1, 0.0)));
}

/// Is out of memory for its second batch.
struct Crowded {
    cpu: Cpu,
    batches: Cell<usize>,
}

impl Partition for Crowded {
    fn device(&self) -> Device {
        Device::Cpu
    }

    fn infer(&self, model: &ModelSpec, items: &ArrayRef) -> Result<ArrayRef, RunError> {
        match self.batches.replace(self.batches.get() + 1) {
            1 => Err(RunError::OutOfMemory("crowded".to_owned())),
            _ => self.cpu.infer(model, items),
        }
    }
}

#[test]
fn examples_are_embedded_in_small_batches_by_the_first_run_that_succeeds() {
    // Each has 512 tokens, so they take two batches.
    let text = "the cat ".repeat(300);
    let arguments = json!({
        "api_or_hf_model": "$CHECKPOINTS/bert", "is_hf_model": true,
        "valid_dataset": [text, {"text": text}, text]
    });
    let filter = Loaded::new("text_embd_similarity_filter", &arguments);
    let device = Crowded { cpu: Cpu::start(), batches: Cell::new(0) };
    let texts: ArrayRef = Arc::new(StringViewArray::from(vec![text]));
    let failed = filter.inference.run(&filter.prepare(&texts, None).items, &device);
    assert!(matches!(failed, Err(RunError::OutOfMemory(_))));
    for batches in [5, 6] {
        let score = to_json(&filter.run(&device, texts.clone(), None).0, 0).as_f64().unwrap();
        assert!((0.99999..=1.0).contains(&score), "{score}");
        assert_eq!(device.batches.get(), batches);
    }
}
