//! The protocol with one Python process.
//!
//! The engine sends the worker's source as a line of JSON. The worker answers with a line that has
//! its protocol version, or says what it lacks. From then on each request gets one reply. Both are
//! a JSON header and an Arrow stream, each after its length.

use std::io::{self, BufRead, BufReader, Read, Write};

use dj_sql_core::Device;
use dj_sql_wire::RunError;
use serde_json::Value;

use crate::process::{Process, python};

const VERSION: &str = "1";
const GREETING: &str = "dj-sql python: ";
/// How much a Python may print as it starts, as from a `sitecustomize`.
const MAX_PREAMBLE: u64 = 1 << 16;
const ADVICE: &str = "It needs Python 3.10 or later with pyarrow (pip install pyarrow). \
                      DJ_SQL_PYTHON chooses the Python.";

macro_rules! sources {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../worker/", $name, ".py")))),*]
    };
}

/// Each imports only those before it.
const SOURCES: &[(&str, &str)] = &sources![
    "boot", "errors", "values", "columns", "function", "calls", "rows", "mappers", "installs",
    "bridge", "serve"
];

pub struct Worker {
    pub device: Device,
    process: Process,
}

impl Worker {
    pub fn start(
        device: Device,
        is_cancelled: impl Fn() -> bool + Send + 'static,
    ) -> Result<Self, RunError> {
        let unusable = |why| RunError::Fatal(format!("{} {why}\n{ADVICE}", python().display()));
        let mut process = Process::start(device, is_cancelled)
            .map_err(|error| unusable(format!("cannot start: {error}")))?;
        match greet(&mut process) {
            Err(error) => Err(unusable(process.post_mortem(&error))),
            Ok(answer) => match answer.strip_prefix("protocol ") {
                Some(VERSION) => Ok(Self { device, process }),
                Some(other) => Err(unusable(format!("speaks protocol {other}, not {VERSION}."))),
                None => Err(unusable(answer)),
            },
        }
    }

    pub fn is_alive(&self) -> bool {
        self.process.is_alive()
    }

    /// The stream of the reply. After [`RunError::Crashed`] the worker is of no more use.
    pub fn ask(&mut self, header: &Value, stream: &[u8]) -> Result<Vec<u8>, RunError> {
        let Process { input, output, .. } = &mut self.process;
        let mut exchange = || {
            write_part(input, header.to_string().as_bytes())?;
            write_part(input, stream)?;
            let error: Option<RunError> = serde_json::from_slice(&read_part(output)?)?;
            let stream = read_part(output)?;
            Ok(error.map_or(Ok(stream), Err))
        };
        exchange().unwrap_or_else(|error| {
            Err(RunError::Crashed(format!("Python {}", self.process.post_mortem(&error))))
        })
    }
}

/// What follows the greeting. The worker then waits, so no more is read than that line.
fn greet(process: &mut Process) -> io::Result<String> {
    let sources = format!("{}\n", Value::from_iter(SOURCES.iter().copied()));
    process.input.write_all(sources.as_bytes())?;
    let mut preamble = BufReader::new(&mut process.output).take(MAX_PREAMBLE);
    for line in (&mut preamble).split(b'\n') {
        if let Some((_, answer)) = String::from_utf8_lossy(&line?).split_once(GREETING) {
            return Ok(answer.to_owned());
        }
    }
    Err(match preamble.limit() {
        0 => io::Error::other("it gives no version"),
        _ => io::ErrorKind::UnexpectedEof.into(),
    })
}

fn write_part(pipe: &mut impl Write, part: &[u8]) -> io::Result<()> {
    pipe.write_all(&(part.len() as u64).to_le_bytes())?;
    pipe.write_all(part)
}

fn read_part(pipe: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut length, mut part) = ([0; 8], Vec::new());
    pipe.read_exact(&mut length)?;
    // It grows with what arrives, so a damaged length takes no memory.
    let length = u64::from_le_bytes(length);
    match pipe.take(length).read_to_end(&mut part)? as u64 == length {
        true => Ok(part),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}
