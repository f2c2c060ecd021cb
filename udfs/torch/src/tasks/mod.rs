//! From a request's items to its outputs, one file for each task.

mod classify_image;
mod embed_text;

use std::sync::Arc;

use arrow_array::{ArrayRef, FixedSizeListArray, Float32Array};
use arrow_schema::{DataType, Field};
use dj_sql_wire::Task;
use tch::{Device, Tensor};

use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::families::Network;

pub fn run(network: &Network, task: &Task, items: &ArrayRef, backend: Backend) -> Result<ArrayRef> {
    let passes = match (network, task) {
        (Network::Text(encoder), Task::EmbedText { pooling, normalize }) => {
            embed_text::run(encoder.as_ref(), pooling, *normalize, items, backend)?
        }
        (Network::Image(classifier), Task::ClassifyImage(scale)) => {
            classify_image::run(classifier.as_ref(), scale, items, backend)?
        }
        (Network::Text(_), _) => return Err(Error::Model("it takes text, not images".into())),
        (Network::Image(_), _) => return Err(Error::Model("it takes images, not text".into())),
    };
    to_lists(&Tensor::f_cat(&passes, 0)?)
}

fn to_lists(matrix: &Tensor) -> Result<ArrayRef> {
    let (_, width) = matrix.size2()?;
    let mut values = vec![0.0; matrix.numel()];
    matrix.f_to_device(Device::Cpu)?.f_copy_data::<f32>(&mut values, matrix.numel())?;
    let field = Arc::new(Field::new_list_field(DataType::Float32, true));
    let values = Arc::new(Float32Array::from(values));
    let lists = FixedSizeListArray::try_new(field, width as i32, values, None);
    Ok(Arc::new(lists.map_err(|error| Error::Model(error.to_string()))?))
}
