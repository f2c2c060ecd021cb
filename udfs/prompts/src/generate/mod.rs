//! Operators that write a model's reply, or its tags, into the row.

dj_sql_core::operators! {
    mod augmentation => analyzer Augmentation;
    mod image_tags => analyzer ImageTags;
    mod mllm => analyzer Mllm;
    mod pipeline => analyzer TextPipeline, analyzer VisionPipeline;
    mod prompt => analyzer OptimizePrompt;
    mod text_tags => analyzer TextTags;
}
