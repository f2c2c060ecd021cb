//! How many requests a server may have in flight.
//!
//! It doubles in each round trip until the server objects. A server that refuses a request has room
//! for those that it has taken, so the window falls to just under their number. Halving it, as TCP
//! does, would leave a quarter of the server idle.

use std::time::Instant;

const FIRST: f64 = 32.0;
/// What a refusal leaves of the requests in flight. The margin makes refusals rare.
const MARGIN: f64 = 0.97;
/// After so many round trips without a cut, it doubles again.
const CALM_ROUNDS: f64 = 12.0;

pub(super) struct Window {
    size: f64,
    most: f64,
    /// Below this it doubles in a round trip, and above it grows by one.
    threshold: f64,
    last_cut: Option<Instant>,
    answers_since_cut: f64,
}

impl Window {
    pub fn new(most: usize) -> Self {
        let most = most.max(1) as f64;
        Self {
            size: FIRST.min(most),
            most,
            threshold: most,
            last_cut: None,
            answers_since_cut: 0.0,
        }
    }

    pub fn size(&self) -> usize {
        self.size as usize
    }

    pub fn answered(&mut self) {
        self.answers_since_cut += 1.0;
        if self.answers_since_cut > CALM_ROUNDS * self.size {
            self.threshold = self.most;
        }
        let gain = if self.size < self.threshold { 1.0 } else { 1.0 / self.size };
        self.size = (self.size + gain).min(self.most);
    }

    /// A request that left at `sent` was refused while the server had so many `others`.
    pub fn refused(&mut self, sent: Instant, others: usize) {
        let share = if self.cut(sent, others) { MARGIN } else { 1.0 };
        self.size = self.size.min((others as f64 * share).ceil()).max(1.0);
    }

    /// The same for one that took too long, perhaps in the server's queue.
    pub fn timed_out(&mut self, sent: Instant, others: usize) {
        if self.cut(sent, others) {
            self.size = (self.size.min(others as f64 + 1.0) / 2.0).max(1.0);
        }
    }

    /// Whether this is news: the requests that left before the last cut fail for the same cause.
    fn cut(&mut self, sent: Instant, others: usize) -> bool {
        let is_news = self.last_cut.is_none_or(|cut| sent > cut);
        if is_news {
            self.last_cut = Some(Instant::now());
            self.threshold = others as f64 / 2.0;
            self.answers_since_cut = 0.0;
        }
        is_news
    }
}
