//! Addresses that are safe to show.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

use crate::address::{Scheme, Service, split_scheme};

const MARK: &str = "redacted-";
const DIGITS: usize = 12;

/// The address without its user and password, and with a short hash in place of its query.
///
/// Any other text comes back unchanged, and so does an address that is already redacted.
pub fn redact(location: &str) -> Cow<'_, str> {
    let Some((scheme, rest)) = split_scheme(location) else { return location.into() };
    let start = &location[..location.len() - rest.len()];
    let public = without_user(scheme, rest);
    match public.split_once('?') {
        Some((path, query)) if is_secret(scheme, query) => {
            let hash = xxh3_64(query.as_bytes()) >> (64 - 4 * DIGITS);
            format!("{start}{path}?{MARK}{hash:0DIGITS$x}").into()
        }
        _ if public.len() < rest.len() => format!("{start}{public}").into(),
        _ => location.into(),
    }
}

fn without_user(scheme: Scheme, mut rest: &str) -> &str {
    loop {
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let is_port = |text: &str| scheme == Scheme::Web && text.parse::<u16>().is_ok();
        let has_password = !authority.starts_with('[')
            && authority.split_once(':').is_some_and(|(_, after)| !is_port(after));
        // Azure writes `container@account`.
        let has_user = authority.contains('@') && scheme != Scheme::Cloud(Service::Azure);
        // The `@` may be past the authority: people paste secret keys with their slashes.
        match rest.split_once('@') {
            Some((_, after)) if has_password || has_user => rest = after,
            _ => return rest,
        }
    }
}

fn is_secret(scheme: Scheme, query: &str) -> bool {
    let is_hash = |text: &str| text.len() == DIGITS && u64::from_str_radix(text, 16).is_ok();
    match scheme {
        Scheme::Web => !query.is_empty() && !query.strip_prefix(MARK).is_some_and(is_hash),
        // Elsewhere `?` belongs to a glob, but this is a pasted SAS token.
        Scheme::Cloud(Service::Azure) => query.split('&').any(|pair| pair.starts_with("sig=")),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_a_second_pass_changes_nothing() {
        for (address, start) in [
            ("https://me:SECRET@host:8/a.csv", "https://host:8/a.csv"),
            ("https://SECRET@host/a@b", "https://host/a@b"),
            ("https://me:SECRET@SECRET@host", "https://host"),
            ("HTTP://host/a?X-Amz-Signature=SECRET#SECRET", "HTTP://host/a?redacted-"),
            ("http://[::1]:8?a=b@SECRET", "http://[::1]:8?redacted-"),
            ("s3://id:SECRET/SECRET@bucket/a?", "s3://bucket/a?"),
            ("az://c/a?sv=1&sig=SECRET", "az://c/a?redacted-"),
        ] {
            let shown = redact(address);
            assert!(shown.starts_with(start) && !shown.contains("SECRET"), "{shown}");
            assert_eq!(redact(&shown), shown);
        }
        assert_ne!(redact("https://host/a?id=1"), redact("https://host/a?id=2"));
    }

    #[test]
    fn other_text_is_unchanged() {
        let azure = "abfss://c@a.dfs.core.windows.net/k";
        let hub = "hf://datasets/o/n@v/a?";
        for text in ["a?b:c@d", "s3://b/a:b@c-?.csv", azure, hub, "http://h:80/@a", "http://"] {
            assert_eq!(redact(text), text);
        }
    }
}
