//! A statement that shows an operator in use.

use dj_sql_core::{Definition, Effect};

use super::reference::is_unbounded;
use crate::operators::{Registry, Role};
use crate::quoting;

const TABLE: &str = "'docs.jsonl'";

/// What is between the brackets, after any table, for those whose defaults do nothing or too little.
const ARGUMENTS: &[(&str, &str)] = &[
    ("audio_ffmpeg_wrapped_mapper", "audios, filter_name => 'atrim', filter_kwargs => {'end': 6}"),
    ("clean_email_mapper", "text, repl => '<email>'"),
    ("data_juicer", "op => 'nlpaug_en_mapper', arguments => {swap_random_char: true}"),
    ("document_deduplicator", "lowercase => true"),
    ("document_minhash_deduplicator", "jaccard_threshold => 0.8"),
    ("entity_attribute_aggregator", "entity => 'Ada', attribute => 'character'"),
    ("frequency_specified_field_selector", "field_key => 'meta.lang', topk => 3"),
    ("general_field_filter", "meta, filter_condition => 'score > 0.5'"),
    ("generate_qa_from_examples_mapper", "seed_file => 'docs.jsonl'"),
    ("key_value_grouper", "group_by_keys => ['meta.lang']"),
    ("language_id_score_filter", "text, lang => 'en', min_score => 0.8"),
    ("llm", "'Sum this up: ' || text, model => 'gpt-4o-mini'"),
    ("llm_extract_mapper", "input_keys => ['text'], output_schema => {city: 'Where it happens'}"),
    ("llm_task_relevance_filter", "text, task_desc => 'Solve problems in algebra'"),
    ("most_relevant_entities_aggregator", "entity => 'Ada', query_entity_type => 'people'"),
    ("pii_redaction_mapper", "text"),
    ("python", "{text: text}, code => 'return text.title()'"),
    ("python_lambda_mapper", "lambda_str => 'lambda row: {**row, \"size\": len(row[\"text\"])}'"),
    ("query_intent_detection_mapper", "query, zh_to_en_hf_model => NULL"),
    ("query_sentiment_detection_mapper", "query, zh_to_en_hf_model => NULL"),
    ("query_topic_detection_mapper", "query, zh_to_en_hf_model => NULL"),
    ("random_selector", "select_num => 100"),
    ("range_specified_field_selector", "field_key => 'meta.score', lower_percentile => 0.5"),
    ("relation_identity_mapper", "source_entity => 'Ada', target_entity => 'Charles'"),
    ("replace_content_mapper", "text, pattern => '[0-9]+', repl => '#'"),
    (
        "sentence_augmentation_mapper",
        "task_sentence => 'Change one object in this sentence.', text_key_second => 'other'",
    ),
    ("specified_field_filter", "meta['lang'], target_value => ['en', 'zh']"),
    ("specified_numeric_field_filter", "meta['score'], min_value => 0.5"),
    ("suffix_filter", "meta['suffix'], suffixes => ['.txt']"),
    ("tags_specified_field_selector", "field_key => 'meta.lang', target_tags => ['en']"),
    ("text_chunk_mapper", "text, max_len => 500"),
    (
        "text_embd_similarity_filter",
        "text, is_hf_model => true, api_or_hf_model => 'intfloat/e5-small-v2', \
 valid_dataset => ['A good text.']",
    ),
    ("topk_specified_field_selector", "field_key => 'meta.score', topk => 100"),
    ("torchscript", "text, model => 'scorer.pt', tokenizer => 'bert-base-uncased'"),
    ("torchscript_image", "images, model => 'scorer.pt'"),
    ("url_filter", "url, extra_domains => ['example.com']"),
    (
        "video_ffmpeg_wrapped_mapper",
        "videos, filter_name => 'crop', filter_kwargs => {w: 64, h: 64}",
    ),
    ("video_remove_watermark_mapper", "videos"),
    ("video_resize_resolution_mapper", "videos, max_height => 360"),
];

/// Those that read something else than a plain table.
const STATEMENTS: &[(&str, &str)] = &[
    (
        "mix",
        "SELECT * FROM mix(files(['docs.jsonl', 'more.jsonl'], add_source => true), rows => [300, 100]);",
    ),
    ("naive_reverse_grouper", "SELECT * FROM naive_reverse_grouper(naive_grouper('docs.jsonl'));"),
];

pub fn example(definition: &Definition, registry: &Registry) -> String {
    let listed = |list: &[(&str, &str)]| {
        list.iter().find(|(name, _)| *name == definition.name).map(|(_, text)| (*text).to_owned())
    };
    let name = definition.alias.unwrap_or(definition.name);
    let Some(function) = registry.function(name) else { return String::new() };
    let arguments = listed(ARGUMENTS).unwrap_or_else(|| {
        let mut bounds = definition.arguments.iter().filter(|it| it.is_bound && !is_unbounded(it));
        let bound = bounds.find(|it| it.default.as_f64().is_some_and(|number| number != 0.0));
        let bound = bound.map(|it| format!("{} => {}", it.name, quoting::literal(&it.default)));
        let inputs = (function.role != Role::Table).then(|| function.input_names());
        // A text stands for a row's main field.
        let inputs = inputs.map(|it| if it == "row" { "text".to_owned() } else { it });
        inputs.into_iter().chain(bound).collect::<Vec<_>>().join(", ")
    });
    listed(STATEMENTS).unwrap_or_else(|| match function.role {
        Role::Table if arguments.is_empty() => format!("SELECT * FROM {name}({TABLE});"),
        Role::Table => format!("SELECT * FROM {name}({TABLE}, {arguments});"),
        Role::Verdict => format!("SELECT * FROM {TABLE} WHERE {name}({arguments});"),
        _ if definition.effect == Some(Effect::Clips) || function.edits() => {
            let arguments = listed(ARGUMENTS).map(|it| format!(", {it}")).unwrap_or_default();
            format!("SELECT * FROM {name}({TABLE}{arguments});")
        }
        _ if function.rewrites_text() => {
            format!("SELECT * REPLACE ({name}({arguments}) AS text) FROM {TABLE};")
        }
        _ => format!("SELECT {name}({arguments}) FROM {TABLE};"),
    })
}
