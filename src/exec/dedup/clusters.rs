//! The methods that group rows into clusters, of which one row stays.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, UInt32Type, UInt64Type};
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use dj_sql_core::{Method, Values};
use dj_sql_dedup::{Clusterer, SignatureReader, SignatureWriter, Workspace, signature_bytes};
use futures::{StreamExt, TryStreamExt, stream};

use super::{Collector, Columns, Judge, Verdict, rank};
use crate::exec::dropped::{Kind, Note, Numbered};
use crate::exec::job::Job;
use crate::io::output::Staged;
use crate::io::storage::expand_home;
use crate::io::{read_error, write_error};
use crate::lock::lock;
use crate::operators::Call;
use crate::pool::Piece;

type Saving = (Staged, SignatureWriter<BufWriter<File>>);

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
        let (method, parameters, width) =
            signing(call).ok_or_else(|| internal_datafusion_err!("{call:?} has no clusters"))?;
        let save = |path: &String| {
            let path = expand_home(path);
            let (staged, file) = job.create(path.as_ref())?;
            let writer = SignatureWriter::new(BufWriter::new(file), &parameters, width);
            Ok::<_, DataFusionError>((staged, writer.map_err(|it| write_error(path.as_ref(), it))?))
        };
        let saving = call.selection.save_signatures.as_ref().map(save).transpose()?.into();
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

    fn save_error(&self, error: io::Error) -> DataFusionError {
        write_error(Path::new(self.call.selection.save_signatures.as_deref().unwrap_or("")), error)
    }
}

/// The signatures, side by side.
fn bytes_of(signatures: &ArrayRef) -> Buffer {
    match signatures.data_type() {
        DataType::UInt64 => signatures.as_primitive::<UInt64Type>().values().inner().clone(),
        DataType::FixedSizeList(..) => {
            let numbers = signatures.as_fixed_size_list().values().as_primitive::<UInt32Type>();
            numbers.values().inner().clone()
        }
        _ => signatures.as_fixed_size_binary().values().clone(),
    }
}

/// For the input's rows from the `first` on that do not stay. `stayers` count the `old` rows too.
fn notes(first: u64, old: u64, stayers: &[u64], numbered: &Numbered) -> Result<Vec<Note>> {
    let (ids, mut notes) = (numbered.ids(first..first + stayers.len() as u64)?, Vec::new());
    for ((row, id), stayer) in (first..).zip(ids).zip(stayers) {
        let mut note = Note::new(Kind::Dropped, 0, id);
        match stayer.checked_sub(old) {
            Some(stayer) if stayer == row => continue,
            Some(stayer) => note.stayer = numbered.ids(stayer..stayer + 1)?[0],
            None => note.breach.rule = Some("against".to_owned()),
        }
        notes.push(note);
    }
    Ok(notes)
}

impl Collector for Clusters {
    fn add(&self, first_row: u64, batch: &RecordBatch) -> Result<()> {
        let signatures = batch.column(self.columns.signature);
        let ids = self.columns.row_id.map(|column| batch.column(column));
        self.numbered.iter().try_for_each(|all| all.add(first_row, ids, 0..batch.num_rows()))?;
        let valid: Option<Vec<bool>> = signatures.nulls().map(|nulls| nulls.iter().collect());
        let ranks = self.columns.subject.map(|column| {
            let ranks = rank::ranks(batch.column(column), self.call.selection.keep_max.is_some());
            ranks.map_err(|error| self.call.function.error(error.message()))
        });
        let (ranks, bytes) = (ranks.transpose()?, bytes_of(signatures));
        let bytes = &bytes[..batch.num_rows() * self.width];
        let added =
            self.clusterer.add(self.old + first_row, bytes, valid.as_deref(), ranks.as_deref());
        added.map_err(|error| self.spill_error(error))
    }

    fn follow(&self, batch: &RecordBatch) -> Result<()> {
        let Some((_, writer)) = &mut *lock(&self.saving) else { return Ok(()) };
        let signatures = batch.column(self.columns.signature);
        let bytes = bytes_of(signatures);
        let mut rows = bytes.chunks(self.width).take(signatures.len()).enumerate();
        rows.try_for_each(
            |(row, it)| if signatures.is_valid(row) { writer.write(it) } else { Ok(()) },
        )
        .map_err(|error| self.save_error(error))
    }

    fn decide(&self, rows: u64) -> Result<Judge> {
        if let Some((staged, writer)) = lock(&self.saving).take() {
            let file = writer.finish().and_then(|file| Ok(file.into_inner()?));
            file.map_err(|error| self.save_error(error))?;
            self.job.commit_later(staged);
        }
        let (old, flags, folder) =
            (self.old, self.call.selection.flag, self.job.resources.storage.temp_dir.clone());
        let decisions =
            self.clusterer.finish(old + rows, old, flags).map_err(|it| folder.error(it))?;
        let numbered = self.numbered.clone();
        Ok(Box::new(move |rows, _| {
            let rows = old + rows.start..old + rows.end;
            let kept = decisions.kept(rows.clone()).map_err(|error| folder.error(error))?;
            if !flags {
                let note = |numbered: &Arc<Numbered>| {
                    let stayers = decisions.stayers(rows.clone()).map_err(|it| folder.error(it))?;
                    notes(rows.start - old, old, &stayers, numbered)
                };
                let notes = numbered.as_ref().map(note).transpose()?.unwrap_or_default();
                return Ok(Verdict { added: Vec::new(), kept: Some(kept.into()), notes });
            }
            let clusters = decisions.clusters(rows).map_err(|error| folder.error(error))?;
            let ids: Int64Array =
                clusters.iter().map(|(first, _)| *first as i64 - old as i64).collect();
            let sizes: Int64Array = clusters.iter().map(|(_, size)| *size as i64).collect();
            let goes: BooleanArray = kept.iter().map(|kept| Some(!kept)).collect();
            Ok(Verdict {
                added: vec![Arc::new(ids), Arc::new(sizes), Arc::new(goes)],
                ..Verdict::default()
            })
        }))
    }
}
