//! Where Data-Juicer keeps its files, and where it gets them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::hub::is_plain_path;

const PUBLIC: &str = "https://dail-wlcb.oss-cn-wulanchabu.aliyuncs.com/data_juicer";
const FASTTEXT: &str = "https://dl.fbaipublicfiles.com/fasttext/supervised-models";
const KENLM: &str = "https://huggingface.co/edugp/kenlm/resolve/main/wikipedia";

const EXTERNAL: &str = "DATA_JUICER_EXTERNAL_MODELS_HOME";

/// Where a file is looked for, where it belongs, and where it is published.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    /// What messages call it.
    pub name: String,
    /// The paths that are tried before `home`, in order.
    pub candidates: Vec<PathBuf>,
    /// Where a download goes.
    pub home: PathBuf,
    /// The URLs of the file itself, in the order that they are tried.
    pub addresses: Vec<String>,
}

impl Place {
    /// That of a model which Data-Juicer knows by this name or path.
    pub(crate) fn of_model(name: &str) -> Self {
        Environment::current().model(name)
    }

    /// With the file under `$DJ_SQL_ASSET_MIRROR` for its only address, if that is set.
    pub fn mirrored(self) -> Self {
        Self { addresses: Environment::current().mirrored(self.addresses), ..self }
    }

    /// The first of its paths at which there is something.
    pub(crate) fn find(&self) -> Option<&Path> {
        self.candidates.iter().chain([&self.home]).find(|path| path.exists()).map(|path| &**path)
    }
}

type Lookup<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// The environment variables that place files.
pub(crate) struct Environment<'a>(pub Lookup<'a>);

impl Environment<'_> {
    pub fn current() -> Self {
        Self(&|name| std::env::var_os(name))
    }

    fn path(&self, variable: &str) -> Option<PathBuf> {
        self.0(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    fn cache(&self, variable: &str, folder: &str) -> PathBuf {
        self.path(variable).unwrap_or_else(|| {
            let root = self.path("DATA_JUICER_CACHE_HOME").unwrap_or_else(|| {
                self.path("CACHE_HOME").unwrap_or_else(|| "~/.cache".into()).join("data_juicer")
            });
            match (root.strip_prefix("~"), self.path("HOME").or_else(std::env::home_dir)) {
                (Ok(rest), Some(user)) => user.join(rest).join(folder),
                _ => root.join(folder),
            }
        })
    }

    fn mirrored(&self, addresses: Vec<String>) -> Vec<String> {
        let file = addresses.first().and_then(|address| address.rsplit('/').next());
        match (self.path("DJ_SQL_ASSET_MIRROR"), file) {
            (Some(base), Some(file)) => {
                vec![format!("{}/{file}", base.to_string_lossy().trim_end_matches('/'))]
            }
            _ => addresses,
        }
    }

    pub fn model(&self, name: &str) -> Place {
        let external = self.path(EXTERNAL).unwrap_or_default();
        let external = external.to_string_lossy();
        let folders = external.split(':').map(str::trim).filter(|folder| !folder.is_empty());
        let candidates = [""].into_iter().chain(folders).map(|folder| Path::new(folder).join(name));
        let own = &*format!("{PUBLIC}/models");
        let sites = match name {
            _ if name.contains('/') || !is_plain_path(name) => vec![],
            "lid.176.bin" => vec![own, FASTTEXT],
            _ if name.ends_with(".sp.model") || name.ends_with(".arpa.bin") => vec![own, KENLM],
            _ if name.starts_with("punkt.") && name.ends_with(".pickle") => vec![own],
            _ => vec![],
        };
        Place {
            name: name.to_owned(),
            candidates: candidates.collect(),
            home: self.cache("DATA_JUICER_MODELS_CACHE", "models").join(name),
            addresses: self.mirrored(sites.iter().map(|site| format!("{site}/{name}")).collect()),
        }
    }

    /// That of the published list of a `kind`, in `folder` or else in the cache.
    pub fn word_list(&self, kind: &str, folder: Option<&str>) -> Place {
        let name = format!("{kind}.json");
        let cache = || self.cache("DATA_JUICER_ASSETS_CACHE", "assets");
        Place {
            candidates: Vec::new(),
            home: folder.map_or_else(cache, PathBuf::from).join(&name),
            addresses: self.mirrored(vec![format!("{PUBLIC}/{name}")]),
            name,
        }
    }

    /// Where a user's own copy of a hub model would be. Data-Juicer takes the variable for one
    /// folder here, and for a list of them above.
    pub fn external_repository(&self, name: &str) -> Option<PathBuf> {
        self.path(EXTERNAL).map(|folder| folder.join(name))
    }
}

#[cfg(test)]
pub(crate) fn with_variables<T>(pairs: &[(&str, &str)], work: impl Fn(Environment) -> T) -> T {
    work(Environment(&|name| Some(pairs.iter().find(|(key, _)| *key == name)?.1.into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_variable_places_the_cache() {
        let variables = [
            (("HOME", "/me"), "/me/.cache/data_juicer/models/a"),
            (("CACHE_HOME", "/cache"), "/cache/data_juicer/models/a"),
            (("DATA_JUICER_CACHE_HOME", "~/dj"), "/me/dj/models/a"),
            (("DATA_JUICER_MODELS_CACHE", "/models"), "/models/a"),
        ];
        for (last, (_, expected)) in variables.iter().enumerate() {
            let set = Vec::from_iter(variables[..=last].iter().map(|(pair, _)| *pair));
            assert_eq!(with_variables(&set, |it| it.model("a").home), Path::new(expected));
        }
    }

    #[test]
    fn the_name_as_a_path_and_each_external_folder_come_first() {
        let place = with_variables(&[(EXTERNAL, "/one:: /two ")], |it| it.model("a"));
        assert_eq!(place.candidates, ["a", "/one/a", "/two/a"].map(PathBuf::from));
    }

    #[test]
    fn a_mirror_replaces_both_addresses_and_a_private_file_has_none() {
        let addresses =
            |set: &[(&str, &str)], name| with_variables(set, |it| it.model(name).addresses);
        let public = [format!("{PUBLIC}/models/zh.sp.model"), format!("{KENLM}/zh.sp.model")];
        assert_eq!(addresses(&[], "zh.sp.model"), public);
        let mirror = [("DJ_SQL_ASSET_MIRROR", "http://127.0.0.1:1/m/")];
        assert_eq!(addresses(&mirror, "lid.176.bin"), ["http://127.0.0.1:1/m/lid.176.bin"]);
        for private in ["mine.bin", "folder/en.sp.model", "a?.sp.model"] {
            assert!(addresses(&mirror, private).is_empty(), "{private}");
        }
    }
}
