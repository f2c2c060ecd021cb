//! Whole requests on small random checkpoints. `dj-sql-models` tests real ones.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt32Type};
use arrow_array::{ArrayRef, LargeBinaryArray, LargeListArray};
use dj_sql_wire::{ModelSpec, PixelScale, Pooling, RunError, Task};
use serde_json::{Value, json};
use tch::{Device, Tensor};
use tempfile::TempDir;

use crate::backend::Backend;
use crate::service::Service;

/// The code that a GPU runs, on the CPU.
const LIKE_CUDA: Backend = Backend { device: Device::Cpu, packs_weights: false, pads: true };

fn checkpoint(config: Value, own: &[(&str, &[i64])], attention: &str, norms: [&str; 2]) -> TempDir {
    let mut shapes: Vec<(String, &[i64])> =
        own.iter().map(|(name, shape)| (name.to_string(), *shape)).collect();
    let parts: [(&str, &[i64]); 8] = [
        (&format!("{attention}.query"), &[32, 32]),
        (&format!("{attention}.key"), &[32, 32]),
        (&format!("{attention}.value"), &[32, 32]),
        ("attention.output.dense", &[32, 32]),
        ("intermediate.dense", &[48, 32]),
        ("output.dense", &[32, 48]),
        (norms[0], &[32]),
        (norms[1], &[32]),
    ];
    for layer in 0..2 {
        for (part, shape) in parts {
            shapes.push((format!("encoder.layer.{layer}.{part}.weight"), shape));
            shapes.push((format!("encoder.layer.{layer}.{part}.bias"), &shape[..1]));
        }
    }
    let mut start = 0;
    let tensors = shapes.into_iter().map(|(name, shape)| {
        let count = shape.iter().product::<i64>();
        start += count;
        let noise = (start..start + count).map(|index| ((index * index % 1009) as f32).sin() * 0.4);
        (name, Tensor::from_slice(&noise.collect::<Vec<_>>()).view(shape))
    });
    let folder = TempDir::new().unwrap();
    let weights = folder.path().join("model.safetensors");
    Tensor::write_safetensors(&tensors.collect::<Vec<_>>(), weights).unwrap();
    fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
    let sizes = json!({
        "hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4, "num_hidden_layers": 2
    });
    change_config(folder.path(), &sizes);
    folder
}

fn change_config(folder: &Path, changes: &Value) {
    let path = folder.join("config.json");
    let mut config: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    fs::write(path, config.to_string()).unwrap();
}

fn bert() -> (TempDir, ModelSpec) {
    let folder = checkpoint(
        json!({"model_type": "bert", "vocab_size": 50, "max_position_embeddings": 400}),
        &[
            ("bert.embeddings.word_embeddings.weight", &[50, 32]),
            ("embeddings.position_embeddings.weight", &[400, 32]),
            ("embeddings.token_type_embeddings.weight", &[2, 32]),
            ("embeddings.LayerNorm.gamma", &[32]),
            ("embeddings.LayerNorm.beta", &[32]),
        ],
        "attention.self",
        ["attention.output.LayerNorm", "output.LayerNorm"],
    );
    let pooling = vec![Pooling::First, Pooling::Max, Pooling::Mean, Pooling::Last];
    let task = Task::EmbedText { pooling, normalize: false };
    let model = ModelSpec { folder: folder.path().to_owned(), task };
    (folder, model)
}

fn vit() -> (TempDir, ModelSpec) {
    let folder = checkpoint(
        json!({"model_type": "vit", "image_size": 9, "patch_size": 4}),
        &[
            ("embeddings.patch_embeddings.projection.weight", &[32, 3, 4, 4]),
            ("embeddings.patch_embeddings.projection.bias", &[32]),
            ("embeddings.cls_token", &[1, 1, 32]),
            ("embeddings.position_embeddings", &[1, 5, 32]),
            ("layernorm.weight", &[32]),
            ("layernorm.bias", &[32]),
            ("classifier.weight", &[2, 32]),
            ("classifier.bias", &[2]),
        ],
        "attention.attention",
        ["layernorm_before", "layernorm_after"],
    );
    let scale = PixelScale { factor: 1.0 / 255.0, mean: [0.4, 0.5, 0.6], std: [0.2, 0.3, 0.4] };
    let model = ModelSpec { folder: folder.path().to_owned(), task: Task::ClassifyImage(scale) };
    (folder, model)
}

fn texts(lengths: &[u32], vocabulary: u32) -> ArrayRef {
    let text = |(row, length): (u32, &u32)| {
        Some((0..*length).map(move |token| Some((token * 7 + row) % vocabulary)))
    };
    let rows = (0..).zip(lengths).map(text);
    Arc::new(LargeListArray::from_iter_primitive::<UInt32Type, _, _>(rows))
}

