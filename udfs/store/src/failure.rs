//! Why a request failed.
//!
//! Servers echo signatures and libraries print URLs, so every message is written here in the
//! crate, and takes no more from a server than its status and error code.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::time::Duration;
use std::{fmt, iter};

use dj_sql_core::retry_after;
use http::{HeaderMap, StatusCode};

pub(crate) type Result<T> = std::result::Result<T, Failure>;

const GARBLED: &str = "the server's answer makes no sense. Check the address and the endpoint.";

/// Whether another try may go better.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outlook {
    Lasting,
    /// More likely a wrong setting than bad luck.
    Doubtful,
    Passing,
}

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub kind: ErrorKind,
    pub message: String,
    pub outlook: Outlook,
    pub refusal: Option<Refusal>,
}

/// An answer that is not a success.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub status: StatusCode,
    /// Such as `NoSuchBucket`, or empty.
    pub code: String,
    /// Where S3 says that the bucket is.
    pub region: Option<String>,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), outlook: Outlook::Lasting, refusal: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// Never `UnexpectedEof`, which a decoder would take for the end of a damaged file.
    pub fn passing(message: impl Into<String>) -> Self {
        Self { outlook: Outlook::Passing, ..Self::new(ErrorKind::Other, message) }
    }

    pub fn garbled() -> Self {
        Self { outlook: Outlook::Doubtful, ..Self::new(ErrorKind::Other, GARBLED) }
    }

    pub fn is_garbled(&self) -> bool {
        self.message == GARBLED
    }

    pub fn cut_short() -> Self {
        Self::passing("the server sent fewer bytes than it promised")
    }

    pub fn changed() -> Self {
        Self::new(ErrorKind::Other, "it changed while it was being read. Run the job again.")
    }

    pub fn too_large(most_bytes: u64) -> Self {
        Self::new(ErrorKind::FileTooLarge, format!("it is over the limit of {most_bytes} bytes"))
    }

    pub fn refused(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let element = |name: &str| body.split_once(&format!("<{name}>"))?.1.split('<').next();
        let named = header(headers, "x-error-code").or(header(headers, "x-ms-error-code"));
        let code = named.or(element("Code")).filter(|code| is_code(code)).unwrap_or_default();
        let region = header(headers, "x-amz-bucket-region").or(element("Region"));
        let refusal = Refusal {
            status,
            code: code.to_owned(),
            region: region.filter(|region| is_region(region)).map(str::to_owned),
            retry_after: retry_after(|name| header(headers, name)),
        };
        let (kind, outlook) = match status.as_u16() {
            401 | 403 => (ErrorKind::PermissionDenied, Outlook::Lasting),
            404 | 410 => (ErrorKind::NotFound, Outlook::Lasting),
            408 | 429 | 500 | 502.. => (ErrorKind::Other, Outlook::Passing),
            400 if code == "RequestTimeout" => (ErrorKind::Other, Outlook::Passing),
            _ => (ErrorKind::Other, Outlook::Lasting),
        };
        let message = match code {
            "" => format!("the server answered {status}"),
            _ => format!("the server answered {status} ({code})"),
        };
        Self { kind, message, outlook, refusal: Some(refusal) }
    }

    /// The server's status, or 0 if it did not refuse.
    pub fn status(&self) -> u16 {
        self.refusal.as_ref().map_or(0, |refusal| refusal.status.as_u16())
    }

    pub fn code(&self) -> &str {
        self.refusal.as_ref().map_or("", |refusal| &refusal.code)
    }

    /// Whether the object is missing, and not its bucket or data set.
    pub fn is_absence(&self) -> bool {
        let codes = ["", "NoSuchKey", "BlobNotFound", "EntryNotFound", "NotFound"];
        matches!(self.status(), 404 | 410) && codes.contains(&self.code())
    }

    pub fn saying(self, message: impl Into<String>) -> Self {
        Self { message: message.into(), ..self }
    }
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub(crate) fn unless_absent<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|failure| if failure.is_absence() { Ok(None) } else { Err(failure) })
}

/// An error, its cause, and so on.
pub(crate) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| error.source())
}

/// Keys and signatures are not words in camel case.
fn is_code(text: &str) -> bool {
    let mut words = text.split(|it: char| it.is_ascii_uppercase());
    text.len() <= 48
        && words.next() == Some("")
        && words.all(|word| !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase()))
}

pub(crate) fn is_region(text: &str) -> bool {
    (1..=40).contains(&text.len())
        && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl Error for Failure {}

/// Only the absence of an object is `NotFound`, since callers may carry on without one.
impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        let is_more = failure.status() == 404 && !failure.is_absence();
        Self::new(if is_more { ErrorKind::Other } else { failure.kind }, failure.message)
    }
}

impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Self {
        if let Some(failure) = causes(&error).find_map(|cause| cause.downcast_ref::<Self>()) {
            return failure.clone();
        }
        // What is left came with a status of success: Azure's folders, and S3's late refusals.
        let says = |code| error.to_string().contains(code);
        let status = match error {
            object_store::Error::InvalidPath { .. } => {
                let cause = "a key there has `//`, `.`, `..` or a control character";
                return Self::invalid(format!(
                    "{cause}. Rename it, or list only what is beside it."
                ));
            }
            object_store::Error::NotFound { .. } => StatusCode::NOT_FOUND,
            _ if says("AccessDenied") => StatusCode::FORBIDDEN,
            _ if says("InternalError") || says("SlowDown") => StatusCode::SERVICE_UNAVAILABLE,
            _ => return Self::garbled(),
        };
        Self::refused(status, &HeaderMap::new(), "")
    }
}

#[cfg(test)]
mod tests {
    use http::header::{DATE, RETRY_AFTER};

    use super::*;

    #[test]
    fn a_pause_is_asked_for_in_seconds_or_by_a_date() {
        for asked in ["7", "Fri, 01 Mar 2024 00:00:06 GMT"] {
            let mut headers = HeaderMap::new();
            headers.insert(DATE, "Thu, 29 Feb 2024 23:59:59 GMT".parse().unwrap());
            headers.insert(RETRY_AFTER, asked.parse().unwrap());
            let failure = Failure::refused(StatusCode::TOO_MANY_REQUESTS, &headers, "");
            assert_eq!(failure.refusal.unwrap().retry_after, Some(Duration::from_secs(7)));
        }
    }
}
