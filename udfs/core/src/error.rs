/// Why an operator could not accept its arguments, start, or process a row.
///
/// The message is shown to the user, so it names the cause and, where it can, the remedy. The
/// engine adds the operator's name and the row's place.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct OperatorError {
    message: String,
    is_fatal: bool,
}

impl OperatorError {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_fatal: false }
    }

    /// One that no other row would escape, such as a wrong key, and that ends the job.
    #[doc(hidden)]
    pub fn fatal(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_fatal: true }
    }

    /// See [`Self::fatal`].
    #[doc(hidden)]
    pub fn is_fatal(&self) -> bool {
        self.is_fatal
    }
}
