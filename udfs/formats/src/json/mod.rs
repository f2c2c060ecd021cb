//! JSON in any arrangement.

mod survey;
mod value;

use std::io;

pub use survey::survey;
use value::{Compactor, Stop};

use crate::input::{BYTE_ORDER_MARK, Input, find_line_end};
use crate::invalid;
use crate::output::{Output, Records};

const NO_OBJECT: &str = "it is not a JSON object";

/// One record a line, so that a bad line costs only itself.
pub struct Lines;

impl Records for Lines {
    fn step(&mut self, input: &mut Input, output: &mut Output) -> io::Result<bool> {
        let rest = input.rest();
        let end = match find_line_end(rest) {
            Some(end) => end + 1,
            None if input.ended => rest.len(),
            None => return input.extend().map(|()| true),
        };
        let line = &rest[..end];
        match line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii() {
            [] => {}
            line @ [b'{', ..] => output.record(input.line(), |bytes| bytes.extend_from_slice(line)),
            _ => output.reject(input.line(), NO_OBJECT),
        }
        input.advance(end);
        Ok(end > 0)
    }
}

/// Objects, and arrays of them. A missing or extra comma between records loses nothing.
#[derive(Default)]
pub struct Values {
    compactor: Compactor,
    /// The line on which the array that is being read starts.
    array: Option<u64>,
}

impl Records for Values {
    fn step(&mut self, input: &mut Input, output: &mut Output) -> io::Result<bool> {
        let is_gap = |byte: &&u8| byte.is_ascii_whitespace() || **byte == b',';
        input.advance(input.rest().iter().take_while(is_gap).count());
        if input.rest().len() < BYTE_ORDER_MARK.len() && !input.ended {
            return input.extend().map(|()| true);
        }
        match (input.rest(), self.array) {
            ([], None) => return Ok(false),
            ([], Some(line)) => return Err(cut_short("array", line, input)),
            ([b'[', ..], None) | ([b']', ..], Some(_)) => {
                self.array = self.array.xor(Some(input.line()));
                input.advance(1);
            }
            (rest, None) if is_remark(rest) => return Lines.step(input, output),
            ([b'{', ..], _) | (_, Some(_)) => self.record(input, output)?,
            (rest, None) if rest.starts_with(BYTE_ORDER_MARK) => {
                input.advance(BYTE_ORDER_MARK.len());
            }
            _ => return Err(lost(input.line(), "something is outside any object or array")),
        }
        Ok(true)
    }
}

impl Values {
    fn record(&mut self, input: &mut Input, output: &mut Output) -> io::Result<()> {
        let length = match self.compactor.read(input.rest()) {
            Ok(length) => length,
            Err(Stop::Unfinished) if !input.ended => return input.extend(),
            Err(Stop::Unfinished) => return Err(cut_short("record", input.line(), input)),
            Err(Stop::Lost(at, problem)) => return Err(lost(input.line_at(at), problem)),
        };
        match &self.compactor.bytes[..] {
            object @ [b'{', ..] => {
                output.record(input.line(), |bytes| bytes.extend_from_slice(object));
            }
            _ => output.reject(input.line(), NO_OBJECT),
        }
        input.advance(length);
        Ok(())
    }
}

/// Whether a comment or a Markdown fence starts here. Its line is a bad record.
fn is_remark(text: &[u8]) -> bool {
    matches!(text, [b'#', ..] | [b'/', b'/', ..] | [b'`', b'`', b'`', ..])
}

fn cut_short(what: &str, start: u64, input: &Input) -> io::Error {
    invalid(format!(
        "it ends on line {}, inside the JSON {what} that starts on line {start}, so it is cut \
         short. Get a whole copy.",
        input.line_at(input.rest().len())
    ))
}

fn lost(line: u64, problem: &str) -> io::Error {
    invalid(format!(
        "invalid JSON on line {line}: {problem}, so the records from there on cannot be told \
         apart. Correct that line, or get an undamaged copy."
    ))
}
