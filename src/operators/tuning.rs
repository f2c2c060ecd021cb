use dj_sql_core::{Accelerator, Values};
use serde_json::Value;

use crate::size;

/// The arguments that every operator takes, which say how it runs and not what it computes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Tuning {
    pub accelerator: Option<Accelerator>,
    /// Bytes of device memory for one partition.
    pub memory: Option<u64>,
    pub batch_size: Option<usize>,
    /// The most partitions, over all devices.
    pub num_proc: Option<usize>,
    pub skip_op_error: Option<bool>,
}

impl Tuning {
    pub const NAMES: [&str; 6] =
        ["accelerator", "memory", "mem_required", "batch_size", "num_proc", "skip_op_error"];

    /// Sets the argument `name`, which is one of [`Self::NAMES`].
    fn set(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let expected = |what: &str| format!("expected {what}, found {value}");
        let count = || {
            let count = value.as_u64().filter(|count| *count > 0);
            count.map(|count| count as usize).ok_or_else(|| expected("a positive integer"))
        };
        match (name, value) {
            (_, Value::Null) => {}
            ("accelerator", _) if value == "cpu" => self.accelerator = Some(Accelerator::Cpu),
            ("accelerator", _) if value == "cuda" => self.accelerator = Some(Accelerator::Cuda),
            ("accelerator", _) => return Err(expected("'cpu' or 'cuda'")),
            ("batch_size", _) => self.batch_size = Some(count()?),
            // Data-Juicer's way to say "choose for me".
            ("num_proc", _) if value == -1 => {}
            ("num_proc", _) => self.num_proc = Some(count()?),
            ("skip_op_error", _) => {
                self.skip_op_error =
                    Some(value.as_bool().ok_or_else(|| expected("true or false"))?);
            }
            _ => {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                self.memory = Some(size::parse(&text, 1 << 30)?).filter(|bytes| *bytes > 0);
            }
        }
        Ok(())
    }

    /// Separates the tuning in `values` from the operator's own arguments, for which `is_own` holds.
    pub fn split(values: &Values, is_own: impl Fn(&str) -> bool) -> Result<(Self, Values), String> {
        let (mut tuning, mut rest) = (Self::default(), Values::new());
        for (name, value) in values {
            if Self::NAMES.contains(&name.as_str()) && !is_own(name) {
                tuning.set(name, value).map_err(|error| format!("argument `{name}`: {error}"))?;
            } else {
                rest.insert(name.clone(), value.clone());
            }
        }
        Ok((tuning, rest))
    }
}
