//! Reads the pickles that `torch.save` writes for a state dict. It calls nothing: the few globals
//! that it knows only mark their arguments, and any other is refused.
//!
//! Objects refer to each other by their place in one list. So cycles and deep nests are harmless,
//! and memory grows only with the length of the input.

use std::collections::HashMap;

use tch::Kind;

use super::Parsed;

pub type Id = usize;

/// The classes of storage in the module `torch`.
const STORAGES: [(&str, Kind); 10] = [
    ("FloatStorage", Kind::Float),
    ("HalfStorage", Kind::Half),
    ("BFloat16Storage", Kind::BFloat16),
    ("DoubleStorage", Kind::Double),
    ("LongStorage", Kind::Int64),
    ("IntStorage", Kind::Int),
    ("ShortStorage", Kind::Int16),
    ("CharStorage", Kind::Int8),
    ("ByteStorage", Kind::Uint8),
    ("BoolStorage", Kind::Bool),
];

pub enum Object<'a> {
    None,
    /// Booleans too.
    Int(i128),
    Float,
    Text(&'a str),
    /// A tuple or a list.
    Sequence(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    Function(Function),
    StorageClass(Kind),
    /// By its persistent id.
    Storage(Id),
    /// By the arguments that would rebuild it.
    Tensor(Id),
}

#[derive(Clone, Copy)]
pub enum Function {
    OrderedDict,
    Tensor,
    Parameter,
}

pub struct Pickle<'a> {
    pub objects: Vec<Object<'a>>,
    pub root: Id,
}

#[derive(Default)]
struct Machine<'a> {
    input: &'a [u8],
    objects: Vec<Object<'a>>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<usize, Id>,
}

pub fn damaged() -> String {
    "its pickle is damaged".to_owned()
}

/// Reads one pickle from the start of `input`, and leaves the rest there.
pub fn read<'a>(input: &mut &'a [u8]) -> Parsed<Pickle<'a>> {
    let mut machine = Machine { input, ..Machine::default() };
    loop {
        match machine.take(1)?[0] {
            b'.' => break,
            opcode => machine.step(opcode)?,
        }
    }
    *input = machine.input;
    Ok(Pickle { root: machine.pop()?, objects: machine.objects })
}

impl<'a> Machine<'a> {
    /// The opcodes are described in Python's `pickletools`.
    fn step(&mut self, opcode: u8) -> Parsed<()> {
        let object = match opcode {
            // The protocol's version, and the length of a frame.
            0x80 => return self.take(1).map(drop),
            0x95 => return self.take(8).map(drop),
            b'(' => {
                self.marks.push(self.stack.len());
                return Ok(());
            }
            b'q' | b'r' | 0x94 => return self.remember(opcode),
            b'h' | b'j' => {
                let key = self.number(if opcode == b'h' { 1 } else { 4 })?;
                self.stack.push(*self.memo.get(&key).ok_or_else(damaged)?);
                return Ok(());
            }
            b'a' => return self.pop_last(1).and_then(|items| self.extend(items)),
            b's' => return self.pop_last(2).and_then(|items| self.extend(items)),
            b'e' | b'u' => return self.pop_marked().and_then(|items| self.extend(items)),
            // The only attribute that is set is a state dict's `_metadata`.
            b'b' => return self.pop().map(drop),
            b'R' => return self.call(),
            b'N' => Object::None,
            0x88 | 0x89 => Object::Int((opcode == 0x88).into()),
            b'K' => Object::Int(self.number(1)? as i128),
            b'M' => Object::Int(self.number(2)? as i128),
            b'J' => self.signed(4)?,
            0x8a => self.number(1).and_then(|length| self.signed(length))?,
            b'G' => self.take(8).map(|_| Object::Float)?,
            b'U' | 0x8c => self.number(1).and_then(|length| self.text(length)).map(Object::Text)?,
            b'T' | b'X' => self.number(4).and_then(|length| self.text(length)).map(Object::Text)?,
            b')' | b']' => Object::Sequence(Vec::new()),
            b't' => Object::Sequence(self.pop_marked()?),
            0x85..=0x87 => Object::Sequence(self.pop_last(usize::from(opcode - 0x84))?),
            b'}' => Object::Dict(Vec::new()),
            b'c' => global(self.line()?, self.line()?)?,
            0x93 => match self.pop_last(2)?.iter().map(|id| &self.objects[*id]).collect::<Vec<_>>()
                [..]
            {
                [Object::Text(module), Object::Text(name)] => global(module, name)?,
                _ => return Err(damaged()),
            },
            b'Q' => Object::Storage(self.pop()?),
            _ => return Err(format!("a state dict's pickle has no opcode {opcode:#04x}")),
        };
        self.push(object);
        Ok(())
    }

