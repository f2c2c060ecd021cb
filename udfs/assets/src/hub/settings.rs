//! The environment variables of `huggingface_hub`.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

pub(crate) struct Settings {
    pub cache: PathBuf,
    /// Without a final slash.
    pub endpoint: String,
    pub token: Option<String>,
    pub offline: bool,
    /// How long the server may stay silent.
    pub timeout: Duration,
    pub proxy: Option<ureq::Proxy>,
}

impl Settings {
    pub fn from_environment() -> Self {
        Self { proxy: ureq::Proxy::try_from_env(), ..Self::read(|name| std::env::var(name).ok()) }
    }

    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let text = |name: &str| variable(name).filter(|value| !value.trim().is_empty());
        let user = text("HOME").map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_default();
        let path = |name| {
            text(name)
                .map(|path| path.strip_prefix("~/").map_or((&path).into(), |it| user.join(it)))
        };
        let is_set = |name| {
            text(name).is_some_and(|it| ["1", "on", "yes", "true"].contains(&&*it.to_lowercase()))
        };
        let home = path("HF_HOME").unwrap_or_else(|| {
            path("XDG_CACHE_HOME").unwrap_or_else(|| user.join(".cache")).join("huggingface")
        });
        let token = text("HF_TOKEN").or_else(|| {
            fs::read_to_string(path("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token"))).ok()
        });
        let cache = path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE"));
        let endpoint = text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        let seconds = text("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|it| it.parse::<u32>().ok());
        Self {
            cache: cache.unwrap_or_else(|| home.join("hub")),
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            token: token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()),
            offline: is_set("HF_HUB_OFFLINE") || is_set("TRANSFORMERS_OFFLINE"),
            timeout: Duration::from_secs(seconds.filter(|it| *it > 0).unwrap_or(30).into()),
            proxy: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_variable_places_the_cache() {
        let variables = [
            ("HOME", "/absent", "/absent/.cache/huggingface/hub"),
            ("XDG_CACHE_HOME", "/absent/xdg", "/absent/xdg/huggingface/hub"),
            ("HF_HOME", "~/hf", "/absent/hf/hub"),
            ("HF_HUB_CACHE", "/absent/models", "/absent/models"),
        ];
        for (last, (.., expected)) in variables.iter().enumerate() {
            let settings = Settings::read(|name| {
                Some(variables[..=last].iter().find(|(key, ..)| *key == name)?.1.to_owned())
            });
            assert_eq!(settings.cache, PathBuf::from(expected));
        }
    }
}
