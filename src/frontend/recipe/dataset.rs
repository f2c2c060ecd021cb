//! A recipe's sources, and how much of each it takes.

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use dj_sql_core::Values;
use dj_sql_select::MIX;
use dj_sql_store::{S3Keys, is_remote};
use serde::Deserialize;
use serde_json::Value;

use crate::io::files::{Files, Tag};
use crate::io::listing;
use crate::io::storage::expand_home;
use crate::quoting;

/// A fuzzer invents paths, and must not walk the disk with them.
const MAY_LOOK: bool = !cfg!(fuzzing);

/// The recipe's key `dataset`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Configs {
    configs: Vec<Config>,
    max_sample_num: Option<Value>,
}

#[derive(Deserialize)]
struct Config {
    #[serde(rename = "type")]
    kind: Option<String>,
    source: Option<String>,
    path: Option<String>,
    weight: Option<f64>,
    #[serde(flatten)]
    others: Values,
}

#[derive(Default)]
pub struct Dataset {
    pub locations: Vec<String>,
    /// The credentials of those that have their own.
    pub keys: Vec<(String, S3Keys)>,
    /// An argument of `mix`, and its value for each location.
    draws: Option<(&'static str, Vec<Value>)>,
}

/// Neighbouring sources that have one format, and so are one table.
pub struct Part {
    pub files: Files,
    draws: Values,
}

impl Dataset {
    /// `dataset_path`: a location, or several with a weight before any of them.
    pub fn of_path(text: &str) -> Self {
        let (words, whole) =
            (words(text), Self { locations: vec![expand_home(text)], ..Self::default() });
        if words.len() < 2 || exists(&expand_home(text)) {
            return whole;
        }
        let (mut locations, mut weights, mut weight) = (Vec::new(), Vec::new(), None);
        for word in words {
            match word.parse::<f64>().ok().filter(|number| number.is_finite()) {
                Some(number) if weight.is_none() => weight = Some(number.max(0.0)),
                _ => {
                    locations.push(expand_home(&word));
                    weights.push(weight.take().unwrap_or(1.0));
                }
            }
        }
        // It may be one path with spaces, which is then the one to report as missing.
        let is_weighted = weights.iter().any(|weight| *weight != 1.0);
        let is_one_address = is_remote(text)
            && locations.iter().filter(|it| is_remote(it) || exists(it)).count() < 2;
        if weight.is_some()
            || is_one_address
            || !(is_weighted || locations.iter().any(|it| is_remote(it) || exists(it)))
        {
            return whole;
        }
        let draws =
            is_weighted.then(|| ("weights", weights.into_iter().map(Value::from).collect()));
        Self { locations, draws, keys: Vec::new() }
    }

    /// `dataset`. Adds to `ignored` what is accepted and does nothing.
    pub fn of_configs(value: &Value, ignored: &mut Vec<String>) -> Result<Self> {
        if !value.is_object() {
            return plan_err!("`dataset`: expected `configs`, with a list of sources");
        }
        let Configs { mut configs, max_sample_num } = Configs::deserialize(value)
            .map_err(|error| plan_datafusion_err!("`dataset`: {error}"))?;
        let (mut locations, mut keys) = (Vec::new(), Vec::new());
        for (number, config) in (1..).zip(&mut configs) {
            let Some(path) = &config.path else {
                return plan_err!("`dataset`: source {number} has no `path`");
            };
            match (config.kind.as_deref(), config.source.as_deref()) {
                (Some("local") | None, _) => {}
                (Some("remote"), _) if is_remote(path) => {}
                (Some("remote"), Some("huggingface")) => {
                    return plan_err!(
                        "`dataset`: name the files of a data set on Hugging Face, as in hf://datasets/{path}/data/train-*"
                    );
                }
                (Some(kind), _) => {
                    return plan_err!(
                        "`dataset`: the type `{kind}` is not supported for source {number}, only `local`, and `remote` with an address such as s3://"
                    );
                }
            }
            keys.extend(take_s3_keys(&mut config.others)?.map(|it| (path.clone(), it)));
            ignored.extend(config.others.keys().cloned());
            locations.push(expand_home(path));
        }
        let weights: Vec<f64> = configs.iter().map(|config| config.weight.unwrap_or(1.0)).collect();
        let sum: f64 = weights.iter().sum();
        if sum <= 0.0 || weights.iter().any(|weight| *weight < 0.0) {
            return plan_err!(
                "`dataset`: it needs a source with a positive weight, and none negative"
            );
        }
        let Some(most) = max_sample_num else {
            if weights.iter().any(|weight| *weight != 1.0) {
                ignored.push("weight (without max_sample_num)".to_owned());
            }
            return Ok(Self { locations, keys, draws: None });
        };
        let Some(most) =
            most.as_f64().filter(|it| *it >= 1.0 && it.fract() == 0.0).map(|it| it as u64)
        else {
            return plan_err!("`max_sample_num`: expected a positive integer, found {most}");
        };
        let mut left = most;
        let rows = weights.iter().map(|weight| {
            let rows = left.min((most as f64 * (weight / sum)).ceil() as u64);
            left -= rows;
            Value::from(rows)
        });
        Ok(Self { locations, keys, draws: Some(("rows", rows.collect())) })
    }

