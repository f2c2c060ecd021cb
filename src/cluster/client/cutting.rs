//! Cuts a table's files into the spans that tasks read.

use std::sync::Arc;

use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::errand::{Errand, products};
use crate::cluster::task::{Sizing, Task, runs};
use crate::io::format::Format;
use crate::io::input_file::InputFile;
use crate::io::span::{Breaks, Span};
use crate::io::{Place, columnar};
use crate::lock;
use crate::pool;

/// How many footers are read at once.
const FOOTERS: usize = 16;

/// The spans of `files`, each with its stored bytes. They are those of `scan`, or of the errand.
pub async fn spans(
    errand: &Errand,
    scan: Option<usize>,
    files: &Arc<[InputFile]>,
    sizing: Sizing,
) -> Result<Vec<(Span, u64)>> {
    let size = sizing.bytes(files.iter().map(|file| file.blob.bytes).sum());
    let is_large = |file: &InputFile| file.blob.bytes > size + size / 2;
    let key = |file: &InputFile| (file.path.clone(), file.stamp(), size);
    let is_uncut = |(_, file): &(usize, &InputFile)| {
        is_large(file) && Breaks::may_be_in(file) && !lock(&errand.cuts).contains_key(&key(file))
    };
    let uncut: Vec<_> = files.iter().enumerate().filter(is_uncut).collect();
    let found = find_lines(errand, scan, &uncut, size).await?;
    lock(&errand.cuts).extend(uncut.iter().map(|(_, file)| key(file)).zip(found));

    let (mut starts, mut large) = (Vec::new(), Vec::new());
    for (index, file) in files.iter().enumerate() {
        if is_large(file) && file.format == Format::Parquet {
            large.push((index, file.clone()));
            continue;
        }
        let cuts = is_large(file).then(|| lock(&errand.cuts).get(&key(file)).cloned()).flatten();
        let cuts = cuts.unwrap_or_else(|| vec![Place::default()]);
        let ends = cuts.iter().skip(1).map(|it| it.offset).chain([file.blob.bytes]);
        starts.extend(
            cuts.iter().zip(ends).map(|(it, end)| (Place { file: index, ..*it }, end - it.offset)),
        );
    }
    let read = |(index, file)| pool::wait_on(move || row_groups(index, &file));
    let groups = stream::iter(large).map(read).buffered(FOOTERS).boxed();
    starts.extend(groups.try_concat().await?);
    starts.sort_by_key(|(place, _)| (place.file, place.offset));

    let place = |at: usize| starts.get(at).map_or(Place::start_of(files.len()), |it| it.0);
    let mut first = 0;
    let span = |end: usize| {
        let start = std::mem::replace(&mut first, end);
        (
            Span { start: place(start), end: place(end) },
            starts[start..end].iter().map(|it| it.1).sum(),
        )
    };
    Ok(runs(starts.iter().map(|it| it.1), size).into_iter().map(span).collect())
}

/// Where the row groups of a file start, and their bytes.
fn row_groups(index: usize, file: &InputFile) -> Result<Vec<(Place, u64)>> {
    let (mut starts, mut offset) = (vec![(Place::start_of(index), 0)], 0);
    for (rows, bytes) in columnar::row_groups(file)?.into_iter().filter(|(rows, _)| *rows > 0) {
        match offset {
            0 => starts[0].1 = bytes,
            _ => starts.push((Place { offset, ..Place::start_of(index) }, bytes)),
        }
        offset = offset.saturating_add(rows);
    }
    Ok(starts)
}

/// For each file, a line's start about every `size` bytes. The ledger has the numbers of lines, so
/// all before it are counted.
async fn find_lines(
    errand: &Errand,
    scan: Option<usize>,
    files: &[(usize, &InputFile)],
    size: u64,
) -> Result<Vec<Vec<Place>>> {
    let starts = |file: &InputFile| (0..file.blob.bytes).step_by(size as usize);
    let mut tasks = Vec::new();
    for (index, file) in files {
        for start in starts(file) {
            let end = file.blob.bytes.min(start + size);
            tasks.push((Task::Count { scan, file: *index, bytes: start..end }, end - start));
        }
    }
    let mut breaks = products(errand.run("finding lines", tasks).await?)?.into_iter();
    let cuts = |(_, file): &(usize, &InputFile)| {
        let (mut cuts, mut lines) = (vec![Place::default()], 0);
        for (start, Breaks { count, first }) in starts(file).zip(&mut breaks) {
            let offset = first.filter(|offset| start > 0 && *offset < file.blob.bytes);
            cuts.extend(offset.map(|offset| Place {
                offset,
                lines: lines + 1,
                ..Place::default()
            }));
            lines += count;
        }
        Ok(cuts)
    };
    files.iter().map(cuts).collect()
}
