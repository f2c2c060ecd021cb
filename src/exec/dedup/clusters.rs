//! The methods that group rows into clusters, of which one row stays.

use std::fs::File;
use std::io::{self, BufWriter};
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, UInt32Type, UInt64Type};
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use dj_sql_core::{Method, Values};
use dj_sql_dedup::{Clusterer, Rank, SignatureReader, SignatureWriter, Workspace, signature_bytes};
use futures::{StreamExt, TryStreamExt, stream};

use super::{Case, Collector, Columns, Decider, Judge, Verdict, rank};
use crate::exec::dropped::{Kind, Note, Numbered};
use crate::exec::job::Job;
use crate::io::output::Staged;
use crate::io::row_id::RowId;
use crate::io::storage::expand_home;
use crate::io::{read_error, write_error};
use crate::lock;
use crate::operators::Call;
use crate::pool::Piece;

/// The file of `save_signatures`.
pub struct Saving {
    staged: Staged,
    writer: SignatureWriter<BufWriter<File>>,
    pub width: usize,
}

impl Saving {
    pub fn start(job: &Job, call: &Call) -> Result<Option<Self>> {
        let Some((path, (_, parameters, width))) =
            call.selection.save_signatures.as_ref().zip(signing(call))
        else {
            return Ok(None);
        };
        let (staged, file) = job.create(expand_home(path).as_ref())?;
        let writer = SignatureWriter::new(BufWriter::new(file), &parameters, width);
        let writer = writer.map_err(|error| write_error(staged.path(), error))?;
        Ok(Some(Self { staged, writer, width }))
    }

    pub fn write(&mut self, signatures: &[u8]) -> Result<()> {
        self.writer.write(signatures).map_err(|error| write_error(self.staged.path(), error))
    }

    pub fn finish(self, job: &Job) -> Result<()> {
        let file = self.writer.finish().and_then(|file| Ok(file.into_inner()?));
        file.map_err(|error| write_error(self.staged.path(), error))?;
        job.commit_later(self.staged);
        Ok(())
    }
}

pub struct Clusters {
    job: Arc<Job>,
    call: Arc<Call>,
    columns: Columns<usize>,
    clusterer: Clusterer,
    width: usize,
    /// The saved signatures. They come before the input's rows.
    old: u64,
    saving: Mutex<Option<Saving>>,
    /// The ids of the input's rows, if those that go are noted.
    numbered: Option<Arc<Numbered>>,
}

/// How its signatures are compared, what made them, and their bytes.
fn signing(call: &Call) -> Option<(Method, Values, usize)> {
    let signer = call.signer.as_ref()?;
    Some((signer.method(), signer.parameters(), signature_bytes(signer.method())?))
}

/// The saved signatures that `call` compares with, each with its number of rows.
pub fn open_saved(call: &Call) -> Result<Vec<(u64, Piece<Vec<u8>>)>> {
    let Some((_, parameters, width)) = signing(call) else { return Ok(Vec::new()) };
    let open = |path: &String| {
        let path = expand_home(path);
        let reader = SignatureReader::open(path.as_ref(), &parameters, width);
        let explain = move |error| read_error(path.as_ref(), error);
        let reader = reader.map_err(&explain)?;
        Ok((reader.rows(), Box::new(reader.map(move |read| read.map_err(&explain))) as Piece<_>))
    };
    call.selection.against().iter().map(open).collect()
}

impl Clusters {
    pub async fn start(
        job: &Arc<Job>,
        call: &Arc<Call>,
        columns: Columns<usize>,
        numbered: Option<Numbered>,
        workspace: Workspace,
    ) -> Result<Arc<Self>> {
        let (method, _, width) =
            signing(call).ok_or_else(|| internal_datafusion_err!("{call:?} has no clusters"))?;
        let saving = Saving::start(job, call)?.into();
        let (counts, saved): (Vec<u64>, Vec<_>) = open_saved(call)?.into_iter().unzip();
        let (clusterer, old) = (Clusterer::new(method, workspace), counts.iter().sum());
        let (job, call, numbered) = (job.clone(), call.clone(), numbered.map(Arc::new));
        let clusters =
            Arc::new(Self { job, call, columns, clusterer, width, old, saving, numbered });

        let (pool, adding, mut rows) = (&clusters.job.resources.pool, clusters.clone(), 0);
        let read = pool.read_ahead(stream::iter(saved).map(Ok).boxed(), 2).map_ok(move |bytes| {
            rows += (bytes.len() / width) as u64;
            (rows - (bytes.len() / width) as u64, bytes)
        });
        let add = move |(first_row, bytes): (u64, Vec<u8>)| {
            adding.clusterer.add(first_row, &bytes, None, None).map_err(|it| adding.spill_error(it))
        };
        pool.map(read.boxed(), |(_, bytes)| bytes.len(), add).try_collect::<()>().await?;
        Ok(clusters)
    }

    fn spill_error(&self, error: io::Error) -> DataFusionError {
        self.job.resources.storage.temp_dir.error(error)
    }
}

