//! The two ways in which Data-Juicer reads HTML. They disagree on broken markup.

pub mod soup;
pub mod standard;

/// Whether `text` starts with the ASCII `prefix`, in any case.
fn starts_with(text: &str, prefix: &str) -> bool {
    let start = text.as_bytes().get(..prefix.len());
    start.is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}
