//! A model's `config.json`. The defaults that callers give are transformers'.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::{Error, Result};

const FILE: &str = "config.json";

/// Far above any real model's, and low enough that products of sizes cannot overflow.
const LARGEST_SIZE: i64 = 1 << 24;

/// The file, or one of its sections. A null counts as absent.
#[derive(serde::Deserialize, Default)]
pub struct Config(Map<String, Value>);

pub fn invalid(problem: impl Display) -> Error {
    Error::Model(format!("{FILE}: {problem}"))
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        serde_json::from_slice(&fs::read(folder.join(FILE)).map_err(invalid)?).map_err(invalid)
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = self.0.get(key).unwrap_or(&Value::Null);
        serde::Deserialize::deserialize(value).map_err(|error| invalid(format!("`{key}`: {error}")))
    }

    pub fn get_or<T: DeserializeOwned>(&self, key: &str, default: T) -> Result<T> {
        Ok(self.get(key)?.unwrap_or(default))
    }

    pub fn require<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.get(key)?.ok_or_else(|| invalid(format!("`{key}` is missing")))
    }

    /// A count or a dimension.
    pub fn size(&self, key: &str, default: i64) -> Result<i64> {
        match self.get_or(key, default)? {
            size @ 1..=LARGEST_SIZE => Ok(size),
            other => Err(invalid(format!("`{key}` cannot be {other}"))),
        }
    }

    /// Refuses a setting that is given as anything but the one value that is implemented.
    pub fn expect(&self, key: &str, only: impl Into<Value>) -> Result<()> {
        let only = only.into();
        let is_same = |value: &Value| {
            *value == only || value.as_f64().is_some_and(|number| only.as_f64() == Some(number))
        };
        match self.get::<Value>(key)? {
            Some(value) if !is_same(&value) => {
                Err(invalid(format!("`{key}`: {value} is not supported")))
            }
            _ => Ok(()),
        }
    }

    /// The class that saved the checkpoint, or nothing.
    pub fn architecture(&self) -> Result<String> {
        let names: Vec<String> = self.get_or("architectures", Vec::new())?;
        Ok(names.into_iter().next().unwrap_or_default())
    }

    /// The number of outputs of a classification head.
    pub fn classes(&self) -> Result<i64> {
        match self.get::<Map<String, Value>>("id2label")? {
            Some(labels) if !labels.is_empty() => Ok(labels.len() as i64),
            _ => self.size("num_labels", 2),
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }
}
