use dj_sql_core::{Accelerator, Values};
use dj_sql_wire::Dtype;
use serde_json::Value;

use crate::size;

/// The arguments that every operator takes, which say how it runs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tuning {
    pub accelerator: Option<Accelerator>,
    /// Bytes of device memory for one partition.
    pub memory: Option<u64>,
    /// The share of a GPU that one partition takes.
    pub num_gpus: Option<f64>,
    pub batch_size: Option<usize>,
    /// The most partitions, over all devices.
    pub num_proc: Option<usize>,
    pub dtype: Option<Dtype>,
    pub skip_op_error: Option<bool>,
}

impl Tuning {
    /// Those that `SET` can give a default to, each with its older name and its meaning.
    pub const OF_DEVICES: [(&str, Option<&str>, &str); 6] = [
        ("accelerator", None, "Where models run: 'cpu' or 'cuda'."),
        ("memory", Some("mem_required"), "Device memory for one partition."),
        ("num_gpus", Some("gpu_required"), "The share of a GPU for one partition."),
        ("batch_size", None, "Rows in a model's batch."),
        ("num_proc", None, "The most partitions, over all devices."),
        ("dtype", None, "A model's precision: 'float32', 'float16' or 'bfloat16'."),
    ];

    /// The present name of the one of [`Self::OF_DEVICES`] that is called `name`.
    pub fn of_devices(name: &str) -> Option<&'static str> {
        let found =
            Self::OF_DEVICES.iter().find(|(new, old, _)| *new == name || *old == Some(name));
        found.map(|(new, ..)| *new)
    }

    pub fn is_argument(name: &str) -> bool {
        name == "skip_op_error" || Self::of_devices(name).is_some()
    }

    /// Sets the argument `name`, for which [`Self::is_argument`] holds.
    pub fn set(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let expected = |what: &str| format!("expected {what}, found {value}");
        let count = || {
            let count = value.as_u64().filter(|count| *count > 0);
            count.map(|count| count as usize).ok_or_else(|| expected("a positive integer"))
        };
        match (Self::of_devices(name).unwrap_or(name), value) {
            (_, Value::Null) => {}
            ("accelerator", _) if value == "cpu" => self.accelerator = Some(Accelerator::Cpu),
            ("accelerator", _) if value == "cuda" => self.accelerator = Some(Accelerator::Cuda),
            ("accelerator", _) => return Err(expected("'cpu' or 'cuda'")),
            ("batch_size", _) => self.batch_size = Some(count()?),
            // Data-Juicer's way to say "choose for me".
            ("num_proc", _) if value == -1 => {}
            ("num_proc", _) => self.num_proc = Some(count()?),
            ("num_gpus", _) => {
                let share = value.as_f64().filter(|share| *share >= 0.0);
                let share = share.ok_or_else(|| expected("a number such as 1 or 0.25"))?;
                self.num_gpus = Some(share).filter(|share| *share > 0.0);
            }
            ("dtype", _) => {
                let dtype = serde_json::from_value(value.clone());
                self.dtype = dtype.map_err(|_| expected("'float32', 'float16' or 'bfloat16'"))?;
            }
            ("skip_op_error", _) => {
                self.skip_op_error =
                    Some(value.as_bool().ok_or_else(|| expected("true or false"))?);
            }
            _ => {
                self.memory = Some(size::of_value(value, 1 << 30)?).filter(|bytes| *bytes > 0);
            }
        }
        Ok(())
    }

    /// Separates the tuning in `values` from the operator's own arguments, for which `is_own` holds.
    pub fn split(values: &Values, is_own: impl Fn(&str) -> bool) -> Result<(Self, Values), String> {
        let (mut tuning, mut rest) = (Self::default(), Values::new());
        for (name, value) in values {
            if Self::is_argument(name) && !is_own(name) {
                tuning.set(name, value).map_err(|error| format!("argument `{name}`: {error}"))?;
            } else {
                rest.insert(name.clone(), value.clone());
            }
        }
        Ok((tuning, rest))
    }

    /// This, with what it leaves open taken from `defaults`.
    pub fn or(&self, defaults: &Self) -> Self {
        Self {
            accelerator: self.accelerator.or(defaults.accelerator),
            memory: self.memory.or(defaults.memory),
            num_gpus: self.num_gpus.or(defaults.num_gpus),
            batch_size: self.batch_size.or(defaults.batch_size),
            num_proc: self.num_proc.or(defaults.num_proc),
            dtype: self.dtype.or(defaults.dtype),
            skip_op_error: self.skip_op_error,
        }
    }
}
