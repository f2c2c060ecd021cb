//! Operators that write a model's reply, or its tags, into the row.

mod augmentation;
mod image_tags;
mod mllm;
mod pipeline;
mod prompt;
mod text_tags;

use dj_sql_core::Definition;

pub fn operators() -> Vec<Definition> {
    vec![
        Definition::analyzer::<prompt::OptimizePrompt>(),
        Definition::analyzer::<augmentation::Augmentation>(),
        Definition::analyzer::<text_tags::TextTags>(),
        Definition::analyzer::<image_tags::ImageTags>(),
        Definition::analyzer::<mllm::Mllm>(),
        Definition::analyzer::<pipeline::TextPipeline>(),
        Definition::analyzer::<pipeline::VisionPipeline>(),
    ]
}
