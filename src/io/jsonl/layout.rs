//! Turns rows into lines, copying from the record that was read whatever a query left untouched.

use std::collections::HashMap;

use arrow::array::{Array, AsArray, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, internal_datafusion_err};

use crate::io::json::{
    Changes, FIELDS, Member, OPEN_COLUMNS, Scanner, ValueEncoder, Via, escape, reconcile, unescape,
};

/// Where a value of the output comes from.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Value {
    /// The batch's column with this index.
    Column(usize),
    /// The record's field with this name, as it is written there.
    Untouched(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct OutputColumn {
    pub name: String,
    pub value: Value,
}

/// The lines that the rows were read from.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Record {
    /// The batch's column that holds them.
    pub column: usize,
    /// The fields that the query knew of, in the table's order.
    pub fields: Vec<FieldRef>,
    /// Whether to keep any other field. One can turn up when the columns came from a sample.
    pub keeps_others: bool,
}

impl Record {
    /// The type of the field called `name`, if a column of it can lose how a value was written.
    pub fn lossy(&self, name: &str) -> Option<&DataType> {
        let field = self.fields.iter().find(|field| field.name() == name);
        field.map(|field| field.data_type()).filter(|it| it.is_nested() || it.is_floating())
    }
}

/// How the columns of a batch become lines.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Layout {
    pub columns: Vec<OutputColumn>,
    pub record: Option<Record>,
}

impl Layout {
    /// The batch's columns under these names.
    pub fn plain(names: impl IntoIterator<Item = String>) -> Self {
        let column = |(index, name)| OutputColumn { name, value: Value::Column(index) };
        Self { columns: names.into_iter().enumerate().map(column).collect(), record: None }
    }

    /// The name and the batch's index of each column that is not copied from the record.
    pub fn computed(&self) -> impl Iterator<Item = (&str, usize)> {
        self.columns.iter().filter_map(|column| match column.value {
            Value::Column(index) => Some((column.name.as_str(), index)),
            Value::Untouched(_) => None,
        })
    }

    pub fn encode(&self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let Some((_, fields)) = self.computed().find(|(name, _)| *name == FIELDS) else {
            return self.lines(batch);
        };
        let mut plain = self.clone();
        plain.columns.retain(|column| column.name != FIELDS);
        let (lines, mut out) = (plain.lines(batch)?, Vec::new());
        let fields = arrow::compute::cast(batch.column(fields), &DataType::Utf8View)?;
        for (line, fields) in lines.split(|byte| *byte == b'\n').zip(fields.as_string_view()) {
            match fields.map(Changes::read) {
                Some(changes) => changes.apply(&String::from_utf8_lossy(line), &mut out),
                None => out.extend_from_slice(line),
            }
            out.push(b'\n');
        }
        Ok(out)
    }

    fn lines(&self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let mut writer = Writer::new(self, batch)?;
        let records =
            self.record.as_ref().map(|record| batch.column(record.column).as_binary_view());
        let expected = records.map_or(0, |records| records.total_buffer_bytes_used());
        let mut out = Vec::with_capacity(expected + expected / 8);
        let (is_copy, mut members) = (writer.is_copy(), Vec::new());
        for row in 0..batch.num_rows() {
            match records.map(|records| records.value(row)) {
                Some(record) if is_copy => out.extend_from_slice(record),
                Some(record) => {
                    let changed = |error| internal_datafusion_err!("a record has changed: {error}");
                    let text =
                        simdutf8::basic::from_utf8(record).map_err(|e| changed(e.to_string()))?;
                    Scanner::new(text).members(&mut members).map_err(|e| changed(e.to_string()))?;
                    writer.line(row, text, &members, &mut out);
                }
                None => writer.line(row, "", &[], &mut out),
            }
            out.push(b'\n');
        }
        Ok(out)
    }
}

/// What becomes of a field of the record.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Kept,
    Removed,
    /// It takes the value of the output column with this index.
    Replaced(usize),
}

enum Source<'a> {
    Column {
        encoder: ValueEncoder<'a>,
        texts: Option<&'a StringViewArray>,
        /// The type of the record's field that it replaces, if that is [lossy](Record::lossy).
        replaces: Option<&'a DataType>,
    },
    Untouched(&'a str),
}

struct Writer<'a> {
    layout: &'a Layout,
    sources: Vec<Source<'a>>,
    /// Each output column's name as JSON.
    keys: Vec<Vec<u8>>,
    fates: HashMap<&'a str, Fate, foldhash::fast::RandomState>,
    others: Fate,
    /// How many of the first output columns are fields of the record, in the table's order.
    /// These are written in each row's own order.
    in_place: usize,
    buffer: String,
}