    fn call(&mut self) -> Parsed<()> {
        let (arguments, function) = (self.pop()?, self.pop()?);
        let (Object::Function(function), Object::Sequence(list)) =
            (&self.objects[function], &self.objects[arguments])
        else {
            return Err(damaged());
        };
        match (function, &list[..]) {
            (Function::Tensor, _) => self.push(Object::Tensor(arguments)),
            (Function::Parameter, [tensor, ..]) => self.stack.push(*tensor),
            (Function::OrderedDict, []) => self.push(Object::Dict(Vec::new())),
            // Python 2 passes a list of pairs. Emptying it keeps it from being copied again.
            (Function::OrderedDict, &[pairs]) => {
                let Object::Sequence(pairs) = &mut self.objects[pairs] else {
                    return Err(damaged());
                };
                let mut items = Vec::new();
                for pair in std::mem::take(pairs) {
                    match &self.objects[pair] {
                        Object::Sequence(pair) if pair.len() == 2 => items.extend(pair),
                        _ => return Err(damaged()),
                    }
                }
                self.push(Object::Dict(items));
            }
            _ => return Err(damaged()),
        }
        Ok(())
    }

    fn remember(&mut self, opcode: u8) -> Parsed<()> {
        let key = match opcode {
            b'q' => self.number(1)?,
            b'r' => self.number(4)?,
            _ => self.memo.len(),
        };
        self.memo.insert(key, *self.stack.last().ok_or_else(damaged)?);
        Ok(())
    }

    fn extend(&mut self, more: Vec<Id>) -> Parsed<()> {
        match &mut self.objects[*self.stack.last().ok_or_else(damaged)?] {
            Object::Sequence(items) => items.extend(more),
            Object::Dict(items) if more.len().is_multiple_of(2) => items.extend(more),
            _ => return Err(damaged()),
        }
        Ok(())
    }

    fn push(&mut self, object: Object<'a>) {
        self.stack.push(self.objects.len());
        self.objects.push(object);
    }

    fn pop(&mut self) -> Parsed<Id> {
        self.stack.pop().ok_or_else(damaged)
    }

    fn pop_last(&mut self, count: usize) -> Parsed<Vec<Id>> {
        Ok(self.stack.split_off(self.stack.len().checked_sub(count).ok_or_else(damaged)?))
    }

    fn pop_marked(&mut self) -> Parsed<Vec<Id>> {
        let count = self.marks.pop().and_then(|mark| self.stack.len().checked_sub(mark));
        self.pop_last(count.ok_or_else(damaged)?)
    }

    fn take(&mut self, length: usize) -> Parsed<&'a [u8]> {
        self.input.split_off(..length).ok_or_else(|| "its pickle is cut short".to_owned())
    }

    fn number(&mut self, length: usize) -> Parsed<usize> {
        Ok(self.take(length)?.iter().rfold(0, |high, byte| high << 8 | usize::from(*byte)))
    }

    fn signed(&mut self, length: usize) -> Parsed<Object<'a>> {
        let bytes = self.take(length)?;
        let sign = -i128::from(bytes.last().is_some_and(|byte| *byte >= 0x80));
        let number = bytes.iter().rfold(sign, |high, byte| high << 8 | i128::from(*byte));
        (length <= size_of::<i128>()).then_some(Object::Int(number)).ok_or_else(damaged)
    }

    fn text(&mut self, length: usize) -> Parsed<&'a str> {
        str::from_utf8(self.take(length)?).map_err(|_| damaged())
    }

    fn line(&mut self) -> Parsed<&'a str> {
        let length = self.input.iter().position(|byte| *byte == b'\n').ok_or_else(damaged)?;
        Ok(&self.text(length + 1)?[..length])
    }
}

fn global<'a>(module: &str, name: &str) -> Parsed<Object<'a>> {
    let storage = STORAGES.iter().find(|(class, _)| *class == name);
    Ok(match (module, name, storage) {
        ("torch", _, Some((_, kind))) => Object::StorageClass(*kind),
        ("collections", "OrderedDict", _) => Object::Function(Function::OrderedDict),
        ("torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2", _) => {
            Object::Function(Function::Tensor)
        }
        ("torch._utils", "_rebuild_parameter", _) => Object::Function(Function::Parameter),
        _ => {
            return Err(format!(
                "it calls for `{module:.80}.{name:.80}`, but only tensors are read"
            ));
        }
    })
}
