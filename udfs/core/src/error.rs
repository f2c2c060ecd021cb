/// Why an operator could not accept its arguments, start, or process a row.
///
/// The message is shown to the user, so it names the cause and, where it can, the remedy. The
/// engine adds the operator's name and the row's place.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct OperatorError(String);

impl OperatorError {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}
