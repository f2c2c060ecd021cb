//! Lists of domains, URLs and words, from arguments and from files with one a line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use aho_corasick::AhoCorasick;
use dj_sql_assets::ModelFile;
use dj_sql_core::{Asset, OperatorError};
use xxhash_rust::xxh3::xxh3_64;

use crate::python;

/// One kind of list.
pub trait List: Sized + Send + Sync + 'static {
    /// What it keeps of an entry until it has them all.
    type Entry;

    /// What it keeps of this one.
    fn entry(text: &str) -> Self::Entry;

    /// The list of these.
    fn new(entries: Vec<Self::Entry>) -> io::Result<Self>;

    /// Whether a file that starts with this line can be such a list.
    fn can_start_with(_first: &str) -> bool {
        true
    }

    /// Reads one entry a line.
    fn read(source: impl Read) -> io::Result<Self> {
        let (mut source, mut line, mut entries) =
            (BufReader::new(source), String::new(), Vec::new());
        if source.fill_buf()?.is_empty() {
            return Err(io::Error::other("it is empty. If it is meant to be, put a comment in it"));
        }
        while source.read_line(&mut line)? > 0 {
            if line.contains('\0') {
                return Err(io::Error::other("it is not UTF-8 text"));
            }
            let pieces = line.trim_start_matches('\u{feff}').split('\r');
            for entry in pieces.filter_map(significant) {
                if entries.is_empty() && !Self::can_start_with(entry) {
                    let shown: String = entry.chars().take(60).collect();
                    let problem = format!("a line must be one domain or URL alone, not `{shown}`");
                    return Err(io::Error::other(problem));
                }
                entries.push(Self::entry(entry));
            }
            line.clear();
        }
        Self::new(entries)
    }
}

/// The entry, unless `line` is blank or a comment.
fn significant(line: &str) -> Option<&str> {
    Some(python::strip(line)).filter(|entry| !entry.is_empty() && !line.starts_with('#'))
}

/// The ASCII letters and digits of `text`, in lower case.
pub fn normalized(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).map(|it| it.to_ascii_lowercase()).collect()
}

/// Strings that must match in full, as 8 bytes each whatever their length.
///
/// Among five million, another string is taken for one of them once in 10^12 times.
pub struct Exact(Vec<u64>);

impl Exact {
    /// Whether `text` is on the list.
    pub fn contains(&self, text: &str) -> bool {
        self.0.binary_search(&Self::entry(text)).is_ok()
    }
}

impl List for Exact {
    type Entry = u64;

    fn entry(text: &str) -> u64 {
        xxh3_64(text.as_bytes())
    }

    fn new(mut hashes: Vec<u64>) -> io::Result<Self> {
        hashes.sort_unstable();
        hashes.shrink_to_fit();
        Ok(Self(hashes))
    }

    /// A hosts file, a table or an ad blocker's rules would load, and then block nothing.
    fn can_start_with(first: &str) -> bool {
        let host = first.split('/').next().unwrap_or_default();
        !host.contains(|it: char| it.is_whitespace() || "!\"*,;<[{|".contains(it))
    }
}

/// Whole words, [`normalized`].
pub struct WholeWords(pub Exact);

impl List for WholeWords {
    type Entry = u64;

    fn entry(text: &str) -> u64 {
        Exact::entry(&normalized(text))
    }

    fn new(hashes: Vec<u64>) -> io::Result<Self> {
        Exact::new(hashes).map(Self)
    }
}

/// Parts of words, [`normalized`].
pub struct Subwords(pub AhoCorasick);

impl List for Subwords {
    type Entry = String;

    fn entry(text: &str) -> String {
        normalized(text)
    }

    fn new(parts: Vec<String>) -> io::Result<Self> {
        let parts = parts.iter().filter(|part| !part.is_empty());
        AhoCorasick::new(parts).map(Self).map_err(io::Error::other)
    }
}

/// The lists of one kind that an operator has.
pub struct Lists<T> {
    given: T,
    files: Vec<ModelFile<T>>,
}

impl<T: List> Lists<T> {
    /// These entries, and those of these files. It reads no file.
    pub fn new<'a>(
        entries: &Option<Vec<String>>,
        files: impl IntoIterator<Item = &'a String>,
    ) -> Result<Self, OperatorError> {
        let entries = entries.iter().flatten().filter_map(|entry| significant(entry));
        let given = T::new(entries.map(T::entry).collect());
        let open = |path: &Path| T::read(File::open(path)?);
        Ok(Self {
            given: given.map_err(|error| OperatorError::new(error.to_string()))?,
            files: files.into_iter().map(|name| ModelFile::new(name, open)).collect(),
        })
    }

    /// Its files.
    pub fn assets(&self) -> impl Iterator<Item = &dyn Asset> {
        self.files.iter().map(|file| file as &dyn Asset)
    }

    /// Whether `test` holds for any of the lists.
    pub fn any(&self, test: impl Fn(&T) -> bool) -> Result<bool, OperatorError> {
        let found = test(&self.given);
        self.files.iter().try_fold(found, |found, file| Ok(found || test(file.get()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_one_entry_a_line_however_lines_end() {
        let list = Exact::read("\u{feff}a.com\r\n# note\n\n b.com \rc.com".as_bytes()).unwrap();
        assert_eq!(list.0.len(), 3);
        assert!(["a.com", "b.com", "c.com"].iter().all(|domain| list.contains(domain)));
    }

    #[test]
    fn refuses_an_empty_file_but_not_an_empty_list() {
        assert!(Exact::read(io::empty()).is_err());
        assert!(Exact::read("# none yet".as_bytes()).is_ok());
    }

    #[test]
    fn refuses_lists_in_other_formats() {
        for line in ["0.0.0.0 a.com", "1,a.com", "||a.com^", "*.a.com", "[\"a.com\"]"] {
            let error = Exact::read(format!("# note\n{line}").as_bytes()).err().unwrap();
            assert!(error.to_string().contains(line), "{error}");
        }
    }

    #[test]
    fn refuses_what_is_not_utf8() {
        for bytes in [&b"a\0.\0c\0o\0m\0"[..], b"caf\xe9.fr"] {
            assert!(Exact::read(bytes).err().unwrap().to_string().contains("UTF-8"));
        }
    }
}