    /// Its tables, each of which is read `like` this.
    pub fn parts(&self, like: &Files) -> Vec<Part> {
        let files = |locations: &[String]| Files { locations: locations.to_vec(), ..like.clone() };
        let format = |location: &String| {
            (MAY_LOOK && self.locations.len() > 1)
                .then(|| listing::family(location, &like.suffixes))?
        };
        let (formats, mut start): (Vec<_>, _) = (self.locations.iter().map(format).collect(), 0);
        let parts = formats.chunk_by(PartialEq::eq).map(|run| {
            let range = start..start + run.len();
            start = range.end;
            let mut part =
                Part { files: files(&self.locations[range.clone()]), draws: Values::new() };
            if let Some((name, draws)) = &self.draws {
                part.files.tags.push(Tag::Source);
                part.draws.insert((*name).to_owned(), draws[range].into());
            }
            part
        });
        parts.collect()
    }
}

impl Part {
    /// Whether it had any.
    pub fn forget_draws(&mut self) -> bool {
        !std::mem::take(&mut self.draws).is_empty()
    }

    /// The query for its rows, given the one for all that have a text.
    pub fn sql(&self, all: String) -> String {
        match self.draws.is_empty() {
            true => all,
            false => {
                format!("SELECT * FROM {}", quoting::call(MIX, format!("({all})"), &self.draws))
            }
        }
    }
}

fn exists(location: &str) -> bool {
    MAY_LOOK && listing::exists(location)
}

/// Takes Data-Juicer's keys for S3 out of `members`. No error repeats a value.
pub fn take_s3_keys(members: &mut Values) -> Result<Option<S3Keys>> {
    let mut take = |name: &str| match members.shift_remove(name) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text).filter(|it| !it.is_empty())),
        Some(_) => plan_err!("`{name}`: expected text. Put it in quotes."),
    };
    let keys = S3Keys {
        aws_access_key_id: take("aws_access_key_id")?,
        aws_secret_access_key: take("aws_secret_access_key")?,
        aws_session_token: take("aws_session_token")?,
        aws_region: take("aws_region")?,
        endpoint_url: take("endpoint_url")?,
    };
    Ok((keys != S3Keys::default()).then_some(keys))
}

/// As a shell splits them: at white space that is neither in quotes nor after a backslash.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut quote, mut characters) = (vec![String::new()], None, text.chars());
    while let Some(character) = characters.next() {
        let last = words.len() - 1;
        match (character, quote) {
            (_, Some(open)) if character == open => quote = None,
            ('\'' | '"', None) => quote = Some(character),
            ('\\', None) => words[last].extend(characters.next()),
            (_, None) if character.is_whitespace() => words.push(String::new()),
            _ => words[last].push(character),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_can_list_sources_with_weights() {
        let dataset = Dataset::of_path(r#"0.2 a.jsonl "b c.jsonl" 2 d\ e.jsonl"#);
        assert_eq!(dataset.locations, ["a.jsonl", "b c.jsonl", "d e.jsonl"]);
        assert_eq!(dataset.draws, Some(("weights", vec![json!(0.2), json!(1.0), json!(2.0)])));
        assert_eq!(Dataset::of_path("my data.jsonl").locations, ["my data.jsonl"]);
    }

    #[test]
    fn each_source_gets_its_share_rounded_up_of_what_is_left() {
        let configs = json!([{"path": "a", "weight": 1}, {"path": "b", "weight": 3}]);
        let value = json!({"configs": configs, "max_sample_num": 7});
        let dataset = Dataset::of_configs(&value, &mut Vec::new()).unwrap();
        assert_eq!(dataset.draws, Some(("rows", vec![json!(2), json!(5)])));
    }
}
