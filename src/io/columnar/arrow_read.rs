//! Reads Arrow IPC files and streams.
//!
//! Arrow's own readers take a stream that was cut between two batches for a whole one, and allocate
//! whatever size a damaged header asks for. So the messages are found here, and only decoded there.

use std::error::Error;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::datatypes::SchemaRef;
use arrow::ipc::convert::fb_to_schema;
use arrow::ipc::reader::{FileDecoder, read_footer_length};
use arrow::ipc::{Block, Message, MessageHeader, MetadataVersion, root_as_footer, root_as_message};
use datafusion::common::Result;

use super::types::with_views;
use crate::io::blob::Opened;
use crate::io::input_file::InputFile;
use crate::io::read_error;
use crate::limits::RECORD_SIZE;
use crate::pool::Piece;
use crate::size;

const MAGIC: &[u8] = b"ARROW1";
/// It comes before the length of a message, except in streams from before 2019.
const MARKER: [u8; 4] = [0xff; 4];
const DAMAGED: &str = "it is not an Arrow file, or is cut short or damaged";

type Decoded<T> = Result<T, Box<dyn Error + Send + Sync>>;

pub struct ArrowFile {
    file: InputFile,
    stored: SchemaRef,
    version: MetadataVersion,
    messages: Messages,
}

enum Messages {
    /// Where those of a file start, last first.
    Listed(Vec<u64>),
    /// Where the next one of a stream starts.
    Following(u64),
}

/// The message at `offset` with its prefix and without its body, or `None` at the end of a stream.
fn head(opened: &Opened, offset: u64) -> Decoded<Option<(Buffer, usize)>> {
    let word = |at| -> Decoded<[u8; 4]> { Ok(opened.read(at, 4)?[..].try_into()?) };
    let prefix = if word(offset)? == MARKER { 8 } else { 4 };
    match u32::from_le_bytes(word(offset + prefix as u64 - 4)?) as usize {
        0 => Ok(None),
        length => Ok(Some((opened.read(offset, prefix + length)?.into(), prefix))),
    }
}

fn parse((bytes, prefix): &(Buffer, usize)) -> Decoded<Message<'_>> {
    Ok(root_as_message(&bytes[*prefix..]).map_err(|_| DAMAGED)?)
}

impl ArrowFile {
    pub fn open(file: &InputFile) -> Result<Self> {
        Self::read_schema(file).map_err(|error| read_error(&file.path, error))
    }

    fn read_schema(file: &InputFile) -> Decoded<Self> {
        let opened = file.blob.open(Vec::new())?;
        let new = |schema: Option<arrow::ipc::Schema<'_>>, version, messages| {
            let schema = schema.filter(|it| it.endianness().equals_to_target_endianness());
            let stored = Arc::new(fb_to_schema(schema.ok_or(DAMAGED)?));
            Ok(Self { file: file.clone(), stored, version, messages })
        };
        if opened.read(0, MAGIC.len())? != MAGIC {
            let head = head(&opened, 0).ok().flatten().ok_or(DAMAGED)?;
            let (message, next) = (parse(&head)?, Messages::Following(head.0.len() as u64));
            return new(message.header_as_schema(), message.version(), next);
        }
        let end = opened.bytes.saturating_sub(10);
        let length =
            read_footer_length(opened.read(end, 10)?[..].try_into()?).map_err(|_| DAMAGED)?;
        let footer = opened.read(end.saturating_sub(length as u64), length)?;
        let footer = root_as_footer(&footer).map_err(|_| DAMAGED)?;
        let blocks = footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten();
        let starts = blocks.map(|block| block.offset() as u64).rev().collect();
        new(footer.schema(), footer.version(), Messages::Listed(starts))
    }

    pub fn schema(&self) -> SchemaRef {
        with_views(&self.stored)
    }

    pub fn batches(mut self, columns: Vec<usize>) -> Piece<RecordBatch> {
        let mut decoder =
            FileDecoder::new(self.stored.clone(), self.version).with_projection(columns);
        let mut opened = None;
        Box::new(std::iter::from_fn(move || {
            let batch = self.next(&mut opened, &mut decoder);
            batch.map_err(|error| read_error(&self.file.path, error)).transpose()
        }))
    }

    fn next(
        &mut self,
        opened: &mut Option<Opened>,
        decoder: &mut FileDecoder,
    ) -> Decoded<Option<RecordBatch>> {
        let opened = match opened {
            Some(opened) => opened,
            None => {
                opened.insert(self.file.blob.open(Vec::from_iter(Some(0..self.file.blob.bytes)))?)
            }
        };
        loop {
            let offset = match &mut self.messages {
                Messages::Following(offset) => Some(*offset),
                Messages::Listed(starts) => starts.pop(),
            };
            let Some(offset) = offset else { return Ok(None) };
            let head = match (head(opened, offset)?, &self.messages) {
                (Some(head), _) => head,
                (None, Messages::Following(_)) if opened.bytes - offset <= 8 => return Ok(None),
                (None, _) => {
                    return Err("it goes on after its end. Is it two streams in one file?".into());
                }
            };
            let (message, length) = (parse(&head)?, head.0.len());
            let whole =
                usize::try_from(message.bodyLength())?.checked_add(length).ok_or(DAMAGED)?;
            let bytes = Buffer::from(opened.read(offset, whole)?);
            if let Messages::Following(next) = &mut self.messages {
                *next += whole as u64;
            }
            check_sizes(&message, &bytes[length..])?;
            let rows = message.header_as_record_batch().map_or(0, |batch| batch.length());
            self.file.scale.note(whole as u64, rows as u64);
            let block = Block::new(0, length.try_into()?, message.bodyLength());
            match message.header_type() {
                MessageHeader::DictionaryBatch => decoder.read_dictionary(&block, &bytes)?,
                _ => return Ok(Some(decoder.read_record_batch(&block, &bytes)?.ok_or(DAMAGED)?)),
            }
        }
    }
}

/// Each compressed buffer starts with the size that it will have.
fn check_sizes(message: &Message<'_>, body: &[u8]) -> Decoded<()> {
    let batch =
        message.header_as_record_batch().or_else(|| message.header_as_dictionary_batch()?.data());
    let buffers = batch.filter(|it| it.compression().is_some()).and_then(|it| it.buffers());
    for buffer in buffers.into_iter().flatten().filter(|buffer| buffer.length() > 0) {
        let start = body.get(buffer.offset() as usize..).and_then(|it| it.first_chunk());
        if i64::from_le_bytes(*start.ok_or(DAMAGED)?) > RECORD_SIZE.get() as i64 {
            let (most, advice) = (size::display(RECORD_SIZE.get() as u64), RECORD_SIZE.advice());
            return Err(format!(
                "a column of one batch has over {most}, or it is damaged. {advice}"
            )
            .into());
        }
    }
    Ok(())
}
