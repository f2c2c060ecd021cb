//! One file for each operator.

use crate::detection::Detection;
use crate::likelihood::Likelihood;

dj_sql_core::operators! {
    mod classify => model Classify;
    mod classify_image => model ClassifyImage;
    mod embed => model Embed;
    mod embed_image => model EmbedImage;
    mod image_aesthetics => model ImageAesthetics;
    mod image_nsfw => model ImageNsfw;
    mod image_pair_similarity => model ImagePairSimilarity;
    mod image_text_similarity => model ImageTextSimilarity;
    mod image_watermark => model ImageWatermark;
    mod instruction_following_difficulty => model Likelihood<Difficulty>;
    mod llm_perplexity => model Likelihood<Perplexity>;
    mod query_intent => model Detection<Intent>;
    mod query_sentiment => model Detection<Sentiment>;
    mod query_topic => model Detection<Topic>;
    mod text_embd_similarity => model TextEmbdSimilarity;
    mod text_pair_similarity => model TextPairSimilarity;
    mod torchscript => model Torchscript;
    mod torchscript_image => model TorchscriptImage;
    mod transcribe => model Transcribe;
    mod video_aesthetics => model VideoAesthetics;
    mod video_frames_text_similarity => model VideoFramesTextSimilarity;
    mod video_nsfw => model VideoNsfw;
    mod video_watermark => model VideoWatermark;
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
