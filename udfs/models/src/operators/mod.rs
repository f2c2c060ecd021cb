//! One file for each operator.

mod classify;
mod classify_image;
mod embed;
mod embed_image;
mod image_aesthetics;
mod image_nsfw;
mod image_pair_similarity;
mod image_text_similarity;
mod image_watermark;
mod instruction_following_difficulty;
mod llm_perplexity;
mod query_intent;
mod query_sentiment;
mod query_topic;
mod text_embd_similarity;
mod text_pair_similarity;
mod torchscript;
mod torchscript_image;
mod transcribe;
mod video_aesthetics;
mod video_frames_text_similarity;
mod video_nsfw;
mod video_watermark;

use dj_sql_core::Definition;

use crate::detection::Detection;
use crate::likelihood::Likelihood;

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    vec![
        Definition::model::<classify::Classify>(),
        Definition::model::<classify_image::ClassifyImage>(),
        Definition::model::<embed::Embed>(),
        Definition::model::<embed_image::EmbedImage>(),
        Definition::model::<image_aesthetics::ImageAesthetics>(),
        Definition::model::<image_nsfw::ImageNsfw>(),
        Definition::model::<image_pair_similarity::ImagePairSimilarity>(),
        Definition::model::<image_text_similarity::ImageTextSimilarity>(),
        Definition::model::<image_watermark::ImageWatermark>(),
        Definition::model::<Likelihood<instruction_following_difficulty::Difficulty>>(),
        Definition::model::<Likelihood<llm_perplexity::Perplexity>>(),
        Definition::model::<Detection<query_intent::Intent>>(),
        Definition::model::<Detection<query_sentiment::Sentiment>>(),
        Definition::model::<Detection<query_topic::Topic>>(),
        Definition::model::<text_embd_similarity::TextEmbdSimilarity>(),
        Definition::model::<text_pair_similarity::TextPairSimilarity>(),
        Definition::model::<torchscript::Torchscript>(),
        Definition::model::<torchscript_image::TorchscriptImage>(),
        Definition::model::<transcribe::Transcribe>(),
        Definition::model::<video_aesthetics::VideoAesthetics>(),
        Definition::model::<video_frames_text_similarity::VideoFramesTextSimilarity>(),
        Definition::model::<video_nsfw::VideoNsfw>(),
        Definition::model::<video_watermark::VideoWatermark>(),
    ]
}

#[cfg(test)]
mod tests {
    use dj_sql_assets::CONFIG;
    use dj_sql_assets::testing::{Reports, folder_with};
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
