//! A file that is one document.

use std::io::{self, Read};

use crate::encoding::{Encoding, is_control};
use crate::input::{BYTE_ORDER_MARK, Head, Input};
use crate::legacy::{self, Verdict};
use crate::output::{NOT_UTF8, Output, Records, write_string};
use crate::{Layout, Open, Shape};

/// The suffixes that Data-Juicer reads as plain text, in lower case and without the dot.
#[rustfmt::skip]
pub const TEXT_SUFFIXES: &[&str] = &[
    "asm", "bash", "bat", "c", "c++", "cc", "cmake", "cmd", "command", "cpp", "cs", "css",
    "dockerfile", "f", "f03", "f08", "f77", "f90", "f95", "for", "fpp", "go", "h", "h++", "hh",
    "hpp", "hs", "html", "java", "jl", "js", "lua", "m", "markdown", "md", "perl", "php", "php3",
    "php4", "php5", "phps", "phpt", "pl", "pm", "pod", "ps1", "psd1", "psm1", "py", "rb", "rs",
    "rst", "scala", "sh", "smali", "sql", "tex", "ts", "tsx", "txt", "vb", "xml", "zsh",
];

pub fn survey(head: &Head, open: Open) -> io::Result<Layout> {
    let mut layout = Layout {
        encoding: head.encoding,
        shape: Shape::Document,
        notices: vec![],
        most_bytes: head.most_bytes,
    };
    if is_binary(&head.text) {
        layout.shape = Shape::Unreadable("it is a binary file, not text");
    } else if head.encoding == Encoding::Utf8 && !head.bytes.starts_with(BYTE_ORDER_MARK) {
        // A longer one is refused in any case.
        match legacy::judge(Box::new(head.reopen(open)?.take(head.most_bytes as u64)))? {
            Verdict::Utf8 => {}
            Verdict::Damaged => layout.shape = Shape::Unreadable(NOT_UTF8),
            Verdict::Foreign => layout.shape = Shape::Unreadable(legacy::FOREIGN_REASON),
            Verdict::Western => {
                layout.encoding = Encoding::Windows1252;
                layout.notices.push(legacy::WESTERN_NOTICE.into());
            }
        }
    }
    Ok(layout)
}

/// Scraped text has a stray control character now and then, and random bytes have one in ten.
pub fn is_binary(text: &[u8]) -> bool {
    let sample = &text[..text.len().min(8192)];
    let controls = sample.iter().filter(|byte| is_control(**byte)).count();
    controls > 1 && controls * 50 > sample.len()
}

/// Holds the reason, if the document cannot be read.
pub struct Document(pub Option<&'static str>);

impl Records for Document {
    fn step(&mut self, input: &mut Input, output: &mut Output) -> io::Result<bool> {
        if let Some(reason) = self.0 {
            output.reject(1, reason);
            return Ok(false);
        }
        while !input.ended {
            input.extend()?;
        }
        output.record(1, |bytes| {
            bytes.extend_from_slice(b"{\"text\":");
            match input.rest() {
                text if text.contains(&b'\r') => write_string(&with_line_feeds(text), false, bytes),
                text => write_string(text, false, bytes),
            }
            bytes.push(b'}');
        });
        Ok(false)
    }
}

/// Data-Juicer opens the file in Python's text mode, which turns CRLF and CR into LF.
fn with_line_feeds(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some(at) = memchr::memchr(b'\r', text) {
        bytes.extend_from_slice(&text[..at]);
        text = &text[at + 1..];
        if !text.starts_with(b"\n") {
            bytes.push(b'\n');
        }
    }
    bytes.extend_from_slice(text);
    bytes
}
