//! What an address names.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::failure::{Failure, Result};
use crate::redaction::redact;

/// Stores allow 1,024 bytes or characters. Far more would not fit in a URL.
const LONGEST: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Service {
    S3,
    Google,
    Azure,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scheme {
    Cloud(Service),
    Web,
    Hub,
}

/// A bucket, or Azure's container.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub service: Service,
    pub name: String,
}

#[derive(Debug, PartialEq)]
pub(crate) struct DataSet {
    pub name: String,
    pub revision: String,
}

/// A key is the end of its address, letter for letter.
#[derive(Debug, PartialEq)]
pub(crate) enum Address<'a> {
    Cloud(Site, &'a str),
    Hub(DataSet, &'a str),
    Web(Url),
}

/// Whether it is an `s3://`, `gs://`, `az://`, `http://`, `https://` or `hf://` address.
pub fn is_remote(location: &str) -> bool {
    split_scheme(location).is_some()
}

/// The scheme, and what follows `://`.
pub(crate) fn split_scheme(location: &str) -> Option<(Scheme, &str)> {
    let (scheme, rest) = location.split_once("://").filter(|(scheme, _)| scheme.len() <= 5)?;
    let scheme = match &*scheme.to_ascii_lowercase() {
        "s3" | "s3a" => Scheme::Cloud(Service::S3),
        "gs" | "gcs" => Scheme::Cloud(Service::Google),
        "az" | "abfs" | "abfss" | "azure" => Scheme::Cloud(Service::Azure),
        "http" | "https" => Scheme::Web,
        "hf" => Scheme::Hub,
        _ => return None,
    };
    Some((scheme, rest))
}

impl<'a> Address<'a> {
    pub fn parse(location: &'a str) -> Result<Self> {
        let (scheme, rest) = split_scheme(location).ok_or_else(|| {
            Failure::invalid("it is not an s3://, gs://, az://, https:// or hf:// address")
        })?;
        match scheme {
            Scheme::Web => Url::parse(location)
                .map(Self::Web)
                .map_err(|error| Failure::invalid(format!("it is not a URL: {error}"))),
            _ if location.len() > LONGEST => Err(Failure::invalid("the address is too long")),
            _ if redact(location) != location => Err(Failure::invalid(
                "credentials cannot be part of this kind of address. Set them in the environment.",
            )),
            Scheme::Cloud(service) => Self::in_bucket(service, rest),
            Scheme::Hub => Self::on_hub(rest).ok_or_else(|| {
                Failure::invalid("the form is hf://datasets/OWNER/NAME[@REVISION]/PATH")
            }),
        }
    }

    fn in_bucket(service: Service, rest: &'a str) -> Result<Self> {
        let (name, key) = first_segment(rest);
        let is_valid = match name.split_once('@') {
            Some((container, host)) => {
                service == Service::Azure && is_name(container) && is_name(host)
            }
            None => is_name(name),
        };
        if !is_valid {
            let rule =
                "a bucket's name comes first, and has only letters, digits, `.`, `-` and `_`";
            return Err(Failure::invalid(rule));
        }
        Ok(Self::Cloud(Site { service, name: name.to_owned() }, plain(key)?))
    }

    fn on_hub(rest: &'a str) -> Option<Self> {
        let rest = rest.strip_prefix("datasets/")?;
        let (first, after) = first_segment(rest);
        // The oldest data sets have no owner.
        let has_owner = !first.contains('@') && !after.is_empty();
        let start = if has_owner { first.len() + 1 } else { 0 };
        let end = rest[start..].find(['@', '/']).map_or(rest.len(), |at| start + at);
        let (name, rest) = rest.split_at(end);
        let (revision, key) = match rest.strip_prefix('@') {
            Some(rest) => split_revision(rest),
            None => ("main", first_segment(rest).1),
        };
        let revision = match revision {
            "~parquet" => "refs/convert/parquet".to_owned(),
            _ => percent_decode_str(revision).decode_utf8().ok()?.into_owned(),
        };
        let is_valid = name.split('/').all(is_name) && !["", ".", ".."].contains(&&*revision);
        let set = DataSet { name: name.to_owned(), revision };
        is_valid.then_some(Self::Hub(set, plain(key).ok()?))
    }
}

fn first_segment(path: &str) -> (&str, &str) {
    path.split_once('/').unwrap_or((path, ""))
}

/// As in `huggingface_hub`, these two kinds of revision may be written with bare slashes.
fn split_revision(rest: &str) -> (&str, &str) {
    let start = ["refs/convert/", "refs/pr/"].into_iter().find(|start| rest.starts_with(start));
    let start = start.map_or(0, str::len);
    let (last, key) = first_segment(&rest[start..]);
    (&rest[..start + last.len()], key)
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric() || "_$".contains(first))
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "._-$".contains(it))
}

/// A URL with such a key would be normalised into that of another object.
fn plain(key: &str) -> Result<&str> {
    let is_odd = |part: &str| ["", ".", ".."].contains(&part) || part.contains(char::is_control);
    if key.split_terminator('/').any(is_odd) {
        return Err(Failure::invalid("a key cannot have `//`, `.`, `..` or a control character"));
    }
    Ok(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_schemes_are_remote() {
        for remote in ["s3://b", "S3A://b/k", "gcs://b", "abfss://c@a/k", "HTTPS://h", "hf://x"] {
            assert!(is_remote(remote), "{remote}");
        }
        for local in ["s3:/b", "data/s3://b", "file:///a", "ftp://h", "", "://"] {
            assert!(!is_remote(local), "{local}");
        }
    }

    #[test]
    fn a_data_set_has_a_name_a_revision_and_a_key() {
        for (rest, name, revision, key) in [
            ("o/n", "o/n", "main", ""),
            ("o/n/a@b/%20.csv", "o/n", "main", "a@b/%20.csv"),
            ("o/n@v1/a/", "o/n", "v1", "a/"),
            ("o/n@~parquet/**/*", "o/n", "refs/convert/parquet", "**/*"),
            ("o/n@refs%2Fpr%2F3/a", "o/n", "refs/pr/3", "a"),
            ("o/n@refs/pr/3/a", "o/n", "refs/pr/3", "a"),
            ("n@main/a/b", "n", "main", "a/b"),
            ("n", "n", "main", ""),
        ] {
            let set = DataSet { name: name.to_owned(), revision: revision.to_owned() };
            let location = format!("hf://datasets/{rest}");
            assert_eq!(Address::parse(&location).unwrap(), Address::Hub(set, key));
        }
    }

    #[test]
    fn malformed_addresses_are_refused() {
        let long = format!("s3://b/{}", "k".repeat(LONGEST));
        let cloud = ["s3://", "s3:///k", "s3://b*/k", "s3://b//k", "gs://b/../k", "s3://b/\n"];
        let hub = ["hf://o/n", "hf://datasets/", "hf://datasets/o/n@/a", "hf://datasets/../n"];
        let others = ["s3://id:secret@b/k", "az://c/k?sv=1&sig=x", "http://", "http://h:x", &long];
        for location in [&cloud[..], &hub, &others].concat() {
            assert!(Address::parse(location).is_err(), "{location}");
        }
    }
}
