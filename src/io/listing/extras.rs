//! Tells the data in a folder from what only comes with it.

use std::path::Path;

use dj_sql_formats::Kind;

use crate::io::format::Format;
use crate::io::input_file::InputFile;
use crate::io::output::STATS_SUFFIX;

const PAPERWORK: [&str; 3] = ["README", "LICEN", "CHANGELOG"];
/// Files in which Hugging Face describes the data set around them.
const DESCRIPTIONS: [&str; 3] = ["dataset_info.json", "dataset_infos.json", "dataset_dict.json"];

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

/// Takes out the files that only come with the data, such as a README or an index in CSV. Plain text
/// is the data, and so is CSV, only if it clearly outweighs what ranks above it.
pub fn take_extras(files: &mut Vec<InputFile>) -> Vec<InputFile> {
    let rank = |file: &InputFile| match file.format {
        Format::Parquet | Format::Arrow | Format::Lines(Kind::Json) => 0,
        Format::Lines(Kind::Csv | Kind::Tsv) => 1,
        Format::Lines(Kind::Text) => 2,
    };
    let mut sizes = [(0, 0); 3];
    for file in files.iter() {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        let is_paperwork = rank(file) == 2 && PAPERWORK.iter().any(|it| name.starts_with(it));
        let (count, bytes) = &mut sizes[rank(file)];
        (*count, *bytes) = (*count + 1, *bytes + if is_paperwork { 0 } else { file.blob.bytes });
    }
    let outweighs = |it: usize, best: usize| {
        let ((count, bytes), (other_count, other_bytes)) = (sizes[it], sizes[best]);
        other_count == 0 || bytes > other_bytes.max(1) * if count > other_count { 1 } else { 100 }
    };
    let best = (1..3).fold(0, |best, it| if outweighs(it, best) { it } else { best });
    files.extract_if(.., |file| rank(file) != best).collect()
}