impl<'a> Writer<'a> {
    fn new(layout: &'a Layout, batch: &'a RecordBatch) -> Result<Self> {
        let (mut sources, mut keys) = (Vec::new(), Vec::new());
        for column in &layout.columns {
            sources.push(match &column.value {
                Value::Untouched(field) => Source::Untouched(field),
                Value::Column(index) => {
                    let (field, array) =
                        (&batch.schema_ref().fields()[*index], batch.column(*index));
                    let texts = array
                        .as_string_view_opt()
                        .filter(|_| field.extension_type_name().is_none());
                    let replaces = layout.record.as_ref().and_then(|it| it.lossy(&column.name));
                    Source::Column { encoder: ValueEncoder::new(field, array)?, texts, replaces }
                }
            });
            escape(&column.name, keys.push_mut(Vec::new()));
        }
        let fields =
            layout.record.iter().flat_map(|record| &record.fields).map(|it| it.name().as_str());
        let mut fates: HashMap<_, _, _> =
            fields.clone().map(|field| (field, Fate::Removed)).collect();
        let (mut later_fields, mut in_place) = (fields, 0);
        for (index, column) in layout.columns.iter().enumerate() {
            let fate = match &column.value {
                Value::Untouched(field) if *field == column.name => Some(Fate::Kept),
                Value::Untouched(_) => None,
                Value::Column(_) => Some(Fate::Replaced(index)),
            };
            let fate = fate
                .filter(|_| in_place == index && later_fields.any(|field| field == column.name));
            in_place += usize::from(fate.is_some());
            fates.insert(&column.name, fate.unwrap_or(Fate::Removed));
        }
        let keeps_others = layout.record.as_ref().is_some_and(|record| record.keeps_others);
        let others = if keeps_others { Fate::Kept } else { Fate::Removed };
        Ok(Self { layout, sources, keys, fates, others, in_place, buffer: String::new() })
    }

    /// Whether every line is its record.
    fn is_copy(&self) -> bool {
        self.others == Fate::Kept && self.fates.values().all(|fate| *fate == Fate::Kept)
    }

    fn line(&mut self, row: usize, record: &str, members: &[Member<'_>], out: &mut Vec<u8>) {
        // New members follow the record's own spacing.
        let spaced = members
            .first()
            .is_some_and(|first| record[..first.span.end - first.value.len()].ends_with(' '));
        let mut object = Object { start: out.len(), out, spaced };
        object.out.push(b'{');
        let mut is_unchanged = !record.is_empty();
        for member in members {
            match self.fates.get(&*member.key).copied().unwrap_or(self.others) {
                Fate::Removed => is_unchanged = false,
                Fate::Replaced(column) if !self.has_text(column, row, member.value) => {
                    let key = &record[member.span.start..member.span.end - member.value.len()];
                    self.value(column, row, members, object.member(key.as_bytes()));
                    is_unchanged = false;
                }
                _ => _ = object.member(record[member.span.clone()].as_bytes()),
            }
        }
        for column in 0..self.sources.len() {
            if self.is_still_to_write(column, row, members) {
                let out = object.key(&self.keys[column]);
                self.value(column, row, members, out);
                is_unchanged = false;
            }
        }
        object.out.push(b'}');
        if is_unchanged && object.out[object.start..] != *record.as_bytes() {
            object.out.truncate(object.start);
            object.out.extend_from_slice(record.as_bytes());
        }
    }

    /// Whether the column's value is the string `written`, which then keeps its spelling.
    fn has_text(&mut self, column: usize, row: usize, written: &str) -> bool {
        let Source::Column { texts: Some(texts), .. } = self.sources[column] else { return false };
        texts.is_valid(row)
            && written.starts_with('"')
            && texts.value(row) == unescape(written, &mut self.buffer)
    }

    /// A field that the record lacks stays absent, unless the query gave it a value.
    fn is_still_to_write(&self, column: usize, row: usize, members: &[Member<'_>]) -> bool {
        let name = &self.layout.columns[column].name;
        let in_record = || members.iter().any(|member| member.key == *name);
        match (&self.sources[column], column < self.in_place) {
            (Source::Untouched(_), true) => false,
            (Source::Untouched(field), false) => field != name || in_record(),
            (Source::Column { encoder, .. }, true) => !encoder.is_null(row) && !in_record(),
            // Python may or may not give a row these.
            (Source::Column { encoder, .. }, false) => {
                !(encoder.is_null(row) && OPEN_COLUMNS.contains(&name.as_str()))
            }
        }
    }

    fn value(&mut self, column: usize, row: usize, members: &[Member<'_>], out: &mut Vec<u8>) {
        match &mut self.sources[column] {
            Source::Column { encoder, replaces, .. } => {
                let (name, start) = (&self.layout.columns[column].name, out.len());
                encoder.encode(row, out);
                let Some(data_type) = replaces else { return };
                let (old, new) = (members.iter().rfind(|it| it.key == *name), out.split_off(start));
                let (old, new) = (old.map_or("null", |it| it.value), String::from_utf8_lossy(&new));
                reconcile(old, new.trim_start(), Via::Column(data_type), out);
            }
            Source::Untouched(field) => {
                let member = members.iter().rfind(|member| member.key == *field);
                out.extend_from_slice(member.map_or("null", |member| member.value).as_bytes());
            }
        }
    }
}

/// An object being written.
struct Object<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
    spaced: bool,
}

impl Object<'_> {
    /// Starts a member with these bytes.
    fn member(&mut self, bytes: &[u8]) -> &mut Vec<u8> {
        if self.out.len() > self.start + 1 {
            self.out.extend_from_slice(if self.spaced { b", " } else { b"," });
        }
        self.out.extend_from_slice(bytes);
        self.out
    }

    /// Starts a member with this key and a colon.
    fn key(&mut self, key: &[u8]) -> &mut Vec<u8> {
        let colon: &[u8] = if self.spaced { b": " } else { b":" };
        self.member(key).extend_from_slice(colon);
        self.out
    }
}
