//! Keeps the keys among an operator's arguments out of plans, messages and run folders.
//!
//! A key is swapped for a numbered placeholder as soon as it is read, and only the operator itself
//! gets it back. To another process the placeholder means that the argument was left out.

use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use dj_sql_core::Values;
use dj_sql_store::redact;
use serde_json::Value;

use crate::lock;

const NAMES: [&str; 5] =
    ["api_key", "aws_access_key_id", "aws_secret_access_key", "aws_session_token", "Authorization"];
const PLACEHOLDER: [&str; 2] = ["<secret ", ">"];

/// Each with its number.
static SECRETS: Mutex<Vec<(u64, String)>> = Mutex::new(Vec::new());
static IS_SHARED: AtomicBool = AtomicBool::new(false);

/// For a process that runs the jobs of several users. Its numbers then cannot be guessed, or be met
/// in SQL that another process has printed.
pub fn serve_others() {
    IS_SHARED.store(true, Ordering::Relaxed);
}

fn number_in(text: &str) -> Option<u64> {
    text.strip_prefix(PLACEHOLDER[0])?.strip_suffix(PLACEHOLDER[1])?.parse().ok()
}

/// Replaces `text`, a value of the argument or member called `name`, if it is a secret.
pub fn hide_text(name: &str, text: &mut String) {
    let is_address = matches!(name, "base_url" | "api_url");
    let is_secret = NAMES.contains(&name) || (is_address && redact(text) != **text);
    if is_secret && !text.is_empty() && number_in(text).is_none() {
        let mut secrets = lock(&SECRETS);
        let known = secrets.iter().find(|(_, it)| it == text).map(|(number, _)| *number);
        let number = known.unwrap_or_else(|| {
            let (count, is_shared) = (secrets.len() as u64, IS_SHARED.load(Ordering::Relaxed));
            let number = if is_shared { RandomState::new().hash_one(count) } else { count };
            secrets.push_mut((number, text.clone())).0
        });
        *text = format!("{}{number}{}", PLACEHOLDER[0], PLACEHOLDER[1]);
    }
}

pub fn hide(values: &mut Values) {
    fn within(name: &str, value: &mut Value) {
        match value {
            Value::String(text) => hide_text(name, text),
            Value::Array(items) => items.iter_mut().for_each(|item| within(name, item)),
            Value::Object(members) => hide(members),
            _ => {}
        }
    }
    values.iter_mut().for_each(|(name, value)| within(name, value));
}

/// The key that `text` stands for, if it is a placeholder.
pub fn revealed(text: &str) -> Option<String> {
    let number = number_in(text)?;
    lock(&SECRETS).iter().find(|(own, _)| *own == number).map(|(_, secret)| secret.clone())
}

pub fn reveal(values: &mut Values) {
    /// Whether the value is to stay.
    fn within(value: &mut Value) -> bool {
        match value {
            Value::String(text) if number_in(text).is_some() => {
                return revealed(text).map(|secret| *text = secret).is_some();
            }
            Value::Array(items) => items.retain_mut(within),
            Value::Object(members) => reveal(members),
            _ => {}
        }
        true
    }
    values.retain(|_, value| within(value));
}

/// Whether `sql` has a placeholder.
pub fn are_in(sql: &str) -> bool {
    sql.contains(&format!("'{}", PLACEHOLDER[0]))
}

/// Whether `sql`, which has not been parsed, may give a key.
pub fn may_be_in(sql: &str) -> bool {
    let mut words = sql.split(|it: char| !it.is_alphanumeric() && it != '_');
    words.any(|word| NAMES.iter().any(|name| name.eq_ignore_ascii_case(word)))
}

/// Whether `text` is a key that has been hidden.
pub fn is_secret(text: &str) -> bool {
    lock(&SECRETS).iter().any(|(_, secret)| secret == text)
}
