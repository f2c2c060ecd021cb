//! How busy devices have been of late.

use std::collections::VecDeque;
use std::time::Duration;

/// A share is that of about so much of the latest time.
const WINDOW: Duration = Duration::from_secs(3);

/// Each device, and for how long it has had work.
type Busy = Vec<(String, Duration)>;

/// Recent looks at the devices, each with its time.
#[derive(Default)]
pub struct Load(VecDeque<(Duration, Busy)>);

impl Load {
    /// Notes `busy` at the time `now`, and gives each device's share of the time, once that is known.
    pub fn update(&mut self, now: Duration, busy: Busy) -> Vec<(String, f64)> {
        while self.0.get(1).is_some_and(|(time, _)| now.saturating_sub(*time) >= WINDOW) {
            self.0.pop_front();
        }
        let share = |(device, time): &(String, Duration)| {
            let (then, before) = self.0.front().filter(|(then, _)| *then < now)?;
            let (_, before) = before.iter().find(|(other, _)| other == device)?;
            // Two models can have work on one device at once.
            let share = time.saturating_sub(*before).div_duration_f64(now - *then).min(1.0);
            Some((device.clone(), share))
        };
        let shares = busy.iter().filter_map(share).collect();
        self.0.push_back((now, busy));
        shares
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_that_has_gone_idle_soon_shows_it() {
        let mut load = Load::default();
        let shares = [0, 1, 2, 2, 2, 2].into_iter().zip(0..).map(|(busy, now)| {
            let busy = vec![("cuda:0".to_owned(), Duration::from_secs(busy))];
            load.update(Duration::from_secs(now), busy).pop().map(|(_, it)| (100.0 * it) as u8)
        });
        let expected = [None, Some(100), Some(100), Some(66), Some(33), Some(0)];
        assert_eq!(shares.collect::<Vec<_>>(), expected);
    }
}