fn images(count: usize, side: usize) -> ArrayRef {
    let image = |row| (0..side * side * 3).map(|at| (at * (row + 3)) as u8).collect::<Vec<_>>();
    Arc::new(LargeBinaryArray::from_iter_values((0..count).map(image)))
}

fn infer(backend: Backend, model: &ModelSpec, items: &ArrayRef) -> Result<Vec<f32>, RunError> {
    let outputs = Service::new(backend).infer(model, items)?;
    assert_eq!(outputs.len(), items.len());
    Ok(outputs.as_fixed_size_list().values().as_primitive::<Float32Type>().values().to_vec())
}

fn assert_batches_change_nothing(model: &ModelSpec, items: &ArrayRef) {
    let alone: Vec<f32> = (0..items.len())
        .flat_map(|row| infer(LIKE_CUDA, model, &items.slice(row, 1)).unwrap())
        .collect();
    for backend in [Backend::cpu(), LIKE_CUDA] {
        let together = infer(backend, model, items).unwrap();
        assert_eq!(together.len(), alone.len());
        for (found, expected) in together.iter().zip(&alone) {
            assert!((found - expected).abs() < 1e-4, "{backend:?}: {found} is not {expected}");
        }
    }
}

#[test]
fn packed_and_padded_texts_give_what_each_gives_alone() {
    let (folder, model) = bert();
    for activation in ["gelu", "gelu_new", "relu"] {
        change_config(folder.path(), &json!({"hidden_act": activation}));
        assert_batches_change_nothing(&model, &texts(&[3, 3, 400, 17, 400, 399, 2, 1], 50));
    }
}

#[test]
fn images_in_a_batch_give_what_each_gives_alone() {
    let (folder, model) = vit();
    for qkv_bias in [true, false] {
        change_config(folder.path(), &json!({"qkv_bias": qkv_bias}));
        assert_batches_change_nothing(&model, &images(7, 9));
    }
}

#[test]
fn items_that_do_not_fit_fail_their_batch_alone() {
    let ((_bert_folder, bert), (_vit_folder, vit)) = (bert(), vit());
    for (model, items) in [
        (&bert, texts(&[3, 0], 50)),
        (&bert, texts(&[401], 50)),
        (&bert, texts(&[100], 51)),
        (&bert, texts(&[], 50)),
        (&bert, images(1, 9)),
        (&vit, images(1, 8)),
        (&vit, images(0, 9)),
        (&vit, texts(&[3], 50)),
    ] {
        let result = infer(Backend::cpu(), model, &items);
        assert!(matches!(result, Err(RunError::Batch(_))), "{result:?}");
    }
}

fn assert_fatal(model: &ModelSpec, cause: &str) {
    let result = infer(Backend::cpu(), model, &texts(&[3], 50));
    assert!(matches!(&result, Err(RunError::Fatal(why)) if why.contains(cause)), "{result:?}");
}

#[test]
fn a_configuration_that_cannot_run_is_refused_by_name() {
    for (family, changes, cause) in [
        (bert as fn() -> _, json!({"model_type": "mpnet"}), "`mpnet`"),
        (bert, json!({"hidden_act": "mish"}), "`mish`"),
        (bert, json!({"position_embedding_type": "relative_key"}), "`relative_key`"),
        (bert, json!({"num_attention_heads": 0}), "0 heads"),
        (bert, json!({"num_hidden_layers": u64::MAX}), "layer.2.attention"),
        (bert, json!({"vocab_size": -1}), "shape [50, 32]"),
        (vit, json!({"patch_size": 0}), "patches of 0"),
    ] {
        let (folder, model) = family();
        change_config(folder.path(), &changes);
        assert_fatal(&model, cause);
    }
}

#[test]
fn a_task_for_another_kind_of_network_is_refused() {
    let ((_bert_folder, bert), (_vit_folder, vit)) = (bert(), vit());
    assert_fatal(&ModelSpec { folder: vit.folder, ..bert }, "takes images");
}

#[test]
fn damaged_weights_are_refused() {
    let (folder, model) = bert();
    let path = folder.path().join("model.safetensors");
    let bytes = fs::read(&path).unwrap();
    for length in [0, 7, 100, bytes.len() - 1] {
        fs::write(&path, &bytes[..length]).unwrap();
        assert_fatal(&model, "model.safetensors");
    }
}

#[test]
fn a_network_stays_loaded() {
    let (folder, model) = bert();
    let (service, items) = (Service::new(Backend::cpu()), texts(&[3], 50));
    let first = service.infer(&model, &items).unwrap();
    drop(folder);
    assert_eq!(&service.infer(&model, &items).unwrap(), &first);
}

#[test]
fn the_cpu_passes_the_self_test_without_the_cuda_libraries() {
    crate::self_test::run(Backend::cpu()).unwrap();
    assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains("libtorch_cuda"));
}
