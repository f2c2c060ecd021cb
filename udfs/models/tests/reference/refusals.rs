//! What cannot work is refused with its cause, and before any weights are needed.

use std::fs;
use std::time::Duration;

use dj_sql_core::{Kernel, Kind};
use dj_sql_wire::{RunError, Worker, find_worker};
use serde_json::{Value, json};

use crate::harness::{Loaded, definition, read};
use crate::recorded::Recording;

fn assert_refused(name: &str, arguments: &Value, cause: &str) {
    let error = Loaded::try_new(name, arguments, None).err().map(|error| error.to_string());
    assert!(error.as_ref().is_some_and(|it| it.contains(cause)), "{name} {arguments}: {error:?}");
}

#[test]
fn wrong_arguments_are_named() {
    let (topic, alike) = ("query_topic_detection_mapper", "text_embd_similarity_filter");
    for (name, arguments, cause) in [
        (topic, json!({}), "`zh_to_en_hf_model`: translating with `Helsinki-NLP/opus-mt-zh-en`"),
        (topic, json!({"zh_to_en_hf_model": null, "label_key": "a", "score_key": "a"}), "differ"),
        (alike, json!({"valid_dataset": ["a"]}), "`is_hf_model`"),
        (alike, json!({"is_hf_model": true, "valid_dataset": []}), "at least one example"),
        (alike, json!({"valid_dataset": [1]}), "`valid_dataset`: an example must be"),
        (
            "llm_perplexity_filter",
            json!({"model_params": {"load_in_4bit": true}}),
            "`load_in_4bit`",
        ),
        ("image_nsfw_filter", json!({"any_or_all": "most"}), "`any_or_all`"),
        ("image_text_similarity_filter", json!({"reduce_mode": "sum"}), "`reduce_mode`"),
        ("classify", json!({"activation": "tanh"}), "`activation`"),
        ("transcribe", json!({"task": "summarise"}), "`task`"),
        ("transcribe", json!({"max_new_tokens": 0}), "`max_new_tokens`"),
        ("transcribe", json!({"no_speech_threshold": 60}), "from 0 to 1, not 60"),
        ("transcribe", json!({"model": "openai/whisper-tiny", "language": "yue"}), "`yue`"),
        ("torchscript", json!({}), "`model` is needed"),
        ("torchscript", json!({"model": "a.pt"}), "`tokenizer` is needed"),
        ("torchscript", json!({"model": ".", "tokenizer": "."}), "it is not a file"),
        ("torchscript_image", json!({"model": "a.pt", "size": 1 << 20}), "from 1 to 4096"),
        ("torchscript_image", json!({"model": "a.pt", "preprocessor": ".", "std": 1}), "not both"),
        (
            "embed",
            json!({"model": "./no/such/folder"}),
            "model `./no/such/folder`: this is neither",
        ),
    ] {
        assert_refused(name, &arguments, cause);
    }
}

#[test]
fn the_wrong_kind_of_model_is_named_though_it_has_no_weights() {
    let of = |model_type, class| json!({"model_type": model_type, "architectures": [class]});
    for (name, key, config, cause) in [
        ("embed", "model", of("mpnet", "MPNetModel"), "is `mpnet`"),
        ("embed", "model", json!({"model_type": "qwen2", "quantization_config": {}}), "quantised"),
        ("embed_image", "model", of("bert", "BertModel"), "is `bert`"),
        ("classify", "model", of("roberta", "RobertaForMaskedLM"), "a `RobertaForMaskedLM`"),
        ("classify_image", "model", of("vit", "ViTModel"), "a `ViTModel`"),
        ("transcribe", "model", of("wav2vec2", "Wav2Vec2ForCTC"), "is `wav2vec2`"),
        ("transcribe", "model", of("whisper", "WhisperModel"), "a `WhisperModel`"),
        ("transcribe", "model", json!({"model_type": "whisper"}), "no generation_config.json"),
        ("llm_perplexity_filter", "hf_model", of("gpt2", "GPT2LMHeadModel"), "is `gpt2`"),
        ("image_text_similarity_filter", "hf_clip", of("siglip", "SiglipModel"), "is `siglip`"),
        (
            "image_nsfw_filter",
            "hf_nsfw_model",
            json!({"model_type": "vit", "num_labels": 1}),
            "second",
        ),
    ] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
        assert_refused(name, &json!({key: folder.path()}), cause);
    }
}

#[test]
fn data_juicers_operators_know_their_type_without_a_model() {
    for case in read::<Recording>("operators.json").cases {
        let absent = case.own_arguments().to_string().replace("$CHECKPOINTS", "/absent");
        let definition = definition(&case.operator);
        let instance = definition.instantiate(&serde_json::from_str(&absent).unwrap()).unwrap();
        assert!(matches!(instance.kernel, Kernel::Device(it) if it.output_type().is_ok()));
        assert_eq!(instance.bounds.is_some(), definition.kind == Kind::Filter);
    }
}

#[test]
fn a_worker_told_to_use_cuda_does_not_fall_back_to_the_cpu() {
    let (program, patience) = (find_worker().unwrap(), Duration::from_secs(300));
    let result = Worker::spawn(&program, Some("GPU-absent"), patience).map(drop);
    let why = result.as_ref().map_err(RunError::to_string);
    assert!(why.is_err_and(|why| why.contains("CUDA")), "{result:?}");
}
