//! Finds the host and the registered domain of a URL, as tldextract does.

use psl::Type;

use crate::python;

const DOTS: [char; 4] = ['.', '。', '．', '｡'];

/// The host, in the case that `url` has it. The scheme can be missing.
pub fn host(url: &str) -> String {
    let is_scheme = |name: &str| {
        !name.is_empty()
            && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"+-.".contains(&it))
    };
    let rest = match url.split_once("//") {
        Some(("", rest)) => rest,
        Some((before, rest)) if before.strip_suffix(':').is_some_and(is_scheme) => rest,
        _ => url,
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let server = authority.rsplit('@').next().unwrap_or_default();
    match server.find(']') {
        Some(end) if server.starts_with('[') => server[..=end].to_owned(),
        _ => {
            let name = python::strip(server.split(':').next().unwrap_or_default());
            name.trim_end_matches(DOTS).replace(DOTS, ".")
        }
    }
}

/// The public suffix of `host` with the label before it. An IP address has none.
///
/// Only the suffixes of registries count, so `a.blogspot.com` is registered as `blogspot.com`.
pub fn registered_domain(host: &str) -> Option<&str> {
    let lower = python::lower(host);
    let mut suffix = psl::suffix(lower.as_bytes())?;
    while suffix.typ()? == Type::Private {
        let dot = memchr::memchr(b'.', suffix.as_bytes())?;
        suffix = psl::suffix(&suffix.as_bytes()[dot + 1..])?;
    }
    let inner_dots = memchr::memchr_iter(b'.', suffix.as_bytes()).count();
    let mut dots = memchr::memrchr_iter(b'.', host.as_bytes()).skip(inner_dots);
    let (end, start) = (dots.next()?, dots.next().map_or(0, |dot| dot + 1));
    (start < end).then(|| &host[start..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_tldextract_does() {
        for (url, name, domain) in [
            ("https://u:p@www.example.co.uk:8/a@b", "www.example.co.uk", Some("example.co.uk")),
            ("example.com/?to=http://example.org", "example.com", Some("example.com")),
            ("//A.Example。COM.#top", "A.Example.COM", Some("Example.COM")),
            ("http://a.b.blogspot.com", "a.b.blogspot.com", Some("blogspot.com")),
            ("http://a.b.c.ck", "a.b.c.ck", Some("b.c.ck")),
            ("http://a.b.xn--p1ai", "a.b.xn--p1ai", Some("b.xn--p1ai")),
            ("http://co.uk", "co.uk", None),
            ("http://a..com", "a..com", None),
            ("http://a.unlisted", "a.unlisted", None),
            ("http://192.0.2.1/", "192.0.2.1", None),
            ("http://[2001:db8::1]:8/", "[2001:db8::1]", None),
            ("/a", "", None),
        ] {
            assert_eq!((&*host(url), registered_domain(name)), (name, domain));
        }
    }
}
