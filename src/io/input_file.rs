//! One file of a table, and its content.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use datafusion::common::DataFusionError;
use dj_sql_formats::webdataset::{Archive, Jump, Samples};
use dj_sql_formats::{Content, Layout};
use xxhash_rust::xxh3::Xxh3;

use super::blob::Blob;
use super::compression::Compression;
use super::format::{Format, Packing};
use super::hive::Keys;
use super::picks::Picks;
use super::read_error;
use super::scale::Scale;
use crate::limits::RECORD_SIZE;
use crate::report::Listener;
use crate::size;

/// How often a table says what it has assumed of a file.
const MOST_NOTICES: usize = 10;

/// What the files of one table are looked at with.
#[derive(Debug, Default)]
pub struct Surveyor {
    /// The columns that stay text, however they look.
    texts: Vec<String>,
    record_size: usize,
    listener: Listener,
    notices: AtomicUsize,
}

impl Surveyor {
    pub fn new(texts: Vec<String>, record_size: usize, listener: Listener) -> Self {
        Self { texts, record_size, listener, notices: AtomicUsize::new(0) }
    }

    /// `files`, to be looked at afresh.
    pub fn assign(self, files: &[InputFile]) -> Arc<[InputFile]> {
        let surveyor = Arc::new(self);
        let afresh = |file: &InputFile| InputFile {
            surveyor: surveyor.clone(),
            layout: Arc::default(),
            scale: Arc::default(),
            ..file.clone()
        };
        files.iter().map(afresh).collect()
    }

    fn tell(&self, path: &Path, notice: &str) {
        match self.notices.fetch_add(1, Ordering::Relaxed) {
            ..MOST_NOTICES => self.listener.notice(&format!("{}: {notice}", path.display())),
            MOST_NOTICES => self.listener.notice("more files are read with such assumptions"),
            _ => {}
        }
    }
}

#[derive(Debug, Clone)]
pub struct InputFile {
    /// Its path, or its address without any secret.
    pub path: PathBuf,
    pub blob: Blob,
    /// The index of its location among those of its table.
    pub source: usize,
    /// What the names of its folders say of its rows.
    pub keys: Keys,
    /// How many of the first parts of its path the user has named.
    pub named: usize,
    /// The text beside a media file.
    pub caption: Option<Blob>,
    pub format: Format,
    pub compression: Option<Compression>,
    pub scale: Arc<Scale>,
    /// The [offset](super::Place::offset) at which reading stops, if before its end.
    pub end: Option<u64>,
    surveyor: Arc<Surveyor>,
    /// Found when it is first read.
    layout: Arc<OnceLock<Layout>>,
}

impl InputFile {
    pub fn new(path: PathBuf, blob: Blob, (format, compression): Packing) -> Self {
        let (source, keys, named, caption, scale, surveyor, layout) = Default::default();
        Self {
            path,
            blob,
            source,
            keys,
            named,
            caption,
            format,
            compression,
            scale,
            end: None,
            surveyor,
            layout,
        }
    }

    /// As Data-Juicer has it: in lower case, and with that of the compression.
    pub fn suffix(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let dot = name
            .rmatch_indices('.')
            .nth((self.compression.is_some() && !name.ends_with(".tgz")).into());
        name[dot.map_or(0, |(at, _)| at)..].to_owned()
    }

    /// It changes when its rows do.
    pub fn stamp(&self) -> String {
        let blobs = [&self.blob].into_iter().chain(&self.caption);
        blobs.map(Blob::stamp).collect::<Vec<_>>().join(" ")
    }

    /// The columns that stay text, however they look.
    pub fn texts(&self) -> &[String] {
        &self.surveyor.texts
    }

    /// The most bytes that one of its records may have.
    pub fn record_size(&self) -> usize {
        self.surveyor.record_size
    }

    /// What is said of an `error` in reading it.
    pub fn error(&self, error: io::Error) -> DataFusionError {
        if error.kind() != io::ErrorKind::FileTooLarge {
            return read_error(&self.path, error);
        }
        let (most, advice) = (size::display(self.record_size() as u64), RECORD_SIZE.advice());
        read_error(&self.path, format!("{error} A record can have {most}. {advice}"))
    }

