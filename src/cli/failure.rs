//! How a command ends when it does not succeed.

use std::io;

use datafusion::arrow::error::ArrowError;
use datafusion::common::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;
use dj_sql_terminal::excerpt::Excerpt;

use super::messages::say;
use super::screen::{self, Stream};

#[derive(Debug)]
pub enum Failure {
    /// The job failed.
    Job(DataFusionError),
    /// A statement failed, and this is the place in it.
    At(DataFusionError, Box<Excerpt>),
    /// The call was wrong.
    Usage(DataFusionError),
    /// The signal with this number came.
    Signal(i32),
    /// Nobody reads the output any more, as after `| head`.
    ClosedPipe,
    /// The user has been told.
    Reported,
}

impl From<DataFusionError> for Failure {
    fn from(error: DataFusionError) -> Self {
        Self::Job(error)
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Self::Job(error.into())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Job(error.into()),
        }
    }
}

impl Failure {
    pub fn report(&self) {
        match self {
            Self::Job(error) | Self::Usage(error) => say(&format!("error: {}", message(error))),
            Self::At(error, excerpt) => {
                say(&format!("error: {}", message(error)));
                screen::tell(&excerpt.render(Stream::Err.room(), Stream::Err.palette()));
            }
            Self::Signal(_) => {
                // Over the `^C` that the terminal has echoed.
                screen::tell(if Stream::Err.takes_codes() { "\r\x1b[K" } else { "" });
                say("cancelled");
            }
            Self::ClosedPipe | Self::Reported => {}
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::ClosedPipe => 0,
            Self::Job(_) | Self::At(..) | Self::Reported => 1,
            Self::Usage(_) => 2,
            Self::Signal(number) => 128 + *number as u8,
        }
    }
}

/// The cause, without the layers that DataFusion wraps it in.
pub fn message(error: &DataFusionError) -> String {
    match error.find_root() {
        DataFusionError::SQL(error, _) => match error.as_ref() {
            ParserError::ParserError(text) | ParserError::TokenizerError(text) => text.clone(),
            ParserError::RecursionLimitExceeded => "the SQL is nested too deeply".to_owned(),
        },
        DataFusionError::NotImplemented(what) => format!("not supported: {what}"),
        DataFusionError::ResourcesExhausted(what) => {
            format!("out of memory under --memory-limit: {what}")
        }
        other => other.message().into_owned(),
    }
}
