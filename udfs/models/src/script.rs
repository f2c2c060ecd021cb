//! A user's own TorchScript module, which comes with no configuration.

use dj_sql_core::{OperatorError, Setup};
use dj_sql_wire::Task;

use crate::checkpoint::Checkpoint;
use crate::config::Tower;
use crate::network::Network;

pub(crate) const MODEL: (&str, &str) = ("model", "a file that `torch.jit.save` wrote");

/// Its size is unknown. This is BERT-large, with room for attention that is not fused.
const ASSUMED: Tower = Tower { width: 1024, inner_width: 8192 };

impl Network {
    pub fn script(file: &str, task: Task, setup: &Setup<'_>) -> Result<Self, OperatorError> {
        let checkpoint = Checkpoint::torchscript(file, setup.dtype.unwrap_or_default())?;
        Ok(Self::new(checkpoint, task, ASSUMED, None))
    }
}

/// The value of an argument that has no default, given its name and what it is.
pub(crate) fn required<'a>(
    value: &'a Option<String>,
    (name, what): (&str, &str),
) -> Result<&'a str, OperatorError> {
    value
        .as_deref()
        .ok_or_else(|| OperatorError::new(format!("argument `{name}` is needed: {what}")))
}
