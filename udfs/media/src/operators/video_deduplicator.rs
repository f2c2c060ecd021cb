use std::io::{BufRead, BufReader};
use std::sync::Arc;

use arrow_schema::DataType;
use dj_sql_core::{
    Analyzer, Asset, Deduplicator, Document, Effect, Operand, OperatorError, Signer,
};
use md5::{Digest, Md5};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::content::GULP;
use crate::ffmpeg::{Call, PROCESS_BYTES};
use crate::hashes::Hashes;
use crate::results::files_of;
use crate::{Failure, Ffmpeg, MediaFile};

/// Keeps the first of the rows whose videos have the same encoded pictures, whatever their sound
/// and metadata. A row with no videos is kept.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoDeduplicator {
    /// Whether the texts must be the same too.
    consider_text: bool,
}

impl Deduplicator for VideoDeduplicator {
    const NAME: &str = "video_deduplicator";
    const HASH: Option<&str> = Some("__dj__videohash");
    const MEDIA: Option<(Operand, &str)> = Some((Operand::VIDEOS, VideoHash::NAME));

    fn signer(self) -> Result<Arc<dyn Signer>, OperatorError> {
        let algorithm = "video packets".into();
        Ok(Arc::new(Hashes { algorithm, considers_text: self.consider_text, distance: 0 }))
    }
}

/// The MD5 of the packets of a video's pictures, or of those of several videos.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct VideoHash {}

impl Analyzer for VideoHash {
    const NAME: &str = "video_hash";
    const EFFECT: Effect = Effect::Function;
    const INPUT: Operand = Operand::VIDEOS;
    const DECODES: bool = true;

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        DataType::Utf8View
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let (mut files, mut hasher) = (files_of(document)?, Md5::new());
        MediaFile::each_path_once(&mut files);
        for file in &files {
            file.video()?;
            file.reading("video", || add_packets(file, &mut hasher))?;
        }
        let hash = u128::from_be_bytes(hasher.finalize().into());
        Ok(if files.is_empty() { "".into() } else { format!("{hash:032x}").into() })
    }
}

fn add_packets(file: &MediaFile<'_>, hasher: &mut Md5) -> Result<(), Failure> {
    let input = file.for_ffmpeg()?;
    let _share = file.access.memory.take(PROCESS_BYTES);
    let call =
        Call::ffmpeg(file.access)?.input(&input).with(["-map", "0:V:0", "-c", "copy", "-copyinkf"]);
    let mut packets = BufReader::with_capacity(GULP, call.stream("data")?);
    while let bytes @ [_, ..] = packets.fill_buf()? {
        let length = bytes.len();
        hasher.update(bytes);
        packets.consume(length);
    }
    packets.into_inner().finish()
}
