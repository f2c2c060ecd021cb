//! Reads the parameters from a pickled Punkt tokenizer. It builds no object and calls nothing.
//!
//! The strings and integers of a pickle go into one list, as text. A container, or a call with its
//! arguments, is the part of that list which it covers. So a set is its members and a dictionary its
//! keys and values in turn, and nothing nests.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;

use super::parameters::{Parameters, TABLES};

/// A pickle can repeat a string in two bytes, so long ones would make reading it quadratic.
const LONGEST_WORD: usize = 4096;

/// An object on the stack.
#[derive(Clone, Copy)]
struct Object {
    /// Where in the list it starts.
    start: usize,
    is_atom: bool,
}

#[derive(Default)]
struct Reader<'a> {
    input: &'a [u8],
    atoms: Vec<Rc<str>>,
    stack: Vec<Object>,
    marks: Vec<usize>,
    /// Only atoms are remembered: no table is referred to twice.
    memo: HashMap<u64, Option<Rc<str>>>,
    tables: [Option<Range<usize>>; TABLES.len()],
}

/// The parameters in a pickle of any protocol up to 5.
pub fn read(input: &[u8]) -> Result<Parameters, String> {
    let mut reader = Reader { input, ..Reader::default() };
    while !reader.input.starts_with(b".") {
        let at = input.len() - reader.input.len();
        reader.step().ok_or_else(|| format!("it is no pickle of Punkt's, from byte {at} on"))?;
    }
    let mut parameters = Parameters::default();
    for ((table, name, _), range) in TABLES.into_iter().zip(reader.tables) {
        let range = range.ok_or_else(|| format!("the pickle has no `{name}`"))?;
        let fields: Vec<&str> = reader.atoms[range].iter().map(|atom| &**atom).collect();
        parameters
            .extend(table, fields.chunks(table.width()))
            .map_err(|row| format!("item {row} of the pickle's `{name}` is of the wrong kind"))?;
    }
    Ok(parameters)
}

impl<'a> Reader<'a> {
    /// The opcodes have the names that Python's `pickletools` gives them.
    fn step(&mut self) -> Option<()> {
        let opcode = self.bytes(1)?[0];
        match opcode {
            // PROTO, FRAME, MARK
            0x80 | 0x95 => _ = self.bytes(if opcode == 0x80 { 1 } else { 8 })?,
            b'(' => self.marks.push(self.stack.len()),
            // INT, BININT1, BININT2, BININT
            b'I' | b'K' | b'M' | b'J' => {
                let number = self.operand(opcode)?;
                self.push_atom(number.to_string().into())?;
            }
            // SHORT_BINSTRING, SHORT_BINUNICODE, BINSTRING, BINUNICODE
            b'U' | 0x8c | b'T' | b'X' => {
                let length = self.operand(opcode)?.try_into().ok()?;
                let text = str::from_utf8(self.bytes(length)?).ok()?;
                self.push_atom(text.into())?;
            }
            // STRING, which only the names of attributes are; UNICODE
            b'S' | b'V' => {
                let line = unescape(self.line()?)?;
                self.push_atom(
                    if opcode == b'S' { line.trim_matches('\'') } else { &line }.into(),
                )?;
            }
            // PUT, BINPUT, LONG_BINPUT, MEMOIZE
            b'p' | b'q' | b'r' | 0x94 => {
                let key =
                    self.operand(opcode).or((opcode == 0x94).then_some(self.memo.len() as u64))?;
                let top = self.stack.last()?;
                self.memo.insert(key, top.is_atom.then(|| self.atoms[top.start].clone()));
            }
            // GET, BINGET, LONG_BINGET
            b'g' | b'h' | b'j' => {
                let key = self.operand(opcode)?;
                match self.memo.get(&key)?.clone() {
                    Some(atom) => self.push_atom(atom)?,
                    None => self.join(0)?,
                }
            }
            // GLOBAL, STACK_GLOBAL
            b'c' => self.line().and(self.line()).and_then(|_| self.join(0))?,
            0x93 => {
                self.join(2)?;
                let start = self.stack.last()?.start;
                // A table that is already known must stay in the list.
                self.tables.iter().flatten().all(|table| table.end <= start).then_some(())?;
                self.atoms.truncate(start);
            }
            // NONE, NEWTRUE, NEWFALSE, EMPTY_TUPLE, EMPTY_LIST, EMPTY_DICT, EMPTY_SET
            b'N' | 0x88 | 0x89 | b')' | b']' | b'}' | 0x8f => self.join(0)?,
            // TUPLE1, TUPLE2, TUPLE3
            0x85..=0x87 => self.join(usize::from(opcode - 0x84))?,
            // APPEND, BUILD, REDUCE, NEWOBJ
            b'a' | b'b' | b'R' | 0x81 => self.join(2)?,
            // TUPLE, LIST, DICT; APPENDS, ADDITEMS
            b't' | b'l' | b'd' => self.marked().and_then(|count| self.join(count))?,
            b'e' | 0x90 => self.marked().and_then(|count| self.join(count + 1))?,
            // SETITEM, SETITEMS
            b's' => self.set_items(2)?,
            b'u' => self.marked().and_then(|count| self.set_items(count))?,
            _ => return None,
        }
        Some(())
    }

