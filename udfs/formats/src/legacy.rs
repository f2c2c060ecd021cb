//! Judges a file that is not all valid UTF-8.

use std::io::{self, Read};

use crate::Content;
use crate::input::is_utf8;

const STEP_BYTES: u64 = 256 << 10;
pub const WESTERN_NOTICE: &str = "it is not UTF-8, so it was read as Windows-1252";
pub const FOREIGN_REASON: &str = "it is in neither UTF-8 nor Windows-1252, but perhaps in GBK, \
    Shift-JIS or Windows-1251. Save it as UTF-8, for example with `iconv -f GBK -t UTF-8`.";

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Utf8,
    /// UTF-8 with some bad bytes.
    Damaged,
    Western,
    Foreign,
}

/// Counts the runs of bytes outside ASCII. A Western language has one or two between ASCII
/// letters, where other scripts have whole words of them.
#[derive(Default)]
struct Runs {
    valid: u64,
    western: u64,
    foreign: u64,
    bad_bytes: u64,
}

pub fn judge(mut content: Content) -> io::Result<Verdict> {
    let (mut runs, mut bytes) = (Runs::default(), Vec::new());
    while (&mut content).take(STEP_BYTES).read_to_end(&mut bytes)? as u64 == STEP_BYTES {
        // The last character may be unfinished.
        let last = (bytes.len() - 4..bytes.len()).rfind(|at| bytes[*at] & 0xc0 != 0x80);
        let end = last.unwrap_or(bytes.len());
        runs.add(&bytes[..end]);
        bytes.drain(..end);
    }
    runs.add(&bytes);
    Ok(runs.verdict())
}

impl Runs {
    fn add(&mut self, bytes: &[u8]) {
        if bytes.is_ascii() {
            return;
        }
        if is_utf8(bytes) {
            let pairs = bytes.iter().zip(&bytes[1..]);
            let starts: u32 = pairs.map(|(before, byte)| u32::from((!before & byte) >> 7)).sum();
            self.valid += u64::from(starts) + u64::from(!bytes[0].is_ascii());
            return;
        }
        for run in bytes.split(u8::is_ascii).filter(|run| !run.is_empty()) {
            if is_utf8(run) {
                self.valid += 1;
                continue;
            }
            self.bad_bytes += run.len() as u64;
            *if is_foreign(run) { &mut self.foreign } else { &mut self.western } += 1;
        }
    }

    fn verdict(&self) -> Verdict {
        let bad = self.western + self.foreign;
        if bad == 0 {
            Verdict::Utf8
        } else if self.valid >= bad || (self.foreign == 1 && self.bad_bytes < 4) {
            Verdict::Damaged
        } else if self.foreign * 4 >= bad {
            Verdict::Foreign
        } else if self.valid * 20 >= bad {
            // Windows-1252 is seldom valid UTF-8 by chance, and would garble what is.
            Verdict::Damaged
        } else {
            Verdict::Western
        }
    }
}

fn is_foreign(run: &[u8]) -> bool {
    // Windows-1252 has no character for five of these, and 0x83 leads Shift-JIS's katakana.
    let unused = |byte: &u8| matches!(byte, 0x81 | 0x83 | 0x8d | 0x8f | 0x90 | 0x9d);
    let is_word = run.len() >= 4 && run.iter().any(|byte| *byte != run[0]);
    is_word || run.iter().any(unused)
}
