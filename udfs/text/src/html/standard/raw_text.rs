//! Finds the end of an element in which tags are text.

use super::tokens::ends_name;
use crate::html::starts_with;

/// Where the end tag of the element `name` starts, or else the length of `html`.
pub fn end(html: &str, name: &str) -> usize {
    let mut openers = memchr::memchr_iter(b'<', html.as_bytes());
    openers.find(|at| is_tag(&html[*at..], "</", name)).unwrap_or(html.len())
}

/// The same for a script. Between `<!--` and `-->`, a `<script>` hides the next `</script>`.
pub fn script_end(html: &str) -> usize {
    let (mut is_commented, mut is_hidden) = (false, false);
    for at in memchr::memchr2_iter(b'<', b'>', html.as_bytes()) {
        let (before, rest) = html.split_at(at);
        if is_tag(rest, "</", "script") {
            if !std::mem::take(&mut is_hidden) {
                return at;
            }
        } else if rest.starts_with('>') && before.ends_with("--") {
            (is_commented, is_hidden) = (false, false);
        } else {
            is_commented |= rest.starts_with("<!--");
            is_hidden |= is_commented && is_tag(rest, "<", "script");
        }
    }
    html.len()
}

fn is_tag(html: &str, opener: &str, name: &str) -> bool {
    html.strip_prefix(opener).is_some_and(|rest| {
        starts_with(rest, name) && rest.as_bytes().get(name.len()).copied().is_some_and(ends_name)
    })
}