    fn push_atom(&mut self, atom: Rc<str>) -> Option<()> {
        self.stack.push(Object { start: self.atoms.len(), is_atom: true });
        (atom.len() <= LONGEST_WORD).then(|| self.atoms.push(atom))
    }

    /// Makes one object of the last `count`.
    fn join(&mut self, count: usize) -> Option<()> {
        let first = self.stack.len().checked_sub(count)?;
        let start = self.stack.get(first).map_or(self.atoms.len(), |object| object.start);
        self.stack.truncate(first);
        self.stack.push(Object { start, is_atom: false });
        Some(())
    }

    /// The number of objects since the last mark.
    fn marked(&mut self) -> Option<usize> {
        self.stack.len().checked_sub(self.marks.pop()?)
    }

    fn set_items(&mut self, count: usize) -> Option<()> {
        let items = &self.stack[self.stack.len().checked_sub(count)?..];
        let ends = items.iter().step_by(2).skip(1).map(|key| key.start).chain([self.atoms.len()]);
        for ([key, value], end) in items.as_chunks().0.iter().zip(ends) {
            if key.is_atom
                && !value.is_atom
                && let Some(index) = TABLES.iter().position(|it| it.1 == &*self.atoms[key.start])
            {
                self.tables[index] = Some(value.start..end);
            }
        }
        self.join(count + 1)
    }

    /// The number that follows `opcode`.
    fn operand(&mut self, opcode: u8) -> Option<u64> {
        let width = match opcode {
            b'I' | b'p' | b'g' => return str::from_utf8(self.line()?).ok()?.parse().ok(),
            b'K' | b'U' | 0x8c | b'q' | b'h' => 1,
            b'M' => 2,
            b'J' | b'T' | b'X' | b'r' | b'j' => 4,
            _ => return None,
        };
        let mut number = [0; 8];
        number[..width].copy_from_slice(self.bytes(width)?);
        Some(u64::from_le_bytes(number))
    }

    fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.input.split_off(..length)
    }

    fn line(&mut self) -> Option<&'a [u8]> {
        self.bytes(memchr::memchr(b'\n', self.input)? + 1)?.strip_suffix(b"\n")
    }
}

/// Decodes Python's `raw-unicode-escape`: Latin-1, with `\u` and `\U`.
fn unescape(mut line: &[u8]) -> Option<String> {
    let mut text = String::new();
    while let Some(byte) = line.split_off_first() {
        let digits = match (byte, line.first()) {
            (b'\\', Some(b'u')) => line.split_off(..5)?,
            (b'\\', Some(b'U')) => line.split_off(..9)?,
            _ => {
                text.push(char::from(*byte));
                continue;
            }
        };
        let code = u32::from_str_radix(str::from_utf8(&digits[1..]).ok()?, 16).ok()?;
        text.push(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
    }
    Some(text)
}