    fn unpacked(&self, stored: Content) -> io::Result<Content> {
        match self.compression {
            Some(compression) => compression.decoder(stored),
            None => Ok(stored),
        }
    }

    fn layout(&self) -> io::Result<&Layout> {
        let Format::Lines(kind) = self.format else {
            return Err(io::Error::other("it is not text"));
        };
        if let Some(layout) = self.layout.get() {
            return Ok(layout);
        }
        let Surveyor { texts, record_size, .. } = &*self.surveyor;
        let found =
            Layout::survey(kind, &|| self.unpacked(self.blob.reader(0)?), texts, *record_size)?;
        Ok(self.layout.get_or_init(|| {
            found.notices().iter().for_each(|notice| self.surveyor.tell(&self.path, notice));
            found
        }))
    }

    /// Whether its content is JSON lines as it stands.
    pub fn is_lines(&self) -> io::Result<bool> {
        self.layout().map(Layout::is_lines)
    }

    /// Its rows as JSON lines from this byte of them on, and whether they had to be
    /// [converted](Layout::convert).
    pub fn lines(&self, offset: u64) -> io::Result<(Content, bool)> {
        let layout = self.layout()?;
        let stored = |offset| self.blob.reader(offset).map(|it| self.scale.stored(it));
        let mut lines = self.scale.given(match (layout.is_lines(), self.compression) {
            (true, None) => {
                let most = self.end.map_or(u64::MAX, |end| end.saturating_sub(offset));
                return Ok((self.scale.given(Box::new(stored(offset)?.take(most))), false));
            }
            (true, Some(_)) => self.unpacked(stored(0)?)?,
            (false, _) => layout.convert(self.unpacked(stored(0)?)?),
        });
        io::copy(&mut (&mut lines).take(offset), &mut io::sink())?;
        Ok((lines, !layout.is_lines()))
    }

    /// The samples of a shard, from the one at this byte of the archive on.
    pub fn samples(&self, offset: u64) -> io::Result<Samples> {
        let archive = if self.compression.is_some() {
            let mut content =
                self.scale.given(self.unpacked(self.scale.stored(self.blob.reader(0)?))?);
            io::copy(&mut (&mut content).take(offset), &mut io::sink())?;
            Archive::new(content, offset, None)
        } else {
            let blob = self.blob.clone();
            let open = Box::new(move |offset: u64| blob.reader(offset.min(blob.bytes)));
            Archive::new(
                self.blob.reader(offset)?,
                offset,
                Some(Jump { least: self.blob.least_jump(), open }),
            )
        };
        Ok(Samples::new(archive, self.record_size() as u64))
    }
}

/// Of the files' paths, sizes and times.
pub fn digest(files: &[InputFile]) -> String {
    let mut digest = Xxh3::new();
    for InputFile { path, blob, .. } in files {
        digest
            .update(format!("{}\0{}\0{}\0", path.display(), blob.bytes, blob.modified).as_bytes());
    }
    format!("{:032x}", digest.digest128())
}

/// How many files of a store are asked for before their turn.
const PREFETCHED: usize = 32;

/// The indices of `files` from `first` on, for reading them in that order. With `picks`, only of
/// those that have any.
pub fn in_turn(
    files: Arc<[InputFile]>,
    picks: Option<Arc<Picks>>,
    first: usize,
) -> impl Iterator<Item = usize> {
    let is_read =
        |index: &usize| picks.as_ref().is_none_or(|it| !it.of(&files[*index].path).is_empty());
    let all: Vec<usize> = (first..files.len()).filter(is_read).collect();
    (0..all.len()).map(move |turn| {
        let ahead = all.iter().take(turn + PREFETCHED + 1).skip(if turn == 0 {
            1
        } else {
            turn + PREFETCHED
        });
        ahead.for_each(|index| files[*index].blob.prefetch());
        all[turn]
    })
}
