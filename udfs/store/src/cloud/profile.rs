//! The files in which AWS's command line keeps its settings.

use std::collections::HashMap;
use std::fs;

use super::keys::S3Keys;
use crate::environment::Environment;

/// What the profile in use holds. The file of credentials overrides the other.
pub(super) fn read(environment: &Environment) -> S3Keys {
    let profile = environment.get("AWS_PROFILE").unwrap_or("default");
    let text = |variable, default| {
        let path = environment.path(variable).or_else(|| environment.in_home(default));
        path.and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default()
    };
    let config = text("AWS_CONFIG_FILE", ".aws/config");
    let credentials = text("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials");
    let (config, credentials) = (section(&config, profile), section(&credentials, profile));
    let with_keys =
        if credentials.contains_key("aws_access_key_id") { &credentials } else { &config };
    let secret = |name| with_keys.get(name).map(|value| (*value).to_owned());
    let setting =
        |name| credentials.get(name).or(config.get(name)).map(|value| (*value).to_owned());
    S3Keys {
        aws_access_key_id: secret("aws_access_key_id"),
        aws_secret_access_key: secret("aws_secret_access_key"),
        aws_session_token: secret("aws_session_token"),
        aws_region: setting("region"),
        endpoint_url: setting("endpoint_url"),
    }
}

fn section<'a>(text: &'a str, profile: &str) -> HashMap<&'a str, &'a str> {
    let mut settings = HashMap::new();
    let mut is_inside = false;
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((title, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_inside = title.strip_prefix("profile ").unwrap_or(title).trim() == profile;
        } else if let Some((name, value)) = line.split_once('=').filter(|_| is_inside) {
            settings.insert(name.trim(), value.trim());
        }
    }
    settings
}
