//! The memory of one device, as all operators of all jobs draw on it.
//!
//! A claim lasts for one batch, and whoever holds one waits for nothing else. So claims cannot
//! deadlock, however the operators are arranged.

use dj_sql_wire::Weights;

/// What one batch needs while it runs.
#[derive(Debug, Clone, Default)]
pub struct Claim {
    /// The network and its bytes. It stays on the device afterwards.
    pub weights: Option<(Weights, u64)>,
    /// The bytes beside that. More than the device has means all of it.
    pub working: u64,
    /// Whether no other batch may run meanwhile.
    pub is_exclusive: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Admission {
    /// It may run once these networks are unloaded.
    Granted(Vec<Weights>),
    /// It fits once other batches have ended.
    Wait,
    /// Its weights alone are more than the device has.
    TooLarge,
}

#[derive(Debug)]
struct Resident {
    weights: Weights,
    bytes: u64,
    users: usize,
    /// Whether a batch has run on it, which shows that it has loaded.
    has_run: bool,
}

#[derive(Debug)]
pub struct Ledger {
    capacity: u64,
    /// The least recently used first.
    residents: Vec<Resident>,
    working: u64,
    running: usize,
    is_held_exclusively: bool,
}

impl Default for Ledger {
    fn default() -> Self {
        let residents = Vec::new();
        Self { capacity: u64::MAX, residents, working: 0, running: 0, is_held_exclusively: false }
    }
}

impl Ledger {
    pub fn is_idle(&self) -> bool {
        self.running == 0
    }

    fn committed(&self) -> u64 {
        self.residents.iter().map(|resident| resident.bytes).sum::<u64>() + self.working
    }

    /// Takes note that the device has `free` bytes free, and gives the bytes that are the engine's
    /// to share out: those and what it holds itself.
    pub fn measure(&mut self, free: u64, total: u64) -> u64 {
        // What running batches really hold is not known, so a reading among them says little.
        if self.is_idle() || self.capacity == u64::MAX {
            let held = self.committed();
            self.capacity = free.saturating_add(held).min(total).max(held);
        }
        self.capacity
    }

    /// Grants `claim` if it can, after cutting it to the size of the device.
    pub fn admit(&mut self, claim: &mut Claim) -> Admission {
        let wanted = claim.weights.as_ref().map(|(weights, _)| weights);
        let own = self.residents.iter().find(|resident| Some(&resident.weights) == wanted);
        let bytes = own.map(|own| own.bytes).or(claim.weights.as_ref().map(|(_, bytes)| *bytes));
        let Some(room) = self.capacity.checked_sub(bytes.unwrap_or(0)) else {
            return Admission::TooLarge;
        };
        claim.working = claim.working.min(room);
        let others = || self.residents.iter().filter(|other| Some(&other.weights) != wanted);
        let in_use: u64 = others().filter(|other| other.users > 0).map(|other| other.bytes).sum();
        let is_shut_out = self.is_held_exclusively || (claim.is_exclusive && !self.is_idle());
        let spare = (room - claim.working).checked_sub(in_use + self.working);
        let Some(mut spare) = spare.filter(|_| !is_shut_out) else { return Admission::Wait };

        let mut evicted = Vec::new();
        for idle in others().rev().filter(|other| other.users == 0) {
            // No batch will ask again for a model whose files have changed.
            let is_outdated = wanted.is_some_and(|wanted| {
                wanted.path == idle.weights.path && wanted.stamp != idle.weights.stamp
            });
            match spare.checked_sub(idle.bytes) {
                _ if is_outdated => evicted.push(idle.weights.clone()),
                Some(rest) => spare = rest,
                None => {
                    // Nothing older outlives it.
                    spare = 0;
                    evicted.push(idle.weights.clone());
                }
            }
        }
        self.residents.retain(|resident| !evicted.contains(&resident.weights));
        if let Some((weights, bytes)) = &claim.weights {
            let known = self.residents.extract_if(.., |known| known.weights == *weights).next();
            let new =
                Resident { weights: weights.clone(), bytes: *bytes, users: 0, has_run: false };
            self.residents.push_mut(known.unwrap_or(new)).users += 1;
        }
        self.working += claim.working;
        self.running += 1;
        self.is_held_exclusively = claim.is_exclusive;
        Admission::Granted(evicted)
    }

