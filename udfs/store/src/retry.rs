//! When a failed request is sent again.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use crate::environment::Environment;
use crate::failure::{Failure, Outlook, Result};

const VARIABLE: &str = "DJ_SQL_STORE_RETRIES";
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const LONGEST_REQUESTED_PAUSE: Duration = Duration::from_secs(60);

/// The only retries there are. Those of `object_store` are off: they miss a listing that is cut
/// short, and take minutes over a wrong endpoint.
#[derive(Clone, Copy)]
pub(crate) struct Retries(u32);

impl Retries {
    pub fn of(environment: &Environment) -> Result<Self> {
        let count = environment.get(VARIABLE).map_or(Ok(10), str::parse);
        count.map(Self).map_err(|_| Failure::invalid(format!("{VARIABLE} must be a whole number")))
    }

    pub fn at_most(self, count: u32) -> Self {
        Self(self.0.min(count))
    }

    pub async fn run<T, F>(self, mut attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut done = 0;
        loop {
            let failure = match attempt().await {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            };
            match failure.outlook {
                Outlook::Passing if done < self.0 => {}
                Outlook::Doubtful if done < self.0.min(2) => {}
                Outlook::Passing => {
                    let message =
                        format!("{failure}, after {done} retries. {VARIABLE} sets how many.");
                    return Err(failure.saying(message));
                }
                _ => return Err(failure),
            }
            let requested = failure.refusal.and_then(|it| it.retry_after).unwrap_or_default();
            tokio::time::sleep(pause(done).max(requested.min(LONGEST_REQUESTED_PAUSE))).await;
            done += 1;
        }
    }
}

/// Up to half is left off at random, so that requests that failed together do not return together.
fn pause(retries: u32) -> Duration {
    let full = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(retries)).min(LONGEST_PAUSE);
    full.mul_f64(1.0 - (RandomState::new().hash_one(retries) % 500) as f64 / 1000.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit() {
        for (retries, millis) in [(0, 100), (3, 800), (8, 15_000), (u32::MAX, 15_000)] {
            let full = Duration::from_millis(millis);
            assert!((full / 2..=full).contains(&pause(retries)), "{retries}");
        }
    }
}
