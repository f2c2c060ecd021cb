//! Videos as items: a frame each, so that a batch takes frames from many videos.

use std::num::NonZeroU32;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, UInt32Type};
use arrow_array::{ArrayRef, Float64Array, UInt32Array, new_empty_array};
use arrow_schema::DataType;
use dj_sql_core::{Footprint, Inference, OperatorError, Partition, Rows};
use dj_sql_media::{Clip, FrameSampling, clips};
use dj_sql_wire::RunError;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::chunks::{Interleaved, Matcher};
use crate::images::{Flips, Image, Images};
use crate::pipeline::{Compute, Feed, Item, lists, pipeline, struct_of};
use crate::reduce::Reduce;
use crate::stash::{Stash, Stashed};
use crate::texts::{Tokens, second_text};

/// The frames of each video that wait in memory, and not on the disk.
const FRAMES_IN_MEMORY: usize = 8;

/// The arguments that say which frames give a video its score.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Sampling {
    /// How many frames `uniform` takes, from the first to the last. One alone is from the middle.
    frame_num: NonZeroU32,
    /// Whether a score is the `avg`, `max` or `min` of those of its frames.
    reduce_mode: Reduce,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { frame_num: FrameSampling::USUAL_COUNT, reduce_mode: Reduce::Avg }
    }
}

impl Sampling {
    /// Scores each video with `scorer`, which takes `images`.
    pub fn scoring(
        self,
        method: FrameSampling,
        images: Images,
        scorer: impl Compute,
    ) -> Arc<dyn Inference> {
        let frames = Frames { images, method, count: self.frame_num, texts: None };
        pipeline(frames, EachFrame(Plain(scorer)), self.gather())
    }

    /// Scores each chunk of the text against the videos that it mentions.
    pub fn matching(
        self,
        method: FrameSampling,
        images: Images,
        texts: Interleaved,
        matcher: Matcher,
    ) -> Arc<dyn Inference> {
        let frames = Frames { images, method, count: self.frame_num, texts: Some(texts) };
        pipeline(frames, EachFrame(matcher), self.gather())
    }

    fn gather(self) -> impl Fn(ArrayRef, &[usize]) -> ArrayRef {
        move |outputs, counts| {
            let mut groups =
                &outputs.as_struct().column(0).as_primitive::<UInt32Type>().values()[..];
            let mut scores =
                &outputs.as_struct().column(1).as_primitive::<Float64Type>().values()[..];
            let mut reduced = Vec::new();
            let counts = Vec::from_iter(counts.iter().map(|count| {
                let (before, own) = (reduced.len(), groups.split_off(..*count).unwrap_or_default());
                for group in own.chunk_by(PartialEq::eq) {
                    reduced.push(
                        self.reduce_mode.of(scores.split_off(..group.len()).unwrap_or_default()),
                    );
                }
                reduced.len() - before
            }));
            lists(Arc::new(Float64Array::from(reduced)), &counts)
        }
    }
}

struct Frame {
    /// Which of its row's scores it counts towards.
    group: u32,
    pixels: Stashed,
    /// Without tokens, if the score is of the frame alone.
    text: Tokens,
    tokens: usize,
}

impl Item for Frame {
    const CPU_BATCH: usize = Image::CPU_BATCH;

    fn tokens(&self) -> usize {
        self.tokens
    }

    /// A struct of the group, and a struct of the text and the pixels.
    fn to_array(frames: &[Self]) -> ArrayRef {
        let groups = Arc::new(UInt32Array::from_iter_values(frames.iter().map(|it| it.group)));
        let texts = Tokens::array(frames.iter().map(|it| &it.text));
        let pixels = Stashed::array(frames.iter().map(|it| &it.pixels));
        struct_of([("group", groups), ("frame", struct_of([("text", texts), ("pixels", pixels)]))])
    }
}

struct Frames {
    images: Images,
    method: FrameSampling,
    count: NonZeroU32,
    texts: Option<Interleaved>,
}