    /// Ends a claim that was granted. Gives its network if that has to be unloaded, because it is
    /// not known to have loaded and so cannot be counted on either way.
    pub fn settle(&mut self, claim: &Claim, has_run: bool) -> Option<Weights> {
        self.working -= claim.working;
        self.running -= 1;
        self.is_held_exclusively = false;
        let (weights, _) = claim.weights.as_ref()?;
        let index = self.residents.iter().position(|resident| resident.weights == *weights)?;
        let resident = &mut self.residents[index];
        resident.users -= 1;
        resident.has_run |= has_run;
        (resident.users == 0 && !resident.has_run).then(|| self.residents.remove(index).weights)
    }

    /// Takes note that the worker has ended, and its networks with it.
    pub fn forget(&mut self) {
        self.residents.retain(|resident| resident.users > 0);
        self.residents.iter_mut().for_each(|resident| resident.has_run = false);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::prelude::*;

    use super::*;

    fn weights(model: u64, stamp: u64) -> Weights {
        Weights { path: model.to_string().into(), stamp, dtype: Default::default() }
    }

    fn claim(model: u64, bytes: u64, working: u64) -> Claim {
        Claim { weights: Some((weights(model, 0), bytes)), working, is_exclusive: false }
    }

    fn run(ledger: &mut Ledger, mut claim: Claim) -> Admission {
        let admission = ledger.admit(&mut claim);
        ledger.settle(&claim, true);
        admission
    }

    #[test]
    fn the_least_recently_used_model_goes_and_only_when_room_is_needed() {
        let mut ledger = Ledger::default();
        ledger.measure(100, 100);
        for model in [1, 2, 3, 1] {
            assert_eq!(run(&mut ledger, claim(model, 30, 10)), Admission::Granted(vec![]));
        }
        assert_eq!(ledger.measure(10, 100), 100);
        assert_eq!(run(&mut ledger, claim(4, 30, 10)), Admission::Granted(vec![weights(2, 0)]));
        let retrained = Claim { weights: Some((weights(4, 1), 0)), ..Claim::default() };
        assert_eq!(run(&mut ledger, retrained), Admission::Granted(vec![weights(4, 0)]));
        assert_eq!(ledger.admit(&mut claim(5, 101, 0)), Admission::TooLarge);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        /// Against a device that really loads and unloads what the ledger says.
        #[test]
        fn it_never_over_commits_and_never_sticks(
            capacity in 20..200u64,
            moves in prop::collection::vec((0..8u8, 0..5u64, 0..120u64, any::<bool>()), 0..200),
        ) {
            let (mut ledger, mut running) = (Ledger::default(), Vec::<Claim>::new());
            let mut loaded = HashMap::<Weights, u64>::new();
            ledger.measure(capacity, capacity);
            for (action, model, number, flag) in moves {
                let uses = |running: &[Claim], weights: &Weights| {
                    running.iter().any(|claim| claim.weights.as_ref().unwrap().0 == *weights)
                };
                match action {
                    0..4 => {
                        let mut new = claim(model, 10 + 15 * model, number);
                        new.is_exclusive = flag && action == 0;
                        match ledger.admit(&mut new) {
                            Admission::Granted(evicted) => {
                                for weights in evicted {
                                    prop_assert!(!uses(&running, &weights));
                                    loaded.remove(&weights);
                                }
                                loaded.extend(running.push_mut(new).weights.clone());
                            }
                            Admission::Wait => prop_assert!(!running.is_empty()),
                            Admission::TooLarge => prop_assert!(10 + 15 * model > capacity),
                        }
                    }
                    4..7 if !running.is_empty() => {
                        let ended = running.swap_remove(number as usize % running.len());
                        ledger.settle(&ended, flag).map(|weights| loaded.remove(&weights));
                    }
                    _ if flag => {
                        ledger.forget();
                        loaded.retain(|weights, _| uses(&running, weights));
                    }
                    _ => {
                        let free = capacity - loaded.values().sum::<u64>();
                        prop_assert_eq!(ledger.measure(free, u64::MAX), capacity);
                    }
                }
                let working: u64 = running.iter().map(|claim| claim.working).sum();
                prop_assert!(loaded.values().sum::<u64>() + working <= capacity);
                prop_assert!(running.len() <= 1 || running.iter().all(|claim| !claim.is_exclusive));
            }
        }
    }
}