/// The signatures, side by side.
pub fn bytes_of(signatures: &ArrayRef) -> Buffer {
    match signatures.data_type() {
        DataType::UInt64 => signatures.as_primitive::<UInt64Type>().values().inner().clone(),
        DataType::FixedSizeList(..) => {
            let numbers = signatures.as_fixed_size_list().values().as_primitive::<UInt32Type>();
            numbers.values().inner().clone()
        }
        _ => signatures.as_fixed_size_binary().values().clone(),
    }
}

/// Which rows have a signature, unless all have.
pub fn validity(signatures: &ArrayRef) -> Option<Vec<bool>> {
    signatures.nulls().map(|nulls| nulls.iter().collect())
}

pub fn each_valid<E>(
    signatures: &ArrayRef,
    width: usize,
    mut visit: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let bytes = bytes_of(signatures);
    let rows = bytes.chunks(width).take(signatures.len()).enumerate();
    rows.filter(|(row, _)| signatures.is_valid(*row)).try_for_each(|(_, it)| visit(it))
}

/// Those of the rows of `batch`, if a column chooses the row that stays.
pub fn ranks(
    call: &Call,
    columns: &Columns<usize>,
    batch: &RecordBatch,
) -> Result<Option<Vec<Rank>>> {
    let ranks = |column| rank::ranks(batch.column(column), call.selection.keep_max.is_some());
    columns.subject.map(ranks).transpose().map_err(|error| call.function.error(error.message()))
}

/// That `row` goes. Without a `stayer`, it repeats a saved signature.
pub fn note(row: Option<RowId>, stayer: Option<Option<RowId>>) -> Note {
    let mut note = Note::new(Kind::Dropped, 0, row);
    match stayer {
        Some(stayer) => note.stayer = stayer,
        None => note.breach.rule = Some("against".to_owned()),
    }
    note
}

/// For each row: its cluster's id and size, and whether it is a duplicate.
pub(super) fn flags(rows: &[(i64, u64, bool)]) -> Verdict {
    let ids: Int64Array = rows.iter().map(|it| it.0).collect();
    let sizes: Int64Array = rows.iter().map(|it| it.1 as i64).collect();
    let goes: BooleanArray = rows.iter().map(|it| Some(it.2)).collect();
    Verdict { added: vec![Arc::new(ids), Arc::new(sizes), Arc::new(goes)], ..Verdict::default() }
}

/// For the rows of `case` that do not stay. `stayers` count the `old` rows too.
fn notes(case: &Case<'_>, old: u64, stayers: &[u64], numbered: &Numbered) -> Result<Vec<Note>> {
    let id = |stayer: u64| numbered.ids(stayer..stayer + 1).map(|ids| ids[0]);
    let rows = case.rows.clone().zip(stayers).enumerate();
    rows.filter(|(_, (row, stayer))| old + row != **stayer)
        .map(|(at, (_, stayer))| {
            Ok(note(RowId::at(case.ids, at), stayer.checked_sub(old).map(id).transpose()?))
        })
        .collect()
}

impl Collector for Clusters {
    fn add(&self, first_row: u64, batch: &RecordBatch) -> Result<()> {
        let signatures = batch.column(self.columns.signature);
        let ids = self.columns.row_id.map(|column| batch.column(column));
        self.numbered.iter().try_for_each(|all| all.add(first_row, ids, 0..batch.num_rows()))?;
        let (valid, bytes) = (validity(signatures), bytes_of(signatures));
        let ranks = ranks(&self.call, &self.columns, batch)?;
        let bytes = &bytes[..batch.num_rows() * self.width];
        let added =
            self.clusterer.add(self.old + first_row, bytes, valid.as_deref(), ranks.as_deref());
        added.map_err(|error| self.spill_error(error))
    }

    fn follow(&self, batch: &RecordBatch) -> Result<()> {
        let Some(saving) = &mut *lock(&self.saving) else { return Ok(()) };
        each_valid(batch.column(self.columns.signature), self.width, |it| saving.write(it))
    }
}

impl Decider for Clusters {
    fn decide(&self, rows: u64) -> Result<Judge> {
        lock(&self.saving).take().map(|saving| saving.finish(&self.job)).transpose()?;
        let (old, has_flags, folder) =
            (self.old, self.call.selection.flag, self.job.resources.storage.temp_dir.clone());
        let decisions =
            self.clusterer.finish(old + rows, old, has_flags).map_err(|it| folder.error(it))?;
        let numbered = self.numbered.clone();
        Ok(Box::new(move |case| {
            let rows = old + case.rows.start..old + case.rows.end;
            let kept = decisions.kept(rows.clone()).map_err(|error| folder.error(error))?;
            if !has_flags {
                let note = |numbered: &Arc<Numbered>| {
                    let stayers = decisions.stayers(rows.clone()).map_err(|it| folder.error(it))?;
                    notes(&case, old, &stayers, numbered)
                };
                let notes = numbered.as_ref().map(note).transpose()?.unwrap_or_default();
                return Ok(Verdict { added: Vec::new(), kept: Some(kept.into()), notes });
            }
            let clusters = decisions.clusters(rows).map_err(|error| folder.error(error))?;
            let row = |((first, size), is_kept): ((u64, u64), bool)| {
                (first as i64 - old as i64, size, !is_kept)
            };
            Ok(flags(&Vec::from_iter(clusters.into_iter().zip(kept).map(row))))
        }))
    }
}
