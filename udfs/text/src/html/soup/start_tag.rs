//! A start tag, as `html.parser` reads it and Beautiful Soup writes it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::entities::{decode, python_numbered};
use crate::python::{is_space, lower};

/// A start tag.
pub struct StartTag<'a> {
    /// In lower case.
    pub name: Cow<'a, str>,
    /// Names and values, as they are spelled.
    attributes: Vec<(&'a str, &'a str)>,
    pub closes_itself: bool,
}

/// What starts like a start tag.
pub enum Scan<'a> {
    /// With its length.
    Tag(StartTag<'a>, usize),
    /// This many bytes of text.
    Text(usize),
    Incomplete,
}

/// The name that starts `html` in lower case, and its length there.
pub fn name(html: &str) -> (Cow<'_, str>, usize) {
    let ends = |byte: u8| byte.is_ascii_whitespace() || matches!(byte, b'/' | b'>' | 0);
    let name = &html[..html.bytes().position(ends).unwrap_or(html.len())];
    let is_lower = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    (if is_lower { name.into() } else { lower(name).into() }, name.len())
}

/// Reads the tag that starts `html`. Also gives the number of bytes that it read in vain.
pub fn scan(html: &str) -> (Scan<'_>, usize) {
    let (name, length) = name(&html[1..]);
    let (mut attributes, mut wasted) = (Vec::new(), 0);
    let mut rest = skip_gap(&html[1 + length..]);
    while let Some(first) = rest.chars().next().filter(|first| !matches!(first, '/' | '>'))
        && html[..html.len() - rest.len()].ends_with(|c| is_space(c) || "'\"/".contains(c))
    {
        let is_in_name = |c| !is_space(c) && !matches!(c, '/' | '=' | '>');
        let after_name = rest[first.len_utf8()..].trim_start_matches(is_in_name);
        let (value, after) = value(after_name, &mut wasted).unwrap_or(("", after_name));
        attributes.push((&rest[..rest.len() - after_name.len()], value));
        rest = skip_gap(after);
    }
    let length = html.len() - rest.len();
    let tag = |closes_itself| StartTag { name, attributes, closes_itself };
    match rest.as_bytes() {
        [b'>', ..] => (Scan::Tag(tag(false), length + 1), wasted),
        [b'/', b'>', ..] => (Scan::Tag(tag(true), length + 2), wasted),
        [] | [b'=', ..] => (Scan::Incomplete, wasted + length),
        _ => (Scan::Text(length), wasted),
    }
}

fn skip_gap(html: &str) -> &str {
    let rest = html.trim_start_matches(|c| is_space(c) || c == '/');
    let gap = &html[..html.len() - rest.len()];
    if rest.starts_with('>') && gap.ends_with('/') { &html[gap.len() - 1..] } else { rest }
}

/// The value that follows an attribute's name, and what follows that.
fn value<'a>(html: &'a str, wasted: &mut usize) -> Option<(&'a str, &'a str)> {
    let bare =
        |html: &'a str| html.split_at(html.find(|c| is_space(c) || c == '>').unwrap_or(html.len()));
    let signs = html.trim_start_matches(is_space).strip_prefix('=')?;
    let spaces = signs.trim_start_matches('=');
    let start = spaces.trim_start_matches(is_space);
    let Some(quote) = start.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        return Some(bare(start));
    };
    start[1..].split_once(quote).or_else(|| {
        *wasted += start.len();
        // Python's pattern backtracks to a bare value that starts at a space or at a second `=`.
        if start.len() < spaces.len() {
            return Some(("", start));
        }
        (spaces.len() < signs.len()).then(|| bare(&signs[signs.len() - spaces.len() - 1..]))
    })
}

/// Appends `text` with `&`, `<` and `>` as references.
pub fn escape(text: &str, html: &mut String) {
    let mut done = 0;
    for at in memchr::memchr3_iter(b'&', b'<', b'>', text.as_bytes()) {
        let reference = match text.as_bytes()[at] {
            b'&' => "&amp;",
            b'<' => "&lt;",
            _ => "&gt;",
        };
        html.extend([&text[done..at], reference]);
        done = at + 1;
    }
    html.push_str(&text[done..]);
}

impl StartTag<'_> {
    /// Appends the tag but for its `>`. Attributes are sorted, and of repeated ones the last stays.
    pub fn write(&self, html: &mut String) {
        let mut attributes = BTreeMap::new();
        for (name, spelling) in &self.attributes {
            let (name, mut value) = (lower(name), String::new());
            decode(spelling, python_numbered, &mut value);
            if is_list(&self.name, &name) {
                let items: Vec<_> = value.split(is_space).filter(|it| !it.is_empty()).collect();
                value = items.join(" ");
            }
            attributes.insert(name, value);
        }
        if self.name == "meta" {
            declare_utf8(&mut attributes);
        }
        html.extend(["<", &self.name]);
        for (name, value) in attributes {
            let mut escaped = String::new();
            escape(&value, &mut escaped);
            if value.contains('"') && !value.contains('\'') {
                html.extend([" ", &name, "='", &escaped, "'"]);
            } else {
                html.extend([" ", &name, "=\"", &escaped.replace('"', "&quot;"), "\""]);
            }
        }
    }
}

fn is_list(element: &str, attribute: &str) -> bool {
    matches!(
        (element, attribute),
        (_, "class" | "accesskey" | "dropzone")
            | ("a" | "link", "rel" | "rev")
            | ("td" | "th", "headers")
            | ("form", "accept-charset")
            | ("object", "archive")
            | ("area", "rel")
            | ("icon", "sizes")
            | ("iframe", "sandbox")
            | ("output", "for")
    )
}

fn declare_utf8(attributes: &mut BTreeMap<String, String>) {
    static CHARSET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)((?:^|;)\s*charset=)[^;]*").expect("the pattern is valid")
    });
    if let Some(charset) = attributes.get_mut("charset") {
        "utf-8".clone_into(charset);
    } else if attributes.get("http-equiv").is_some_and(|it| it.eq_ignore_ascii_case("content-type"))
        && let Some(content) = attributes.get_mut("content")
    {
        *content = CHARSET.replace_all(content, "${1}utf-8").into_owned();
    }
}
