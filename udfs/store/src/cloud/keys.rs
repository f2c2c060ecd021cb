//! The S3 settings that a recipe gives, and the addresses that they are for.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::address::Site;
use crate::listing::fixed_start;
use crate::redaction::redact;

/// S3 settings under Data-Juicer's names.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct S3Keys {
    /// Used only together with the secret beside it.
    pub aws_access_key_id: Option<String>,
    /// Used only together with the key beside it.
    pub aws_secret_access_key: Option<String>,
    /// For temporary credentials.
    pub aws_session_token: Option<String>,
    /// Where the bucket is looked for first.
    pub aws_region: Option<String>,
    /// The URL of a server that is not Amazon's.
    pub endpoint_url: Option<String>,
}

impl S3Keys {
    /// An empty setting counts as none.
    pub(super) fn trimmed(&self) -> Self {
        let trim = |value: &Option<String>| {
            value.as_deref().map(str::trim).filter(|value| !value.is_empty()).map(str::to_owned)
        };
        Self {
            aws_access_key_id: trim(&self.aws_access_key_id),
            aws_secret_access_key: trim(&self.aws_secret_access_key),
            aws_session_token: trim(&self.aws_session_token),
            aws_region: trim(&self.aws_region),
            endpoint_url: trim(&self.endpoint_url),
        }
    }
}

impl fmt::Debug for S3Keys {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("S3Keys");
        fields.field("aws_region", &self.aws_region);
        fields.field("endpoint_url", &self.endpoint_url.as_deref().map(redact));
        fields.finish_non_exhaustive()
    }
}

#[derive(Default)]
pub(crate) struct Keyring(Vec<(Site, String, S3Keys)>);

impl Keyring {
    pub fn add(&mut self, site: Site, key: &str, keys: S3Keys) {
        // With a slash at the end of both, `data` covers `data/a` and not `database`.
        let start = match fixed_start(key) {
            Some(start) => start.to_owned(),
            None if key.is_empty() => String::new(),
            None => format!("{}/", key.trim_end_matches('/')),
        };
        self.0.retain(|(other, known, _)| (other, known) != (&site, &start));
        self.0.push((site, start, keys));
    }

    pub fn find(&self, site: &Site, key: &str) -> S3Keys {
        let key = format!("{key}/");
        let covering = self.0.iter().filter(|(it, start, _)| it == site && key.starts_with(start));
        let longest = covering.max_by_key(|(_, start, _)| start.len());
        longest.map(|(.., keys)| keys.clone()).unwrap_or_default()
    }
}
