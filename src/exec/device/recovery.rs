//! What follows from an attempt at a batch: who is to blame for a failure, and what is tried next.
//!
//! A row is blamed only for what it does alone, on a device that has just run a harmless item.

use arrow::array::ArrayRef;

use super::queue::{Batch, News, Queue};

/// An item that kills this many workers is rejected.
const KILLS_TO_REJECT: u32 = 2;
/// A device is retired after this many harmless items in a row have failed on it.
const TRIALS_TO_RETIRE: u32 = 3;
/// Or after this many crashes that no row explains, unless it is the last.
const STRIKES_TO_RETIRE: u32 = 4;
/// With more killers in a row than this, the fault is hardly in the data: before any batch has run,
/// and after. Copies of one bad row are sorted together.
const MOST_KILLERS_AT_FIRST: u32 = 16;
const MOST_KILLERS_LATER: u32 = 1000;

pub enum Attempt {
    Ran(ArrayRef),
    /// The operator failed on something in the batch.
    Refused(String),
    OutOfMemory(String),
    /// With the device's unexplained crashes, if the batch did not run alone.
    Crashed {
        why: String,
        strikes: u32,
        has_hung: bool,
    },
    /// The device could not run a harmless item, so the batch was not tried.
    Unsound(String),
    Fatal(String),
}

/// What there is to do outside the queue.
pub enum Sequel {
    /// Take a crash off this device's record.
    Excuse(usize),
    Notice(String),
}

impl Queue {
    pub fn settle(&mut self, seat: usize, mut batch: Batch, attempt: Attempt) -> Option<Sequel> {
        let (is_single, was_alone) = (batch.picks.len() == 1, batch.history.runs_alone);
        let (tokens, state) = (batch.tokens(), &mut self.seats[seat]);
        state.usage.end();
        if matches!(attempt, Attempt::Ran(_))
            || (was_alone && !matches!(attempt, Attempt::Unsound(_)))
        {
            state.failed_trials = 0;
        }
        let (device, mut sequel) = (state.usage.device, None);
        match attempt {
            Attempt::Ran(outputs) => {
                state.usage.count(batch.items.rows_among(&batch.picks), batch.picks.len());
                state.calm += u32::from(state.ceiling < u64::MAX);
                // The shortage may have passed. If not, the next try comes twice as late.
                if state.calm >= state.calm_needed {
                    state.calm_needed = state.calm_needed.saturating_mul(2);
                    (state.ceiling, state.calm) = (state.ceiling.saturating_mul(2), 0);
                }
                self.killers_in_a_row = 0;
                let picks = std::mem::take(&mut batch.picks);
                batch.tell(News::Outputs(picks, outputs));
                return None;
            }
            Attempt::Fatal(why) => _ = self.failure.get_or_insert(why),
            Attempt::Refused(why) if is_single => {
                batch.tell(News::Rejected(batch.picks[0], why));
                return None;
            }
            Attempt::Refused(_) => self.halve(&mut batch),
            Attempt::OutOfMemory(_) if !is_single => {
                (state.ceiling, state.calm) = (state.ceiling.min(tokens / 2), 0);
                self.halve(&mut batch);
            }
            Attempt::OutOfMemory(why) if was_alone && batch.history.wants_all_memory => {
                batch.history.too_small.push(seat);
                if self.candidates(&batch.history).is_empty() {
                    let why = format!(
                        "this row alone does not fit on {device}: {why}\nFree some memory, leave \
                         the longest rows out, or set `dtype` or `accelerator`."
                    );
                    batch.tell(News::Failed(Some(batch.picks[0]), why));
                    return None;
                }
            }
            Attempt::OutOfMemory(_) => {
                (batch.history.runs_alone, batch.history.wants_all_memory) = (true, true);
            }
            Attempt::Crashed { why, strikes, .. } if !was_alone => {
                let history = &mut batch.history;
                (history.runs_alone, history.avoids) = (true, Some(seat));
                history.accuses = Some((seat, state.accusers.clone()));
                let is_first = !std::mem::replace(&mut state.has_crashed, true);
                if strikes >= STRIKES_TO_RETIRE && self.live().any(|other| other != seat) {
                    sequel = self.retire(seat, why);
                } else if is_first {
                    sequel = Some(Sequel::Notice(format!(
                        "batches on {device} run again, because {why}"
                    )));
                }
            }
            Attempt::Crashed { why, has_hung, .. } => {
                sequel = batch.history.accuses.take().map(|(seat, _)| Sequel::Excuse(seat));
                batch.history.avoids = Some(seat);
                batch.history.kills += u32::from(is_single);
                if batch.history.kills == KILLS_TO_REJECT {
                    self.reject_killer(&batch, why);
                    return sequel;
                } else if has_hung {
                    // Each halving would cost another timeout.
                    while batch.picks.len() > 1 {
                        self.batches.push_front(batch.split_off(batch.picks.len() - 1));
                    }
                } else if !is_single {
                    self.halve(&mut batch);
                }
            }
            Attempt::Unsound(why) => {
                state.failed_trials += 1;
                (batch.history.runs_alone, batch.history.avoids) = (true, Some(seat));
                if state.failed_trials >= TRIALS_TO_RETIRE {
                    sequel = self.retire(seat, why);
                }
            }
        }
        self.seats[seat].usage.retries += 1;
        self.batches.push_front(batch);
        sequel
    }

    /// Queues the second half of `batch`.
    fn halve(&mut self, batch: &mut Batch) {
        self.batches.push_front(batch.split_off(batch.picks.len() / 2));
    }

    fn reject_killer(&mut self, batch: &Batch, why: String) {
        self.killers_in_a_row += 1;
        let has_run = self.seats.iter().any(|seat| seat.usage.batches() > 0);
        let most = if has_run { MOST_KILLERS_LATER } else { MOST_KILLERS_AT_FIRST };
        batch.tell(if self.killers_in_a_row > most {
            News::Failed(
                None,
                format!(
                    "over {most} rows in a row end the worker, so the fault is not theirs: {why}"
                ),
            )
        } else {
            News::Rejected(batch.picks[0], format!("twice, with this row alone, {why}"))
        });
    }

    fn retire(&mut self, seat: usize, why: String) -> Option<Sequel> {
        let usage = &mut self.seats[seat].usage;
        let device = usage.device;
        if usage.retired.replace(why.clone()).is_some() {
            return None;
        }
        if self.live().next().is_some() {
            return Some(Sequel::Notice(format!(
                "{device} keeps failing, so the others go on without it: {why}"
            )));
        }
        self.failure
            .get_or_insert(format!("{device} keeps failing, and no other device is left: {why}"));
        None
    }
}