impl Feed for Frames {
    type Item = Frame;

    fn items(&self, rows: &Rows<'_>, row: usize) -> Result<Vec<Frame>, OperatorError> {
        let mut clips = clips(&rows.media(row))?;
        let (groups, flips) = match &self.texts {
            Some(texts) => (
                texts.chunks(
                    second_text(rows, row),
                    &texts.marks.video_special_token,
                    clips.len(),
                )?,
                texts.flips,
            ),
            None => {
                Clip::each_path_once(&mut clips);
                (
                    Vec::from_iter((0..clips.len()).map(|it| (Tokens(Vec::new()), it..it + 1))),
                    Flips::default(),
                )
            }
        };
        let (mut stash, mut frames) =
            (Stash::new(rows.access, FRAMES_IN_MEMORY * clips.len()), Vec::new());
        for ((text, mentioned), group) in groups.into_iter().zip(0..) {
            for clip in &clips[mentioned] {
                clip.sample(self.method, self.count, |frame| {
                    let image = self.images.fit(frame, flips)?;
                    let (pixels, tokens) =
                        (stash.put(&image.pixels)?, image.tokens() + text.tokens());
                    frames.push(Frame { group, pixels, text: text.clone(), tokens });
                    Ok(())
                })?;
            }
        }
        Ok(frames)
    }

    fn specimen(&self) -> Frame {
        let image = self.images.specimen();
        Frame {
            group: 0,
            pixels: Stashed::in_memory(&image.pixels),
            text: Tokens::specimen(),
            tokens: image.tokens(),
        }
    }
}

/// Gives a `Float64` for each frame.
trait Scorer: Send + Sync + 'static {
    fn footprint(&self) -> Footprint;

    fn score(
        &self,
        texts: &ArrayRef,
        pixels: &ArrayRef,
        partition: &dyn Partition,
    ) -> Result<ArrayRef, RunError>;
}

struct Plain<C>(C);

impl<C: Compute> Scorer for Plain<C> {
    fn footprint(&self) -> Footprint {
        self.0.footprint()
    }

    fn score(
        &self,
        _: &ArrayRef,
        pixels: &ArrayRef,
        partition: &dyn Partition,
    ) -> Result<ArrayRef, RunError> {
        self.0.run(pixels, partition)
    }
}

impl Scorer for Matcher {
    fn footprint(&self) -> Footprint {
        self.footprint()
    }

    /// Neighbouring frames mostly have one text, which is then read once.
    fn score(
        &self,
        texts: &ArrayRef,
        pixels: &ArrayRef,
        partition: &dyn Partition,
    ) -> Result<ArrayRef, RunError> {
        let ids = |text: ArrayRef| Tokens(text.as_primitive::<UInt32Type>().values().to_vec());
        let texts = Vec::from_iter(texts.as_list::<i64>().iter().flatten().map(ids));
        let runs = || texts.chunk_by(PartialEq::eq);
        let scores = self.scores(
            &Tokens::array(runs().map(|run| &run[0])),
            runs().map(<[_]>::len),
            pixels,
            partition,
        )?;
        Ok(Arc::new(Float64Array::from(scores.concat())))
    }
}

/// Gives each frame's group and score.
struct EachFrame<S>(S);

impl<S: Scorer> Compute for EachFrame<S> {
    fn footprint(&self) -> Footprint {
        self.0.footprint()
    }

    fn run(&self, items: &ArrayRef, partition: &dyn Partition) -> Result<ArrayRef, RunError> {
        let (groups, frames) =
            (items.as_struct().column(0), items.as_struct().column(1).as_struct());
        let scores =
            self.0.score(frames.column(0), &Stashed::read(frames.column(1))?, partition)?;
        Ok(struct_of([("group", groups.clone()), ("score", scores)]))
    }

    fn no_outputs(&self) -> ArrayRef {
        let [groups, scores] =
            [DataType::UInt32, DataType::Float64].each_ref().map(new_empty_array);
        struct_of([("group", groups), ("score", scores)])
    }
}
