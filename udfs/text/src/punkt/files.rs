//! Finds and reads Punkt's parameters in NLTK's data.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use dj_sql_assets::{ModelFile, Place};
use dj_sql_core::{Asset, OperatorError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zip::ZipArchive;

use super::parameters::{Parameters, TABLES};
use super::pickle;

const ARCHIVE: &str = "punkt_tab.zip";
const SITE: &str = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/tokenizers";
/// Far above any of NLTK's files. It bounds what an archive can unpack to.
const LARGEST: u64 = 64 << 20;
/// In the order of [`Language`].
const NAMES: [&str; 4] = ["english", "french", "portuguese", "spanish"];

/// The languages that Data-Juicer splits.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    En,
    Fr,
    Pt,
    Es,
}

/// The parameters of one language, as an asset.
pub trait Model: Asset {
    /// Reads them on first use.
    fn parameters(&self) -> Result<&Parameters, OperatorError>;
}

/// A type for each language, because what is read from a file is shared by type, and an archive
/// holds them all.
struct Of<const LANGUAGE: usize>(Parameters);

impl<const LANGUAGE: usize> Model for ModelFile<Of<LANGUAGE>> {
    fn parameters(&self) -> Result<&Parameters, OperatorError> {
        Ok(&self.get()?.0)
    }
}

impl Language {
    /// Its parameters, wherever NLTK would find them.
    pub fn model(self) -> Box<dyn Model> {
        self.model_at(self.place(|name| std::env::var_os(name)).mirrored())
    }

    pub(super) fn model_at(self, place: Place) -> Box<dyn Model> {
        fn of<const LANGUAGE: usize>(place: Place) -> Box<dyn Model> {
            Box::new(ModelFile::at(place, |path| open(path, NAMES[LANGUAGE]).map(Of::<LANGUAGE>)))
        }
        [of::<0>, of::<1>, of::<2>, of::<3>][self as usize](place)
    }

    /// NLTK has read `punkt_tab` in place of the pickles since 3.9, so that comes first.
    pub(super) fn place(self, variable: impl Fn(&str) -> Option<OsString>) -> Place {
        let folders = data_folders(variable);
        let language = NAMES[self as usize];
        let files = [
            format!("punkt_tab/{language}/ortho_context.tab"),
            ARCHIVE.to_owned(),
            format!("punkt/PY3/{language}.pickle"),
            format!("punkt/{language}.pickle"),
            "punkt.zip".to_owned(),
        ];
        let path = |folder: &PathBuf, file: &str| folder.join("tokenizers").join(file);
        let paths = files.iter().flat_map(|file| folders.iter().map(|folder| path(folder, file)));
        Place {
            name: ARCHIVE.to_owned(),
            candidates: paths.collect(),
            home: path(&folders[0], ARCHIVE),
            addresses: vec![format!("{SITE}/{ARCHIVE}")],
        }
    }
}

/// `nltk.data.path`. The active Python environment stands for `sys.prefix`.
fn data_folders(variable: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let path = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user = path("HOME").or_else(std::env::home_dir);
    let listed = variable("NLTK_DATA").unwrap_or_default();
    let own = std::env::split_paths(&listed).chain(["~/nltk_data".into()]).filter_map(|folder| {
        match folder.strip_prefix("~") {
            Ok(rest) => Some(user.as_ref()?.join(rest)),
            Err(_) => Some(folder).filter(|folder| folder != Path::new("")),
        }
    });
    let python = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(path);
    let python = python.flat_map(|prefix| ["", "share", "lib"].map(|part| prefix.join(part)));
    let system =
        ["/usr/share", "/usr/local/share", "/usr/lib", "/usr/local/lib"].map(PathBuf::from);
    own.chain(python.chain(system).map(|parent| parent.join("nltk_data"))).collect()
}

/// A download has a temporary name, so whatever is not named otherwise is an archive.
fn open(path: &Path, language: &str) -> Result<Parameters, String> {
    let read = |path: &Path| File::open(path).and_then(read_all);
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("tab") => from_tables(|file| read(&path.with_file_name(file))),
        Some("pickle") => pickle::read(&read(path).map_err(|error| error.to_string())?),
        _ => from_archive(path, language),
    }
}

fn from_archive(path: &Path, language: &str) -> Result<Parameters, String> {
    let archive = File::open(path).map_err(Into::into).and_then(ZipArchive::new);
    let mut archive = archive.map_err(|error| error.to_string())?;
    let has = |member: &String| archive.file_names().any(|name| name == member);
    let pickled =
        ["PY3/", ""].map(|it| format!("punkt/{it}{language}.pickle")).into_iter().find(has);
    let mut read = |member: &str| read_all(archive.by_name(member)?);
    match pickled {
        Some(member) => pickle::read(&read(&member).map_err(|error| format!("{member}: {error}"))?),
        None => from_tables(|file| read(&format!("punkt_tab/{language}/{file}")))
            .map_err(|problem| format!("{language}/{problem}")),
    }
}

fn from_tables(mut read: impl FnMut(&str) -> io::Result<Vec<u8>>) -> Result<Parameters, String> {
    let mut parameters = Parameters::default();
    for (table, _, file) in TABLES {
        let bytes = read(file).map_err(|error| format!("{file}: {error}"))?;
        // UTF-16 without a byte order mark would pass for UTF-8.
        let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| format!("{file} is not text in UTF-8"))?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        // Space is not trimmed: one of the English words ends in it.
        let rows = text
            .split(['\n', '\r'])
            .map(|line| -> Vec<_> { line.split_terminator('\t').collect() });
        parameters.extend(table, rows).map_err(|line| {
            let expected = ["one word", "two fields with a tab between them"][table.width() - 1];
            format!("{file}, line {line}: expected {expected}")
        })?;
    }
    Ok(parameters)
}

fn read_all(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(LARGEST).read_to_end(&mut bytes)? as u64 == LARGEST {
        return Err(io::Error::other("it is too large to be one of Punkt's files"));
    }
    Ok(bytes)
}
