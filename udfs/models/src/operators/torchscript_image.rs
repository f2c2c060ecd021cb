use std::sync::Arc;

use arrow_schema::DataType;
use dj_sql_assets::Repository;
use dj_sql_core::{Inference, Model, Operand, OperatorError, Origin, Setup};
use dj_sql_wire::Task;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::images::Images;
use crate::network::{Matrix, Network};
use crate::pipeline::{list_of, lists, pipeline};
use crate::preprocessor::{PerChannel, Preprocessor};
use crate::script::{MODEL, required};

/// Memory is reckoned as for a ViT with patches of this size.
const PATCH_SIDE: u32 = 16;

/// The numbers that your own TorchScript module gives for an image. It is called with a batch as
/// `[image, channel, row, column]`, and must give a number or a row of them for each image. A list
/// of images gives a list of those.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TorchscriptImage {
    /// A file that `torch.jit.save` wrote. It is a program, so use only one that you trust.
    model: Option<String>,
    /// The ViT or CLIP model whose preprocessing it needs: a name on the Hugging Face Hub, or a
    /// folder. Without one, `size`, `mean` and `std` say what is done.
    preprocessor: Option<String>,
    /// The side of the square that each image is squeezed into, bilinearly. Left out, it is 224.
    size: Option<u32>,
    /// Taken from each sample, once that is between 0 and 1: a number, or one each for red, green
    /// and blue. Left out, it is 0.
    mean: Option<PerChannel>,
    /// What each sample is then divided by, in the same form. Left out, it is 1.
    std: Option<PerChannel>,
}

impl TorchscriptImage {
    fn own_preprocessor(&self) -> Result<Preprocessor, OperatorError> {
        let mean = self.mean.unwrap_or(PerChannel::Same(0.0));
        let std = self.std.unwrap_or(PerChannel::Same(1.0));
        Preprocessor::square(self.size.unwrap_or(224), mean, std).map_err(|problem| {
            OperatorError::new(format!("arguments `size`, `mean` and `std`: {problem}"))
        })
    }
}

impl Model for TorchscriptImage {
    const NAME: &str = "torchscript_image";
    const INPUT: Operand = Operand::IMAGES;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        required(&self.model, MODEL)?;
        if self.preprocessor.is_some() && (self.size.is_some() || self.mean.or(self.std).is_some())
        {
            let problem = "give either `preprocessor`, or `size`, `mean` and `std`, but not both";
            return Err(OperatorError::new(problem));
        }
        self.own_preprocessor().map(drop)
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(list_of(list_of(DataType::Float32)))
    }

    fn origin(&self) -> Option<Origin> {
        self.preprocessor.as_deref().map(Repository::origin_of)
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let preprocessor = match &self.preprocessor {
            Some(name) => {
                Preprocessor::read(&Repository::open(name, Some(setup.progress))?, false)?
            }
            None => self.own_preprocessor()?,
        };
        let task = Task::ClassifyImage(preprocessor.pixels);
        let network = Network::script(required(&self.model, MODEL)?, task, setup)?;
        let images = Images::new(preprocessor, PATCH_SIDE);
        Ok(pipeline(images, network.reading(Matrix::into_lists), lists))
    }
}
