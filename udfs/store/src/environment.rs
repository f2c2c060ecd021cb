//! The environment variables that configure the stores.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use url::Url;

use crate::failure::{Failure, Result};

/// An empty variable counts as unset.
#[derive(Clone)]
pub(crate) struct Environment(BTreeMap<String, String>);

impl Environment {
    pub fn new(variables: impl Iterator<Item = (String, String)>) -> Self {
        let trimmed = variables.map(|(name, value)| (name, value.trim().to_owned()));
        let mut variables = BTreeMap::from_iter(trimmed);
        variables.retain(|_, value| !value.is_empty());
        Self(variables)
    }

    pub fn of_process() -> Self {
        Self::new(std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    pub fn starting_with(&self, start: &str) -> impl Iterator<Item = (&str, &str)> {
        let all = self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        all.filter(move |(name, _)| name.starts_with(start))
    }

    pub fn is_on(&self, name: &str) -> bool {
        let value = self.get(name).unwrap_or_default().to_lowercase();
        matches!(&*value, "1" | "true" | "on" | "yes" | "y")
    }

    pub fn in_home(&self, path: &str) -> Option<PathBuf> {
        Some(PathBuf::from(self.get("HOME")?).join(path))
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        let path = self.get(name)?;
        path.strip_prefix("~/").map_or(Some(path.into()), |rest| self.in_home(rest))
    }

    pub fn seconds(&self, name: &str, default: u64) -> Result<Duration> {
        let Some(text) = self.get(name) else { return Ok(Duration::from_secs(default)) };
        let seconds = text.parse::<f64>().ok().filter(|it| *it > 0.0 && *it <= 86_400.0);
        seconds.map(Duration::from_secs_f64).ok_or_else(|| {
            Failure::invalid(format!("{name} must be a number of seconds, up to 86400"))
        })
    }
}

/// The URL of a server, without a final slash. As in Arrow, a bare host means https.
pub(crate) fn endpoint(setting: &str, text: &str) -> Result<String> {
    let scheme = if text.contains("://") { "" } else { "https://" };
    let url = Url::parse(&format!("{scheme}{text}")).ok().filter(|url| {
        let is_bare = url.query().is_none() && url.fragment().is_none();
        is_bare && url.scheme().starts_with("http") && url.as_str().parse::<http::Uri>().is_ok()
    });
    url.map(|url| url.as_str().trim_end_matches('/').to_owned())
        .ok_or_else(|| Failure::invalid(format!("{setting} is not the URL of a server")))
}
