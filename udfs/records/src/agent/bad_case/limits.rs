//! The limits for one row, from the arguments and from a file of calibrated ones.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use dj_sql_core::{Analyzer, Document};
use dj_sql_text::python::strip;
use serde_json::Value;

use super::AgentBadCaseSignal;
use crate::notice;
use crate::python::{float, int, is_true, shown};

/// A sign that has no limit is off.
pub struct Limits {
    pub tokens: Option<i64>,
    pub latency: Option<i64>,
    pub perplexity: Option<f64>,
}

impl AgentBadCaseSignal {
    /// For a row with these labels.
    pub(super) fn limits(&self, document: &Document<'_>, meta: &Value) -> Limits {
        let file = self.calibration(document).unwrap_or(&Value::Null);
        let model = Some(&meta["agent_request_model"]).filter(|it| is_true(it)).map(shown);
        let model = model.as_deref().map(strip).filter(|name| !name.is_empty());
        let own = model.and_then(|model| file["by_request_model"].get(model));
        let calibrated =
            |key: &str| own.and_then(|it| it.get(key)).unwrap_or(&file["default"][key]);
        let is_on = self.signal_on_high_perplexity;
        let perplexity = float(calibrated("perplexity_high_threshold"))
            .filter(|_| is_on || self.auto_enable_perplexity_from_calibration);
        Limits {
            tokens: self.choose(self.max_total_tokens, int(calibrated("max_total_tokens"))),
            latency: self.choose(self.max_latency_ms, int(calibrated("max_latency_ms"))),
            perplexity: self.choose(is_on.then_some(self.perplexity_high_threshold), perplexity),
        }
    }

    fn choose<T>(&self, manual: Option<T>, calibrated: Option<T>) -> Option<T> {
        if self.calibration_manual_overrides_auto {
            manual.or(calibrated)
        } else {
            calibrated.or(manual)
        }
    }

    /// A recipe may run without the file, since the file is made from the results of a first run.
    fn calibration(&self, document: &Document<'_>) -> Option<&Value> {
        let path = strip(self.calibration_json_path.as_deref()?);
        if !self.auto_calibrate_thresholds || path.is_empty() {
            return None;
        }
        let content = self.calibration.get_or_init(|| read(path));
        if let (Err(why), Ok(situation)) = (content, document.situation()) {
            let message = format!("{} runs without the calibration {path}: {why}", Self::NAME);
            notice::once(situation, &message, &message);
        }
        content.as_ref().ok()
    }
}

fn read(path: &str) -> Result<Value, String> {
    let path = match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(path),
    };
    // Opening a pipe would wait for a writer.
    if !path.is_file() {
        return Err("there is no such file".to_owned());
    }
    let file = File::open(path).map_err(|why| why.to_string())?;
    match serde_json::from_reader(BufReader::new(file)) {
        Ok(Value::Object(members)) => Ok(members.into()),
        Ok(_) => Err("it is not a JSON object".to_owned()),
        Err(why) => Err(format!("it is not JSON, from line {}", why.line())),
    }
}
