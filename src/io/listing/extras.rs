//! Tells the data in a folder from what only comes with it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use dj_sql_formats::Kind;

use super::captions::is_caption;
use crate::io::compression::Compression;
use crate::io::format::{Family, Format};
use crate::io::input_file::InputFile;
use crate::io::output::STATS_SUFFIX;

const PAPERWORK: [&str; 3] = ["README", "LICEN", "CHANGELOG"];
/// Files in which Hugging Face describes the data set around them.
const DESCRIPTIONS: [&str; 3] = ["dataset_info.json", "dataset_infos.json", "dataset_dict.json"];
/// Files that list the shards of a WebDataset.
const SHARD_LISTS: [&str; 2] = ["sizes.json", "shardindex.json"];

/// Says whether there is a file or a folder at a path.
pub type Exists<'a> = &'a dyn Fn(&Path) -> bool;

/// Whether an entry of a folder is another tool's own record, such as `.git`, `_SUCCESS`,
/// `_delta_log` or `._data.jsonl`. `__init__.py` is a source file, and `_k=1` a partition.
pub fn is_record(entry: &Path, exists: Exists<'_>) -> bool {
    let name = entry.file_name().unwrap_or_default().to_string_lossy();
    let is_text = || Format::of(entry).is_some() && !Format::is_table(entry);
    // What `datasets` leaves beside a data set that it has saved, and has then worked on.
    let is_of_datasets =
        name == "state.json" || (name.starts_with("cache-") && name.ends_with(".arrow"));
    name.starts_with('.')
        || (name.starts_with('_') && !is_text() && !name.contains('='))
        || DESCRIPTIONS.contains(&&*name)
        || (is_of_datasets && exists(&entry.with_file_name(DESCRIPTIONS[0])))
        || is_statistics(entry, exists)
}

/// Whether it is the statistics file of a job whose run folder lies beside it.
pub fn is_statistics(path: &Path, exists: Exists<'_>) -> bool {
    let stem = path.file_name().and_then(|name| name.to_str()?.strip_suffix(STATS_SUFFIX));
    stem.is_some_and(|stem| exists(&path.with_file_name(format!("_{stem}.run"))))
}

/// Whether it is a folder in which a job keeps its records, or its unfinished output.
pub fn is_own(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (name.starts_with('_') && name.ends_with(".run"))
        || (name.starts_with(".dj-sql-") && name.ends_with(".tmp"))
}

fn is_paperwork(file: &InputFile) -> bool {
    let name = file.path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
    file.format == Format::Lines(Kind::Text) && PAPERWORK.iter().any(|it| name.starts_with(it))
}

/// Takes out the files that only come with the data, such as a README or an index in CSV, and gives
/// those that go unread.
pub fn take_extras(files: &mut Vec<InputFile>) -> Vec<InputFile> {
    let of = |family| files.iter().filter(move |file| file.format.family() == family);
    let mut families = [Family::Media, Family::Samples];
    families.sort_by_key(|family| of(*family).map(|file| file.blob.bytes).sum::<u64>());
    let Some((family, stems)) = families.into_iter().rev().find_map(|family| {
        let stems: HashSet<PathBuf> = of(family).map(|file| stem(&file.path)).collect();
        is_the_data(family, &stems, files).then_some((family, stems))
    }) else {
        let mut extras =
            Vec::from_iter(files.extract_if(.., |it| families.contains(&it.format.family())));
        extras.extend(take_outranked(files));
        return extras;
    };
    let is_read = |file: &InputFile| {
        family == Family::Media && is_caption(&file.path) && stems.contains(&stem(&file.path))
    };
    files.extract_if(.., |file| file.format.family() != family).filter(|it| !is_read(it)).collect()
}

fn stem(path: &Path) -> PathBuf {
    Compression::split(path).0.with_extension("")
}

/// Shards or media are the data if no table lies among them, and fewer texts than they are. What
/// img2dataset writes under the name of one of them counts as neither.
fn is_the_data(family: Family, stems: &HashSet<PathBuf>, files: &[InputFile]) -> bool {
    let belongs = |file: &InputFile| {
        let own = stem(&file.path);
        if family == Family::Media {
            let is_json = file.path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
            return stems.contains(&own) && (is_json || is_caption(&file.path));
        }
        // `data.jsonl` beside `data.tar.gz` is more likely to have come out of it.
        let shard = own.to_str().map(|it| it.trim_end_matches("_stats"));
        SHARD_LISTS.iter().any(|name| file.path.ends_with(name))
            || shard
                .is_some_and(|it| it.ends_with(char::is_numeric) && stems.contains(Path::new(it)))
    };
    let is_rival = |file: &&InputFile| {
        matches!(file.format.family(), Family::Lines | Family::Columns)
            && !is_paperwork(file)
            && !belongs(file)
    };
    let (texts, tables): (Vec<_>, Vec<_>) =
        files.iter().filter(is_rival).partition(|file| file.format == Format::Lines(Kind::Text));
    tables.is_empty() && texts.len() < stems.len()
}

/// Plain text is the data, and so is CSV, only if it clearly outweighs what ranks above it.
fn take_outranked(files: &mut Vec<InputFile>) -> Vec<InputFile> {
    let rank = |file: &InputFile| match file.format {
        Format::Lines(Kind::Text) => 2,
        Format::Lines(Kind::Csv | Kind::Tsv) => 1,
        _ => 0,
    };
    let mut sizes = [(0, 0); 3];
    for file in files.iter() {
        let (count, bytes) = &mut sizes[rank(file)];
        (*count, *bytes) =
            (*count + 1, *bytes + if is_paperwork(file) { 0 } else { file.blob.bytes });
    }
    let outweighs = |it: usize, best: usize| {
        let ((count, bytes), (other_count, other_bytes)) = (sizes[it], sizes[best]);
        other_count == 0 || bytes > other_bytes.max(1) * if count > other_count { 1 } else { 100 }
    };
    let best = (1..3).fold(0, |best, it| if outweighs(it, best) { it } else { best });
    files.extract_if(.., |file| rank(file) != best).collect()
}
