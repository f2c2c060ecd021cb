//! Rotary position embeddings: each pair of a head's columns turns at a frequency of its own.

use std::f32::consts::TAU;

use tch::{Kind, Tensor};

use crate::backend::Backend;
use crate::config::{Config, invalid};
use crate::error::Result;
use crate::layers::Weight;

/// The frequencies, always in float32.
pub struct Rotary(Weight);

/// The rotation of each row of a pass, as `[row, 1, column]`.
pub struct Rotation {
    cosines: Tensor,
    /// Negated in the first half of the columns.
    sines: Tensor,
}

impl Rotary {
    pub fn new(config: &Config, head_width: i64, backend: Backend) -> Result<Self> {
        if head_width % 2 != 0 {
            return Err(invalid(format!("heads of the odd width {head_width} cannot be rotated")));
        }
        // transformers 5 writes the second name, and moves `rope_theta` inside.
        let section = match config.get("rope_scaling")? {
            Some(section) => section,
            None => config.get_or("rope_parameters", Config::default())?,
        };
        config.expect("partial_rotary_factor", 1)?;
        section.expect("partial_rotary_factor", 1)?;
        let theta: f32 = section.get_or("rope_theta", config.get_or("rope_theta", 1e4)?)?;
        let exponents = (0..head_width).step_by(2).map(|column| column as f32 / head_width as f32);
        let plain = exponents.map(|exponent| 1.0 / theta.powf(exponent));
        let frequencies = scale(plain, &section)?;
        if !frequencies.iter().all(|frequency| frequency.is_finite()) {
            return Err(invalid("`rope_theta` and its scaling give no finite frequencies"));
        }
        Ok(Self(Weight::new(Tensor::f_from_slice(&frequencies)?, backend)?))
    }

    pub fn at(&self, positions: &Tensor, kind: Kind) -> Result<Rotation> {
        let angles = positions.f_to_kind(Kind::Float)?.f_view([-1, 1, 1])?.f_mul(&self.0.get())?;
        let (cosines, sines) = (angles.f_cos()?, angles.f_sin()?);
        Ok(Rotation {
            cosines: Tensor::f_cat(&[&cosines, &cosines], 2)?.f_to_kind(kind)?,
            sines: Tensor::f_cat(&[sines.f_neg()?, sines], 2)?.f_to_kind(kind)?,
        })
    }
}

fn scale(frequencies: impl Iterator<Item = f32>, section: &Config) -> Result<Vec<f32>> {
    let old_name = section.get_or("type", "default".to_owned())?;
    match section.get_or("rope_type", old_name)?.as_str() {
        "default" => Ok(frequencies.collect()),
        "linear" => {
            let factor: f32 = section.require("factor")?;
            Ok(frequencies.map(|frequency| frequency / factor).collect())
        }
        "llama3" => {
            let factor: f32 = section.require("factor")?;
            let low: f32 = section.require("low_freq_factor")?;
            let high: f32 = section.require("high_freq_factor")?;
            let context: f32 = section.require("original_max_position_embeddings")?;
            // Pairs that turn often within the original context stay, and slow ones are stretched.
            let blend = |frequency: f32| {
                let turns = context * frequency / TAU;
                let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
                frequency * (kept + (1.0 - kept) / factor)
            };
            Ok(frequencies.map(blend).collect())
        }
        other => Err(invalid(format!("the `rope_type` `{other}` is not supported"))),
    }
}

impl Rotation {
    /// `heads` is `[row, head, column]`. A column's partner is in the other half.
    pub fn apply(&self, heads: &Tensor) -> Result<Tensor> {
        let (.., width) = heads.size3()?;
        let partners = heads.f_roll([width / 2], [2])?;
        Ok(heads.f_mul(&self.cosines)?.f_addcmul_(&partners, &self.sines)?)
    }
}
