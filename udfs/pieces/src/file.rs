//! The fields of a `.model` file that decide how a text is split. It is a protocol buffer.

use crate::Error;

/// SentencePiece's own limit.
const MAX_PIECE: usize = 8000;

const UNREADABLE: Error = Error::Damaged("it is cut short, or has another format");

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Algorithm {
    Unigram,
    Bpe,
    Word,
    Char,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Normal,
    UserDefined,
    /// Taken out of the vocabulary after training.
    Unused,
    /// The unknown piece, control pieces and bytes, which no text matches.
    Reserved,
}

pub struct Entry<'a> {
    pub text: &'a str,
    pub score: f32,
    pub kind: Kind,
}

/// What is done with spaces.
#[derive(Clone, Copy)]
pub struct Spacing {
    pub adds_one: bool,
    pub adds_at_end: bool,
    pub removes_extra: bool,
    pub escapes: bool,
}

pub struct File<'a> {
    /// None is [`Kind::Reserved`], and none is empty.
    pub entries: Vec<Entry<'a>>,
    pub algorithm: Algorithm,
    pub has_byte_fallback: bool,
    pub charsmap: &'a [u8],
    pub spacing: Spacing,
}

impl<'a> File<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let spacing =
            Spacing { adds_one: true, adds_at_end: false, removes_extra: true, escapes: true };
        let mut file = Self {
            entries: Vec::new(),
            algorithm: Algorithm::Unigram,
            has_byte_fallback: false,
            charsmap: &[],
            spacing,
        };
        let mut has_normalizer = false;
        for_fields(bytes, |field| {
            match field {
                (1, Value::Bytes(piece)) => file.entries.push(entry(piece)?),
                (2, Value::Bytes(trainer)) => file.read_trainer(trainer)?,
                (3, Value::Bytes(normalizer)) => {
                    has_normalizer = true;
                    file.read_normalizer(normalizer)?;
                }
                _ => {}
            }
            Ok(())
        })?;
        file.entries.retain(|entry| entry.kind != Kind::Reserved);
        // The normaliser comes last, so a file that ends between two fields lacks it.
        if file.entries.is_empty() || !has_normalizer { Err(UNREADABLE) } else { Ok(file) }
    }

    fn read_trainer(&mut self, message: &'a [u8]) -> Result<(), Error> {
        for_fields(message, |field| {
            match field {
                (3, Value::Integer(1)) => self.algorithm = Algorithm::Unigram,
                (3, Value::Integer(2)) => self.algorithm = Algorithm::Bpe,
                (3, Value::Integer(3)) => self.algorithm = Algorithm::Word,
                (3, Value::Integer(4)) => self.algorithm = Algorithm::Char,
                (3, _) => return Err(Error::Damaged("its algorithm is unknown")),
                (24, Value::Integer(flag)) => self.spacing.adds_at_end = flag != 0,
                (35, Value::Integer(flag)) => self.has_byte_fallback = flag != 0,
                _ => {}
            }
            Ok(())
        })
    }

    fn read_normalizer(&mut self, message: &'a [u8]) -> Result<(), Error> {
        for_fields(message, |field| {
            match field {
                (2, Value::Bytes(charsmap)) => self.charsmap = charsmap,
                (3, Value::Integer(flag)) => self.spacing.adds_one = flag != 0,
                (4, Value::Integer(flag)) => self.spacing.removes_extra = flag != 0,
                (5, Value::Integer(flag)) => self.spacing.escapes = flag != 0,
                _ => {}
            }
            Ok(())
        })
    }
}

fn entry(message: &[u8]) -> Result<Entry<'_>, Error> {
    let mut entry = Entry { text: "", score: 0.0, kind: Kind::Normal };
    for_fields(message, |field| {
        match field {
            (1, Value::Bytes(text)) => {
                let text = str::from_utf8(text);
                entry.text = text.map_err(|_| Error::Damaged("a piece is not UTF-8"))?;
            }
            (2, Value::Float(score)) => entry.score = score,
            (3, Value::Integer(2 | 3 | 6)) => entry.kind = Kind::Reserved,
            (3, Value::Integer(4)) => entry.kind = Kind::UserDefined,
            (3, Value::Integer(5)) => entry.kind = Kind::Unused,
            _ => {}
        }
        Ok(())
    })?;
    match entry.text.len() {
        0 | MAX_PIECE.. => Err(Error::Damaged("a piece is empty or far too long")),
        _ if !entry.score.is_finite() => Err(Error::Damaged("a score is not a number")),
        _ => Ok(entry),
    }
}

enum Value<'a> {
    Integer(u64),
    Float(f32),
    Bytes(&'a [u8]),
}

/// Calls `visit` with the number and the value of each field.
fn for_fields<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut((u64, Value<'a>)) -> Result<(), Error>,
) -> Result<(), Error> {
    while !message.is_empty() {
        visit(field(&mut message).ok_or(UNREADABLE)?)?;
    }
    Ok(())
}

fn field<'a>(rest: &mut &'a [u8]) -> Option<(u64, Value<'a>)> {
    let tag = varint(rest)?;
    let value = match tag & 7 {
        0 => Value::Integer(varint(rest)?),
        1 => Value::Integer(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?)),
        2 => {
            let length = usize::try_from(varint(rest)?).ok()?;
            Value::Bytes(rest.split_off(..length)?)
        }
        5 => Value::Float(f32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?)),
        _ => return None,
    };
    Some((tag >> 3, value))
}

fn varint(rest: &mut &[u8]) -> Option<u64> {
    let last = rest.iter().take(10).position(|byte| *byte < 0x80)?;
    let bytes = rest.split_off(..=last)?;
    Some(bytes.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}
