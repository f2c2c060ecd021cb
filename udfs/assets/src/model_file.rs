//! A model that is one file.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dj_sql_core::{Asset, OperatorError, Progress};

use crate::Place;
use crate::shared::{Lazy, shared};

type Open<T> = dyn Fn(&Path) -> Result<T, String> + Send + Sync;

/// A file that is read as a `T` on first use. Only [`Asset::fetch`] downloads it.
///
/// All handles of one type for one file share a copy, so a type must have one way to be opened.
pub struct ModelFile<T> {
    place: Place,
    open: Box<Open<T>>,
    value: Lazy<T>,
}

impl<T: Send + Sync + 'static> ModelFile<T> {
    /// The file with this name or path, wherever Data-Juicer would find it.
    ///
    /// `open` also checks a download, which has another name until then. Its error need not name
    /// the file.
    pub fn new<E: Display + 'static>(name: &str, open: fn(&Path) -> Result<T, E>) -> Self {
        Self::at(Place::of_model(name), open)
    }

    /// A file with folders and addresses of its own. See [`Place::mirrored`].
    pub fn at<E: Display + 'static>(place: Place, open: fn(&Path) -> Result<T, E>) -> Self {
        let open = Box::new(move |path: &Path| open(path).map_err(|error| error.to_string()));
        Self { place, open, value: Lazy::default() }
    }

    /// What the file holds.
    pub fn get(&self) -> Result<&T, OperatorError> {
        self.value.get(|| self.read())
    }

    fn read(&self) -> Result<Arc<T>, OperatorError> {
        let path = self.place.find().ok_or_else(|| self.place.missing())?;
        shared(&[path.to_owned()], || {
            // Opening a pipe would wait for ever.
            let opened = if path.is_file() { (self.open)(path) } else { Err("not a file".into()) };
            opened.map_err(|problem| {
                let advice = self
                    .address()
                    .map(|address| format!(". If it is damaged, replace it with {address}"));
                let (path, problem) = (path.display(), problem.trim_end_matches('.'));
                let advice = advice.unwrap_or_default();
                OperatorError::new(format!("cannot read {path}: {problem}{advice}"))
            })
        })
    }
}

impl<T: Send + Sync + 'static> Asset for ModelFile<T> {
    fn name(&self) -> String {
        self.place.name.clone()
    }

    fn address(&self) -> Option<String> {
        self.place.addresses.first().cloned()
    }

    fn path(&self) -> PathBuf {
        self.place.find().unwrap_or(&self.place.home).to_owned()
    }

    fn is_present(&self) -> bool {
        self.place.find().is_some()
    }

    fn fetch(&self, progress: &dyn Progress) -> Result<(), OperatorError> {
        if self.is_present() {
            return Ok(());
        }
        self.place.download(progress, &|path| (self.open)(path).map(drop))
    }

    fn load(&self, _: &dyn Progress) -> Result<(), OperatorError> {
        self.value.load(|| self.read())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;
    use crate::testing::{Reports, Server, reply};

    fn open(path: &Path) -> Result<String, &'static str> {
        fs::read_to_string(path).ok().filter(|text| text.ends_with('.')).ok_or("it has no end")
    }

    fn model(folder: &TempDir, addresses: &[String]) -> ModelFile<String> {
        let (name, home) = ("m.bin".to_owned(), folder.path().join("cache/m.bin"));
        let candidates = vec![folder.path().join("m.bin")];
        ModelFile::at(Place { name, candidates, home, addresses: addresses.to_vec() }, open)
    }

    #[test]
    fn a_missing_file_is_downloaded_only_when_asked() {
        let (folder, server) = (TempDir::new().unwrap(), Server::start(|_| reply(200, &[], "a.")));
        let (address, reports) = (format!("{}/m.bin", server.url), Reports::default());
        let model = model(&folder, std::slice::from_ref(&address));
        let error = model.load(&reports).unwrap_err().to_string();
        for part in ["`m.bin`", &address, model.path().to_str().unwrap(), "assets fetch --config"] {
            assert!(error.contains(part), "{error}");
        }
        assert!(server.requests().is_empty() && !model.is_present());

        for _ in 0..2 {
            model.fetch(&reports).unwrap();
        }
        model.load(&reports).unwrap();
        assert_eq!(model.get().unwrap(), "a.");
        assert_eq!(reports.last(), Some(("m.bin".to_owned(), 2, Some(2))));
        let [request] = &server.requests()[..] else { panic!("one request is enough") };
        assert!(!request.contains("authorization"));
    }

    #[test]
    fn what_is_not_the_file_leaves_nothing_and_the_next_address_is_tried() {
        for (answer, cause) in [
            (reply(200, &[], "\n<!DOCTYPE html>Sign in."), "a web page"),
            (reply(200, &[], ""), "empty"),
            (reply(200, &[], "half"), "it has no end"),
            (reply(200, &[], "a. b.").replace(" b.", ""), "broke off"),
            (reply(404, &[], "Gone."), "404"),
        ] {
            let server = Server::start(move |path| match path {
                "/first" => answer.clone(),
                _ => reply(200, &[], "whole."),
            });
            let addresses = ["first", "second"].map(|path| format!("{}/{path}", server.url));
            let (folder, reports) = (TempDir::new().unwrap(), Reports::default());
            let error = model(&folder, &addresses[..1]).fetch(&reports).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
            assert_eq!(fs::read_dir(folder.path().join("cache")).unwrap().count(), 0);

            model(&folder, &addresses).fetch(&reports).unwrap();
            assert_eq!(model(&folder, &[]).get().unwrap(), "whole.");
        }
    }

    #[test]
    fn handles_share_a_copy_until_the_file_changes() {
        let folder = TempDir::new().unwrap();
        let [first, second, later] = [(); 3].map(|()| model(&folder, &[]));
        fs::write(folder.path().join("m.bin"), "old.").unwrap();
        assert!(std::ptr::eq(first.get().unwrap(), second.get().unwrap()));
        fs::write(first.path(), "newer.").unwrap();
        assert_eq!([later.get().unwrap(), first.get().unwrap()], ["newer.", "old."]);
    }

    #[test]
    fn a_damaged_file_is_named_and_stays() {
        let (folder, reports) = (TempDir::new().unwrap(), Reports::default());
        let (model, path) = (model(&folder, &[]), folder.path().join("m.bin"));
        fs::write(&path, "half").unwrap();
        model.fetch(&reports).unwrap();
        let expected = format!("cannot read {}: it has no end", path.display());
        assert_eq!(model.load(&reports).unwrap_err().to_string(), expected);
        assert_eq!(fs::read_to_string(path).unwrap(), "half");
    }
}
