//! The heads of the `simple-aesthetics-predictor` package, on CLIP's image features.

use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::head::{Head, Step};
use crate::layers::Activation::{Linear, Relu};

/// What the name of each predictor's class starts with.
pub const ARCHITECTURE: &str = "AestheticsPredictor";

const VERSIONS: [(&str, &[Step]); 3] = [
    ("V1", &[("predictor", 1, Linear)]),
    (
        "V2Linear",
        &[
            ("layers.0", 1024, Linear),
            ("layers.2", 128, Linear),
            ("layers.4", 64, Linear),
            ("layers.6", 16, Linear),
            ("layers.7", 1, Linear),
        ],
    ),
    (
        "V2ReLU",
        &[
            ("layers.0", 1024, Relu),
            ("layers.3", 128, Relu),
            ("layers.6", 64, Relu),
            ("layers.9", 16, Relu),
            ("layers.11", 1, Linear),
        ],
    ),
];

/// The version that `architectures` names, or else the one whose layers the checkpoint has.
pub fn load_head(config: &Config, checkpoint: &Checkpoint, features: i64) -> Result<Head> {
    let architecture = config.architecture()?;
    let named = architecture.strip_prefix(ARCHITECTURE);
    let version = VERSIONS.iter().find(|(version, steps)| match named {
        Some(named) => named == *version,
        None => steps.iter().all(|(name, ..)| checkpoint.has(&format!("{name}.weight"))),
    });
    match version {
        Some((_, steps)) => Head::classifier(checkpoint, features, steps),
        None => {
            let why = format!("`{architecture}` is not one of the known aesthetics predictors");
            Head::new("classification", Err(Error::Model(why)))
        }
    }
}
