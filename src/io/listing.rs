//! Turns a path, a folder or a glob into the files to read, in a fixed order.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use datafusion::common::{Result, plan_datafusion_err, plan_err};

use dj_sql_core::closest;
use dj_sql_formats::Kind;

use super::files::Files;
use super::input_file::{Format, InputFile};
use super::read_error;
use crate::report::Listener;

const KNOWN: &str = "Parquet, JSON, JSON Lines, CSV, TSV and plain text, \
                     each known by its suffix, after which can come .gz, .zst, .bz2 or .xz";

const PAPERWORK: [&str; 3] = ["README", "LICEN", "CHANGELOG"];
const STATS_SUFFIX: &str = "_stats.jsonl";
/// Files in which Hugging Face describes the data set around them.
const DESCRIPTIONS: [&str; 2] = ["dataset_info.json", "dataset_infos.json"];

/// `path` with a leading `~/` as the home folder, as a shell would have it.
pub fn expand_home(path: &str) -> String {
    match (path.strip_prefix("~/"), std::env::var("HOME")) {
        (Some(rest), Ok(home)) => format!("{home}/{rest}"),
        _ => path.to_owned(),
    }
}

/// What a file is, under any of its names.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

/// Whether `location` names anything.
pub fn exists(location: &str) -> bool {
    Path::new(location).exists()
        || glob::glob(location).is_ok_and(|mut paths| paths.next().is_some())
}

/// The files of a table, and whether they are Parquet.
pub fn list(wanted: &Files, listener: &Listener) -> Result<(bool, Vec<InputFile>)> {
    let mut all: Vec<InputFile> = Vec::new();
    for (source, location) in wanted.locations.iter().enumerate() {
        let mut files = list_one(location, &wanted.suffixes, listener)?;
        files.iter_mut().for_each(|file| file.source = source);
        all.extend(files);
    }
    let first = all.first().ok_or_else(|| plan_datafusion_err!("{wanted} names no files"))?;
    let is_parquet = first.format == Format::Parquet;
    if let Some(odd) = all.iter().find(|file| (file.format == Format::Parquet) != is_parquet) {
        let (first, odd) = (first.path.display(), odd.path.display());
        return plan_err!(
            "{wanted} holds two formats ({first} and {odd}). Choose one with a glob or `suffixes`."
        );
    }
    Ok((is_parquet, all))
}

/// The files that `location` names, sorted by path.
fn list_one(location: &str, suffixes: &[String], listener: &Listener) -> Result<Vec<InputFile>> {
    let path = Path::new(location);
    let mut walk = Walk::default();
    if path.exists() {
        walk.add(path)?;
    } else if location.contains("://") {
        return plan_err!("cannot read {location}: only local files are supported");
    } else if location.contains(['*', '?', '[']) {
        walk.add_matches(location)?;
    } else {
        return plan_err!("no such file or folder: {location}.{}", similar_name(path));
    }
    let Walk { mut files, mut others, .. } = walk;
    files.sort_by(|a, b| a.path.cmp(&b.path));
    if !suffixes.is_empty() {
        let wanted: Vec<String> = suffixes
            .iter()
            .map(|it| format!(".{}", it.trim_start_matches('.').to_lowercase()))
            .collect();
        files.retain(|file| wanted.contains(&file.suffix()));
        others.retain(|path| {
            wanted.iter().any(|it| path.to_string_lossy().to_lowercase().ends_with(it))
        });
    } else {
        others.extend(take_extras(&mut files).into_iter().map(|file| file.path));
        others.sort();
    }
    let Some(first) = files.first() else {
        return match (others.first(), suffixes.join(" or ")) {
            (Some(other), _) => {
                plan_err!("cannot read {}: the formats are {KNOWN}", other.display())
            }
            (None, none) if none.is_empty() => {
                plan_err!("there are no files to read in {location}")
            }
            (None, suffixes) => plan_err!("no file in {location} has the suffix {suffixes}"),
        };
    };
    if !others.is_empty() {
        let names: Vec<_> = others.iter().take(10).map(|path| path.display().to_string()).collect();
        let more = match others.len() - names.len() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        listener.notice(&format!("not read: {}{more}", names.join(", ")));
    }
    let mut folders =
        first.path.parent().into_iter().flat_map(Path::iter).skip(path.iter().count() - 1);
    if let Some(folder) =
        folders.find(|folder| files.len() > 1 && folder.as_encoded_bytes().contains(&b'='))
    {
        listener
            .notice(&format!("folder names such as {} do not become columns", folder.display()));
    }
    Ok(files)
}

