//! Who is in the cluster, which jobs still have a client, and the answers that wait for those.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use super::portions;
use crate::cluster::protocol::{Answer, Fault, Member, News, Orders, Round, Running};
use crate::device::Portion;
use crate::report::Listener;

/// A job whose client has been silent for so long is cancelled.
const LEASE: Duration = Duration::from_secs(10);

/// A task that so many executors have been lost with is taken to be the cause.
const MOST_LOSSES: u32 = 3;

struct Presence {
    member: Member,
    task: Option<Running>,
    heard: Instant,
}

struct Job {
    /// It has one round at a time.
    round: u64,
    /// Ballista's name for that.
    submitted: Option<String>,
    answers: Vec<Answer>,
    /// How many executors each of its tasks has been lost with.
    losses: HashMap<usize, u32>,
    heard: Instant,
}

pub struct Desk {
    executors: BTreeMap<String, Presence>,
    jobs: HashMap<String, Job>,
    /// Ballista's jobs that are to be cancelled.
    abandoned: Vec<String>,
    /// See [`Orders::surveys`].
    pub surveys: u64,
    patience: Duration,
    listener: Listener,
}

impl Desk {
    pub fn new(patience: Duration, listener: Listener) -> Self {
        let (executors, jobs, abandoned, surveys) = Default::default();
        Self { executors, jobs, abandoned, surveys, patience, listener }
    }

    fn open(&mut self, round: &Round) -> Option<&mut Job> {
        self.jobs.get_mut(&round.job).filter(|job| job.round == round.number)
    }

    fn portion(&self, member: &Member) -> Portion {
        let all = self.executors.values().map(|it| &it.member);
        portions::of(member, &Vec::from_iter(all.filter(|it| it.machine == member.machine)))
    }

    pub fn beat(&mut self, member: Member, task: Option<Running>, now: Instant) -> Orders {
        let abandoned = task.clone().map(|task| task.round).filter(|it| self.open(it).is_none());
        let presence = Presence { member: member.clone(), task, heard: now };
        if self.executors.insert(member.id.clone(), presence).is_none() {
            self.listener.notice(&format!("the executor on {member} has joined"));
        }
        let (jobs, portion) = (self.jobs.keys().cloned().collect(), self.portion(&member));
        Orders { abandoned, jobs, portion, surveys: self.surveys }
    }

    pub fn resign(&mut self, id: &str) {
        if let Some(Presence { member, .. }) = self.executors.remove(id) {
            self.listener.notice(&format!("the executor on {member} has left"));
        }
    }

    pub fn file(&mut self, round: &Round, answer: Answer) {
        if let Some(job) = self.open(round) {
            job.answers.push(answer);
        }
    }

    pub fn watch(
        &mut self,
        round: &Round,
        submitted: Option<String>,
        seen: usize,
        now: Instant,
    ) -> News {
        let is_new = self.open(round).is_none();
        if is_new {
            self.leave(&round.job);
        }
        let new = || Job {
            round: round.number,
            submitted: None,
            answers: Vec::new(),
            losses: HashMap::new(),
            heard: now,
        };
        let job = self.jobs.entry(round.job.clone()).or_insert_with(new);
        (job.heard, job.submitted) = (now, submitted);
        let tasks = || self.executors.values().map(|it| it.task.as_ref());
        News {
            is_new,
            answers: job.answers.get(seen..).unwrap_or_default().to_vec(),
            running: tasks().flatten().filter(|task| task.round == *round).cloned().collect(),
            executors: self.executors.len(),
            idle: tasks().filter(Option::is_none).count(),
        }
    }

    pub fn leave(&mut self, job: &str) {
        self.abandoned.extend(self.jobs.remove(job).and_then(|job| job.submitted));
    }

    pub fn is_surveyed(&self) -> bool {
        self.executors.values().all(|it| it.member.surveys == self.surveys)
    }

    pub fn roll(&self) -> Vec<(Member, Portion)> {
        self.executors.values().map(|it| (it.member.clone(), self.portion(&it.member))).collect()
    }

    /// Ballista would hand a task out until it has ended every executor.
    fn count_loss(&mut self, member: &Member, Running { round, index, .. }: &Running) {
        let Some(job) = self.open(round) else { return };
        if *job.losses.entry(*index).and_modify(|losses| *losses += 1).or_insert(1) == MOST_LOSSES {
            let message = format!(
                "{MOST_LOSSES} executors have been lost while they ran the same task, and this was \
                 the last. If they ran out of memory, give them a --memory-limit."
            );
            let (host, outcome) = (member.host.clone(), Err(Fault::Message(message)));
            job.answers.push(Answer { index: *index, host, pid: member.pid, outcome });
        }
    }

    /// Forgets those who have fallen silent. Gives the jobs that Ballista is to cancel.
    pub fn sweep(&mut self, now: Instant) -> Vec<String> {
        let lost = self.executors.extract_if(.., |_, it| now - it.heard > self.patience);
        for (_, Presence { member, task, .. }) in Vec::from_iter(lost) {
            self.listener.notice(&format!("the executor on {member} is lost"));
            task.into_iter().for_each(|task| self.count_loss(&member, &task));
        }
        let silent = self.jobs.extract_if(|_, job| now - job.heard > LEASE);
        self.abandoned.extend(silent.filter_map(|(_, job)| job.submitted));
        std::mem::take(&mut self.abandoned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round(number: u64) -> Round {
        Round { job: "job".into(), number }
    }

    fn is_abandoned(desk: &mut Desk, round: Round, now: Instant) -> bool {
        let task = Running { round, index: 0, done: 0.0, kept: 0 };
        desk.beat(Member::default(), Some(task), now).abandoned.is_some()
    }

    #[test]
    fn the_work_of_a_silent_client_is_cancelled() {
        let (mut desk, now) = (Desk::new(LEASE, Listener::default()), Instant::now());
        assert!(desk.watch(&round(1), Some("ballista".into()), 0, now).is_new);
        assert!(desk.sweep(now + LEASE).is_empty() && !is_abandoned(&mut desk, round(1), now));
        assert_eq!(desk.sweep(now + 2 * LEASE), ["ballista"]);
        assert!(desk.roll().is_empty() && is_abandoned(&mut desk, round(1), now));
    }

    #[test]
    fn a_task_that_ends_every_executor_fails_its_job() {
        let (mut desk, now) = (Desk::new(Duration::ZERO, Listener::default()), Instant::now());
        for _ in 0..MOST_LOSSES {
            assert!(desk.watch(&round(1), None, 0, now).answers.is_empty());
            is_abandoned(&mut desk, round(1), now);
            desk.sweep(now + LEASE);
        }
        assert!(desk.watch(&round(1), None, 0, now).answers[0].outcome.is_err());
    }

    #[test]
    fn a_late_answer_is_not_taken_for_one_of_the_next_round() {
        let (mut desk, now) = (Desk::new(LEASE, Listener::default()), Instant::now());
        let answer =
            |index| Answer { index, host: "a".into(), pid: 1, outcome: Err(Fault::LateField) };
        desk.watch(&round(1), Some("first".into()), 0, now);
        desk.watch(&round(2), None, 0, now);
        for (number, index) in [(1, 10), (2, 20), (2, 21)] {
            desk.file(&round(number), answer(index));
        }
        let news = desk.watch(&round(2), None, 1, now);
        assert_eq!(Vec::from_iter(news.answers.iter().map(|it| it.index)), [21]);
        assert_eq!(desk.sweep(now), ["first"]);
    }
}
