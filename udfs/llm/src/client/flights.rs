//! Equal requests that are in flight together.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use dj_sql_core::OperatorError;

use crate::lock;
use crate::outcome::Outcome;

type Landing = Result<Outcome, OperatorError>;

#[derive(Default)]
pub(super) struct Flights(Mutex<HashMap<String, Arc<OnceLock<Landing>>>>);

impl Flights {
    /// Runs `work`, or waits for the thread that is running it under this `key`. That one heeds a
    /// cancellation for them all.
    pub fn once(&self, key: &str, work: impl FnOnce() -> Landing) -> Landing {
        let flight = lock(&self.0).entry(key.to_owned()).or_default().clone();
        let lead = || {
            let landing = work();
            lock(&self.0).remove(key);
            landing
        };
        flight.get_or_init(lead).clone()
    }
}