/// Takes out the files that only come with the data, such as a README or an index in CSV. Plain text
/// is the data, and so is CSV, only if it clearly outweighs what ranks above it.
fn take_extras(files: &mut Vec<InputFile>) -> Vec<InputFile> {
    let rank = |file: &InputFile| match file.format {
        Format::Parquet | Format::Lines(Kind::Json) => 0,
        Format::Lines(Kind::Csv | Kind::Tsv) => 1,
        Format::Lines(Kind::Text) => 2,
    };
    let mut sizes = [(0, 0); 3];
    for file in files.iter() {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        let is_paperwork = rank(file) == 2 && PAPERWORK.iter().any(|it| name.starts_with(it));
        let (count, bytes) = &mut sizes[rank(file)];
        (*count, *bytes) = (*count + 1, *bytes + if is_paperwork { 0 } else { file.bytes });
    }
    let outweighs = |it: usize, best: usize| {
        let ((count, bytes), (other_count, other_bytes)) = (sizes[it], sizes[best]);
        other_count == 0 || bytes > other_bytes.max(1) * if count > other_count { 1 } else { 100 }
    };
    let best = (1..3).fold(0, |best, it| if outweighs(it, best) { it } else { best });
    files.extract_if(.., |file| rank(file) != best).collect()
}

fn similar_name(path: &Path) -> String {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(10_000);
    let names: Vec<String> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    closest(&name, names.iter().map(String::as_str)).map_or_else(String::new, |near| {
        format!(" Did you mean {}?", path.with_file_name(near).display())
    })
}

#[derive(Default)]
struct Walk {
    files: Vec<InputFile>,
    others: Vec<PathBuf>,
    // Links can form a loop, and a glob can match both a folder and what is in it.
    folders: HashSet<PathBuf>,
    seen: HashSet<PathBuf>,
}

impl Walk {
    fn add_matches(&mut self, pattern: &str) -> Result<()> {
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
        let matches =
            glob::glob_with(pattern, glob::MatchOptions { case_sensitive: true, ..options })
                .map_err(|error| {
                    plan_datafusion_err!("{pattern} is not a valid glob: {}", error.msg)
                })?;
        for path in matches {
            let path = path.map_err(|error| read_error(error.path(), error.error()))?;
            if is_statistics(&path) && !pattern.contains(STATS_SUFFIX) {
                self.others.push(path);
            } else if pattern.contains(".run") || !path.ancestors().any(is_run_folder) {
                self.add(&path)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        if !path.is_dir() {
            if self.seen.insert(path.to_owned()) {
                match InputFile::recognise(path)? {
                    Some(file) => self.files.push(file),
                    None => self.others.push(path.to_owned()),
                }
            }
            return Ok(());
        }
        let failed = |error| read_error(path, error);
        if !self.folders.insert(fs::canonicalize(path).map_err(failed)?) {
            return Ok(());
        }
        let entries = fs::read_dir(path).map_err(failed)?.map(|entry| Ok(entry?.path()));
        let mut entries = entries.collect::<Result<Vec<_>, _>>().map_err(failed)?;
        entries.sort();
        for entry in entries.into_iter().filter(|entry| !is_run_folder(entry)) {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            // Other tools' own records: `.git`, `_SUCCESS`, `_delta_log`, `._data.jsonl`.
            // But `__init__.py` is a source file.
            let is_text = Format::of(&entry).is_some() && !Format::is_table(&entry);
            if name.starts_with('.')
                || (name.starts_with('_') && !is_text)
                || DESCRIPTIONS.contains(&&*name)
                || is_statistics(&entry)
            {
                self.others.push(entry);
            } else {
                self.add(&entry)?;
            }
        }
        Ok(())
    }
}

/// Where a job that writes `output` keeps its records.
pub fn run_folder(output: &Path) -> PathBuf {
    output.with_file_name(format!("_{}.run", output.file_stem().unwrap_or_default().display()))
}

/// Data-Juicer's name for the statistics file that goes with `output`.
pub fn stats_file(output: &Path) -> PathBuf {
    output.with_file_name(format!(
        "{}{STATS_SUFFIX}",
        output.file_stem().unwrap_or_default().display()
    ))
}

/// Whether it is the statistics file of a job whose run folder lies beside it.
fn is_statistics(path: &Path) -> bool {
    let stem = path.file_name().and_then(|name| name.to_str()?.strip_suffix(STATS_SUFFIX));
    stem.is_some_and(|stem| path.with_file_name(format!("_{stem}.run")).is_dir())
}

fn is_run_folder(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('_') && name.ends_with(".run")
}
