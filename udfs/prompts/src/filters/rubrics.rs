//! The rubrics that have no arguments of their own.

use super::score::Rubric;
use crate::kit::arguments;

arguments! { pub struct Analysis {} }

impl Rubric for Analysis {
    const NAME: &str = "llm_analysis_filter";
    const HELP: &str = "Keeps rows that a language model finds clear, relevant, useful and fluent, \
        and tags them. A row whose reply has no marks is kept.";
    const STATS: &[&str] = &["llm_analysis_score", "llm_analysis_record", "llm_analysis_tags"];
    const TASK: &str = "You review and tag samples for a language model's training set.";
    const DIMENSIONS: &[(&str, &str)] = &[
        ("clarity", "a reader grasps it at once"),
        ("relevance", "all of it bears on its subject"),
        ("usefulness", "a reader learns something true and worth knowing"),
        ("fluency", "it reads as a skilled writer's work"),
    ];
    const EXTRAS: &str = concat!(
        r#", "tags": {"topic": "<its subject>", "style": "<its genre>"}"#,
        r#", "recommendation": ["<keep, review or discard>"]"#
    );
    const KEEPS_UNMARKED: bool = true;
}

arguments! { pub struct Quality {} }

impl Rubric for Quality {
    const NAME: &str = "llm_quality_score_filter";
    const HELP: &str =
        "Keeps rows that a language model finds accurate, grammatical, informative and coherent.";
    const STATS: &[&str] = &["llm_quality_score", "llm_quality_record", "llm_quality_tags"];
    const TASK: &str = "You mark the quality of samples for a language model's training set.";
    const DIMENSIONS: &[(&str, &str)] = &[
        ("accuracy", "nothing in it is false or made up"),
        ("grammar", "its language has no mistakes"),
        ("informativeness", "it is rich in substance"),
        ("coherence", "each part follows from what came before"),
    ];
    const EXTRAS: &str = r#", "recommendation": ["<keep, review or discard>"]"#;
}

arguments! { pub struct Difficulty {} }

impl Rubric for Difficulty {
    const NAME: &str = "llm_difficulty_score_filter";
    const HELP: &str = "Keeps rows that a language model finds difficult.";
    const STATS: &[&str] =
        &["llm_difficulty_score", "llm_difficulty_record", "llm_difficulty_tags"];
    const TASK: &str = "You mark how hard a training sample is, from a beginner's to an expert's.";
    const DIMENSIONS: &[(&str, &str)] = &[
        ("linguistic_complexity", "its words are rare and its sentences intricate"),
        ("conceptual_depth", "its ideas are highly abstract"),
        ("prior_knowledge", "only a specialist can follow it"),
        ("step_complexity", "it takes a long chain of reasoning"),
        ("ambiguity", "it can fairly be read in many ways"),
    ];
}
