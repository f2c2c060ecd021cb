//! Has the executors make a job's files of the parts that its tasks have written.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use datafusion::common::{Result, internal_err};

use super::errand::Errand;
use super::strategy::Strategy;
use crate::cluster::task::{Joining, Made, Task};
use crate::exec::export::{Destination, Export};
use crate::exec::finish::SUMMARY;
use crate::io::output::{Output, OutputFormat, Staged};
use crate::io::storage::{Identity, address};
use crate::io::write_error;
use crate::lock;
use crate::pool;

/// One file of the job.
struct File {
    path: PathBuf,
    parts: Vec<Made>,
    is_parquet: bool,
}

/// The output of `export`, if it can be written in parts that are joined without being decoded.
pub fn joinable(export: &Export) -> Option<&Output> {
    let Destination::File { output, run_folder: Some(_) } = export.destination() else {
        return None;
    };
    let has_format = matches!(output.format, OutputFormat::Jsonl | OutputFormat::Parquet);
    (has_format && !output.is_partitioned()).then_some(output)
}

/// The files of `output`, each of as many neighbouring `parts` as it has room for.
fn shards(output: &Output, parts: Vec<Made>) -> Vec<File> {
    let (mut shards, mut filled) = (Vec::<Vec<Made>>::new(), 0_u64);
    for part in parts {
        match shards.last_mut() {
            Some(_) if part.plain_bytes == 0 => {}
            Some(shard)
                if filled == 0 || filled.saturating_add(part.plain_bytes) <= output.room() =>
            {
                filled += shard.push_mut(part).plain_bytes;
            }
            _ => filled = shards.push_mut(vec![part])[0].plain_bytes,
        }
    }
    let (count, is_parquet) = (shards.len(), output.format == OutputFormat::Parquet);
    let file = |(index, parts)| File { path: output.file(index, count), parts, is_parquet };
    shards.into_iter().enumerate().map(file).collect()
}

impl Strategy {
    fn files(&self) -> Vec<File> {
        let (mut made, mut files) = (std::mem::take(&mut *lock(&self.made)), Vec::new());
        let export = self.tree.find::<Export>(self.tree.top());
        if let Some((export, output)) = export.as_ref().and_then(|it| Some((it, joinable(it)?))) {
            let is_part = |path: &Path| {
                path == output.path
                    || path
                        .strip_prefix(output.folder())
                        .is_ok_and(|it| !output.is_one_file() && output.has_part(it))
            };
            files = shards(output, made.extract_if(.., |it| is_part(&it.path)).collect());
            if let Some(path) = export.stats_path() {
                let parts = made.extract_if(.., |it| it.path == path).collect();
                files.push(File { path: path.to_owned(), parts, is_parquet: false });
            }
        }
        let whole = |it: Made| File { path: it.path.clone(), parts: vec![it], is_parquet: false };
        files.into_iter().chain(made.into_iter().map(whole)).collect()
    }

    /// See [`Consignment::deliver`](crate::exec::dispatch::Consignment::deliver).
    pub async fn deliver(&self, errand: &Errand) -> Result<Vec<PathBuf>> {
        let (mut tasks, mut published, mut staged) = (Vec::new(), Vec::new(), Vec::new());
        for File { path, mut parts, is_parquet } in self.files() {
            // A file can be renamed from here. An object can only be sent by one who has its bytes.
            let publishes = !self.depot.is_local() || address(&path).is_some();
            if !publishes && parts.len() == 1 {
                staged.extend(parts.pop().map(|part| Made { path, ..part }));
                continue;
            }
            published.extend(publishes.then(|| path.clone()));
            let bytes = parts.iter().map(|part| part.file.len()).sum();
            let parts = parts.into_iter().map(|part| part.file).collect();
            tasks.push((Task::Join(Joining { parts, path, is_parquet, publishes }), bytes));
        }
        if let Some((_, run_folder)) = self.job.output.get().filter(|_| !published.is_empty()) {
            // It would tell of an output that is being replaced.
            let (storage, summary) = (self.job.resources.storage.clone(), run_folder.join(SUMMARY));
            pool::wait_on(move || Ok(storage.remove(&summary).ok())).await?;
        }
        let local = published.iter().filter(|path| address(path).is_none());
        let before: Vec<_> = local.map(|path| (path, Identity::of(path))).collect();
        let joined = errand.run("writing", tasks).await?.into_iter().flat_map(|it| it.made);
        if let Some((path, _)) = before.iter().find(|(path, old)| Identity::of(path) == *old) {
            return Err(write_error(
                path,
                "the executors have written it where this machine does not see it",
            ));
        }
        let mut names = HashSet::new();
        for Made { file, path, plain_bytes } in staged.into_iter().chain(joined) {
            if !names.insert(path.clone()) {
                return internal_err!("two parts of the output would be {}", path.display());
            }
            self.job.commit_later(Staged::claimed(
                self.depot.folder.join(file.file),
                path,
                plain_bytes,
            ));
        }
        Ok(published)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_fill_shards_in_their_order() {
        let sizes = |parts: &[u64], room| {
            let output = Output::whole("o.jsonl".into(), OutputFormat::Jsonl);
            let output = Output { shard_size: std::num::NonZeroU64::new(room), ..output };
            let part = |bytes: &u64| Made {
                file: Default::default(),
                path: "o".into(),
                plain_bytes: *bytes,
            };
            let shards = shards(&output, parts.iter().map(part).collect()).into_iter();
            Vec::from_iter(shards.map(|it| it.parts.iter().map(|it| it.plain_bytes).sum::<u64>()))
        };
        assert_eq!(sizes(&[0, 30, 4, 0, 6, 1, 0], 10), [30, 10, 1]);
        assert_eq!(sizes(&[0, 0], 10), [0]);
        assert_eq!(sizes(&[5, 6, 7], 0), [18]);
    }
}
