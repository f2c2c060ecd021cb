//! One file for each operator.

use crate::detection::Detection;
use crate::likelihood::Likelihood;
use crate::scored::Scored;

dj_sql_core::operators! {
    mod classify => model Classify;
    mod classify_image => model ClassifyImage;
    mod embed => model Embed;
    mod embed_image => model EmbedImage;
    mod image_aesthetics => model Scored<ImageAesthetics>;
    mod image_nsfw => model Scored<ImageNsfw>;
    mod image_pair_similarity => model Scored<ImagePairSimilarity>;
    mod image_text_similarity => model Scored<ImageTextSimilarity>;
    mod image_watermark => model Scored<ImageWatermark>;
    mod instruction_following_difficulty => model Likelihood<Difficulty>;
    mod llm_perplexity => model Likelihood<Perplexity>;
    mod query_intent => model Detection<Intent>;
    mod query_sentiment => model Detection<Sentiment>;
    mod query_topic => model Detection<Topic>;
    mod text_embd_similarity => model TextEmbdSimilarity;
    mod text_pair_similarity => model Scored<TextPairSimilarity>;
    mod torchscript => model Torchscript;
    mod torchscript_image => model TorchscriptImage;
    mod transcribe => model Transcribe;
    mod video_aesthetics => model Scored<VideoAesthetics>;
    mod video_frames_text_similarity => model Scored<VideoFramesTextSimilarity>;
    mod video_nsfw => model Scored<VideoNsfw>;
    mod video_watermark => model Scored<VideoWatermark>;
}

#[cfg(test)]
mod tests {
    use dj_sql_assets::CONFIG;
    use dj_sql_assets::testing::{Reports, folder_with};
    use dj_sql_core::Definition;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_model_is_present_once_all_its_files_are() {
        let folder = folder_with(&[
            (CONFIG, json!({"model_type": "vit"})),
            ("preprocessor_config.json", json!({"size": 224})),
        ]);
        let Value::Object(arguments) = json!({"model": folder.path()}) else { unreachable!() };
        let operator = Definition::model::<classify_image::ClassifyImage>();
        let kernel = operator.instantiate(&arguments).unwrap().kernel;
        let [asset] = kernel.assets()[..] else { panic!("a repository is one asset") };
        assert_eq!((asset.path(), asset.address()), (folder.path().to_owned(), None));
        assert!(!asset.is_present() && asset.load(&Reports::default()).is_ok());
        let error = asset.fetch(&Reports::default()).unwrap_err();
        assert!(error.to_string().contains("no model.safetensors"), "{error}");

        std::fs::write(folder.path().join("pytorch_model.bin"), "weights").unwrap();
        assert!(asset.is_present());
    }
}
