//! Keeps keys and passwords out of messages.

use std::cmp::Reverse;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use url::Url;

/// Anything shorter is a placeholder, and hiding it would garble every message.
const SHORTEST: usize = 4;
/// A shorter one may well be a word of an honest reply.
const SHORTEST_IN_REPLY: usize = 8;
/// The most characters of a server's message that an error repeats.
const QUOTED_CHARS: usize = 500;

/// What a server has been told, and may echo. The longest come first, as they may hold the others.
#[derive(Clone)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn new(key: Option<&str>, urls: &[Url]) -> Self {
        let mut all = Vec::from_iter(key.map(str::to_owned));
        let plain = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        for url in urls {
            let (user, password) = (url.username(), url.password().unwrap_or_default());
            let query = url.query().unwrap_or_default();
            let values = query.split('&').filter_map(|pair| Some(pair.split_once('=')?.1));
            for part in values.chain([user, password, query]) {
                all.extend([part.to_owned(), plain(part)]);
            }
            all.extend(basic_credentials(url));
        }
        all.retain(|secret| secret.len() >= SHORTEST);
        all.sort_by_key(|secret| Reverse(secret.len()));
        Self(all)
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    /// The start of a server's message, on one line.
    pub fn quote(&self, text: &str) -> String {
        let text = self.hide(text.trim());
        text.chars().take(QUOTED_CHARS).map(|it| if it.is_control() { ' ' } else { it }).collect()
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| secret.len() >= SHORTEST_IN_REPLY && text.contains(secret))
    }
}

/// A URL's user and password, as an `Authorization` header has them.
pub(crate) fn basic_credentials(url: &Url) -> Option<String> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    (pair != ":").then(|| STANDARD.encode(Vec::from_iter(percent_decode_str(&pair))))
}

/// Without its user, password and query.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}
