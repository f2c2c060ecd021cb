//! How fast a count grows.

use std::collections::VecDeque;
use std::time::Duration;

/// The rate is that of about so much of the latest time.
const WINDOW: Duration = Duration::from_secs(30);

/// The recent changes of a count, each with its time.
#[derive(Default)]
pub struct Rate(VecDeque<(Duration, u64)>);

impl Rate {
    /// Notes the count at the time `now`, and gives its growth in a second, once that is known.
    ///
    /// The first count above zero is only the start, because a job that resumes leaps to it.
    pub fn update(&mut self, now: Duration, count: u64) -> Option<f64> {
        if count > self.0.back().map_or(0, |(_, last)| *last) {
            self.0.push_back((now, count));
        }
        while self.0.len() > 2 && now.saturating_sub(self.0[1].0) > WINDOW {
            self.0.pop_front();
        }
        let (first, second, last) = (self.0.front()?, self.0.get(1)?, self.0.back()?);
        // A model's count moves in rare steps. The wait for one is a slowdown only once it is overdue.
        let time = (last.0 - first.0).max(now.saturating_sub(second.0));
        (!time.is_zero()).then(|| (last.1 - first.1) as f64 / time.as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(counts: impl IntoIterator<Item = (u64, u64)>) -> Option<f64> {
        let mut rate = Rate::default();
        counts.into_iter().fold(None, |_, (at, count)| rate.update(Duration::from_secs(at), count))
    }

    #[test]
    fn what_a_resumed_job_skips_is_not_speed() {
        assert_eq!(after([(0, 0), (1, 9000)]), None);
        assert_eq!(after([(0, 0), (1, 9000), (2, 9010)]), Some(10.0));
    }

    #[test]
    fn it_holds_between_steps_falls_in_a_stall_and_forgets_the_past() {
        assert_eq!(after([(60, 600), (120, 1200), (170, 1200)]), Some(10.0));
        assert_eq!(after([(60, 600), (120, 1200), (240, 1200)]), Some(5.0));
        assert_eq!(after((1..200).map(|at| (at, 100 * at.min(99) + at))), Some(1.0));
    }
}
