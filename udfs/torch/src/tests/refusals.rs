//! What must fail, and how.

use std::fs;

use dj_sql_wire::{Length, Pixels, Pooling, RunError, Task};
use serde_json::{Value, json};

use super::{assert_fatal, copy_of, images, infer, model, scored_texts, texts};

fn pixels(side: u32) -> Pixels {
    Pixels { side, factor: 1.0 / 255.0, mean: [0.5; 3], std: [0.5; 3] }
}

fn embed(length: Length) -> Task {
    Task::EmbedText { pooling: vec![Pooling::Mean], length }
}

#[test]
fn items_that_do_not_fit_fail_their_batch_alone() {
    let (classify, look) = (Task::ClassifyText, |side| Task::ClassifyImage(pixels(side)));
    let image = |side: usize| images([vec![0; side * side * 3]]);
    for (name, task, items, cause) in [
        ("bert", classify.clone(), texts(&[vec![3], vec![]]), "no tokens"),
        ("bert", classify.clone(), texts(&[vec![3; 513]]), "at most 512"),
        ("xlm-roberta", classify.clone(), texts(&[vec![3; 513]]), "at most 512"),
        ("clip", embed(Length::Raw), texts(&[vec![3; 78]]), "at most 77"),
        ("llama", embed(Length::Raw), texts(&[vec![3, 9999]]), "no token 9999"),
        ("bert", classify.clone(), texts(&[]), "no items"),
        ("bert", classify.clone(), image(9), "token ids"),
        ("llama", Task::TextLoss, texts(&[vec![3, 4]]), "`scored`"),
        ("llama", Task::TextLoss, scored_texts(&[vec![3, 4]], &[0]), "0 of 2"),
        ("llama", Task::TextLoss, scored_texts(&[vec![3, 4]], &[2]), "2 of 2"),
        ("vit", look(64), image(63), "64x64"),
        ("vit", look(64), texts(&[vec![3]]), "64x64"),
        ("image-scorer.pt", look(0), image(0), "0x0"),
        ("image-scorer.pt", look(u32::MAX), image(1), "not RGB images"),
        ("text-scorer.pt", classify.clone(), texts(&[vec![99999]]), "index out of range"),
        ("faulty.pt", classify.clone(), texts(&[vec![3]]), "too short"),
    ] {
        let result = infer(&model(name, task), &items);
        assert!(matches!(&result, Err(RunError::Batch(why)) if why.contains(cause)), "{result:?}");
    }
}

#[test]
fn a_script_that_runs_out_of_memory_says_so() {
    let result = infer(&model("faulty.pt", Task::ClassifyText), &texts(&[vec![3, 4]]));
    assert!(matches!(result, Err(RunError::OutOfMemory(_))), "{result:?}");
}

#[test]
fn a_task_that_the_network_has_no_part_for_is_fatal() {
    let (text, look) = (texts(&[vec![3, 4, 5]]), |side| Task::ClassifyImage(pixels(side)));
    let scored = scored_texts(&[vec![3, 4]], &[1]);
    let image = |side: usize| images([vec![0; side * side * 3]]);
    for (name, task, items, cause) in [
        ("vit", Task::ClassifyText, &text, "only images"),
        ("bert", look(9), &image(9), "only text"),
        ("vit", look(9), &image(9), "64x64, not 9x9"),
        ("vit-base", look(9), &image(9), "`classifier.weight` is missing"),
        ("bert-base", Task::ClassifyText, &text, "no classification head"),
        ("roberta-masked", Task::ClassifyText, &text, "no classification head"),
        ("bert-tagger", Task::ClassifyText, &text, "`BertForTokenClassification`"),
        ("clip", look(56), &image(56), "no classification head"),
        ("clip", Task::ClassifyText, &text, "cannot classify"),
        ("clip-text", embed(Length::Logit), &text, "`logit_scale`"),
        ("bert", Task::TextLoss, &scored, "cannot predict"),
        ("llama-base", Task::TextLoss, &scored, "`lm_head.weight` is missing"),
        ("text-scorer.pt", look(9), &image(9), "cannot be called with images"),
        ("image-scorer.pt", Task::ClassifyText, &text, "cannot be called with `input_ids`"),
        ("faulty.pt", Task::ClassifyText, &text, "the shape []"),
        ("with-a-global.bin", Task::ClassifyText, &text, "does not load as TorchScript"),
        ("absent", Task::ClassifyText, &text, "config.json"),
    ] {
        assert_fatal(infer(&model(name, task), items), cause);
    }
}

#[test]
fn a_configuration_that_cannot_run_is_refused_by_name() {
    for (name, changes, cause) in [
        ("bert", json!({"model_type": "mpnet"}), "`mpnet`"),
        ("bert", json!({"hidden_act": "mish"}), "`mish`"),
        ("bert", json!({"position_embedding_type": "relative_key"}), "relative_key"),
        ("bert", json!({"is_decoder": true}), "`is_decoder`"),
        ("bert", json!({"pruned_heads": {"0": [1]}}), "`pruned_heads`"),
        ("bert", json!({"auto_map": {"AutoModel": "own.Model"}}), "`auto_map`"),
        ("bert", json!({"num_attention_heads": 0}), "`num_attention_heads`"),
        ("bert", json!({"num_attention_heads": 5}), "5 heads"),
        ("bert", json!({"num_hidden_layers": u64::MAX}), "`num_hidden_layers`"),
        ("bert", json!({"num_hidden_layers": 1000}), "layer.2.attention"),
        ("bert", json!({"vocab_size": 7}), "gives [7, 32]"),
        ("bert", json!({"id2label": {"0": "only"}}), "gives [1, 32]"),
        ("xlm-roberta", json!({"pad_token_id": 513}), "`pad_token_id`"),
        ("distilbert", json!({"activation": "mish"}), "`mish`"),
        ("vit", json!({"patch_size": 65}), "patches of 65"),
        ("vit", json!({"num_channels": 1}), "`num_channels`"),
        ("llama", json!({"quantization_config": {"bits": 4}}), "`quantization_config`"),
        ("llama", json!({"rope_scaling": {"type": "dynamic", "factor": 2}}), "`dynamic`"),
        ("llama", json!({"rope_parameters": {"rope_type": "yarn"}}), "`yarn`"),
        ("llama", json!({"rope_scaling": {"type": "linear"}}), "`factor` is missing"),
        ("llama", json!({"rope_theta": 0}), "`rope_theta`"),
        ("llama", json!({"partial_rotary_factor": 0.5}), "`partial_rotary_factor`"),
        ("llama", json!({"num_key_value_heads": 3}), "3 key heads"),
        ("llama", json!({"head_dim": 7}), "odd width 7"),
        ("qwen2", json!({"is_causal": false}), "`is_causal`"),
        ("qwen2", json!({"use_sliding_window": true, "max_window_layers": 1}), "`sliding_window`"),
        ("qwen2", json!({"layer_types": ["sliding_attention"]}), "`sliding_window`"),
    ] {
        let folder = copy_of(name);
        let path = folder.path().join("config.json");
        let mut config: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        fs::write(path, config.to_string()).unwrap();
        assert_fatal(infer(&model(folder.path(), Task::ClassifyText), &texts(&[vec![3]])), cause);
    }
}
