//! Gives each try its turn, on the server that has the least to do.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{self, SyncSender};
use std::time::{Duration, Instant};

use dj_sql_core::{Access, OperatorError};

use super::verdict::Setback;
use super::window::Window;
use crate::{lock, waiting};

/// After so many failures in a row a server is down.
const DOWN_AFTER: u32 = 3;
/// While others work, one that is down gets a single try this often.
const TRIAL_EVERY: Duration = Duration::from_secs(2);

struct Server {
    window: Window,
    in_flight: usize,
    /// Since its last answer.
    failures: u32,
    /// When the first and the last of those were, refusals included.
    trouble: Option<(Instant, Instant)>,
    /// The tries in flight that left before the trouble, and may yet be answered.
    earlier: usize,
    closed_until: Instant,
}

struct Waiter {
    shuns: Option<usize>,
    reply: SyncSender<Result<(usize, Instant), OperatorError>>,
}

struct State {
    servers: Vec<Server>,
    queue: VecDeque<Waiter>,
    has_answered: bool,
    halted: Option<OperatorError>,
}

pub(super) struct Balancer(Mutex<State>);

/// A place in a server's window, until it is dropped.
pub(super) struct Turn<'a> {
    pub server: usize,
    sent: Instant,
    balancer: &'a Balancer,
    ending: Ending,
}

/// What a try has shown of the server.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    Unsent,
    Answered,
    Failed(Setback, Option<Duration>),
}

impl Balancer {
    /// None of the `servers` gets more than `most` requests at once.
    pub fn new(servers: usize, most: usize) -> Self {
        let server = |_| Server {
            window: Window::new(most),
            in_flight: 0,
            failures: 0,
            trouble: None,
            earlier: 0,
            closed_until: Instant::now(),
        };
        let servers = (0..servers).map(server).collect();
        Self(Mutex::new(State {
            servers,
            queue: VecDeque::new(),
            has_answered: false,
            halted: None,
        }))
    }

    /// Waits in line. A request that has `failed_on` a server goes first, since the rows after it
    /// cannot leave before it does.
    pub fn turn(
        &self,
        access: &Access,
        failed_on: Option<usize>,
    ) -> Result<Turn<'_>, OperatorError> {
        let (reply, receiver) = mpsc::sync_channel(1);
        let mut state = lock(&self.0);
        let place = if failed_on.is_some() { 0 } else { state.queue.len() };
        state.queue.insert(place, Waiter { shuns: failed_on, reply });
        state.dispatch();
        drop(state);
        let (server, sent) = waiting::receive(access, &receiver, || lock(&self.0).dispatch())??;
        Ok(Turn { server, sent, balancer: self, ending: Ending::Unsent })
    }

    /// Gives this `error` to all that wait now or later, in place of a turn.
    pub fn halt(&self, error: OperatorError) -> OperatorError {
        let mut state = lock(&self.0);
        let error = state.halted.get_or_insert(error).clone();
        state.dispatch();
        error
    }

    pub fn has_answered(&self) -> bool {
        lock(&self.0).has_answered
    }

    /// For how long every server has done nothing but fail.
    pub fn outage(&self) -> Option<Duration> {
        let length = |it: &Server| Some(it.trouble.filter(|_| it.earlier == 0)?.0.elapsed());
        lock(&self.0).servers.iter().map(length).min().flatten()
    }
}

impl State {
    fn dispatch(&mut self) {
        if let Some(error) = &self.halted {
            self.queue.drain(..).for_each(|waiter| drop(waiter.reply.send(Err(error.clone()))));
        }
        while let Some(server) = self.queue.front().and_then(|waiter| self.choose(waiter.shuns)) {
            let turn = Ok((server, Instant::now()));
            if self.queue.pop_front().is_some_and(|waiter| waiter.reply.send(turn).is_ok()) {
                self.servers[server].in_flight += 1;
            }
        }
    }

    fn choose(&self, shuns: Option<usize>) -> Option<usize> {
        let now = Instant::now();
        let is_avoided = |index: usize, server: &Server| {
            server.failures >= if shuns == Some(index) { 1 } else { DOWN_AFTER }
        };
        let all = || self.servers.iter().enumerate();
        let has_choice = all().any(|(index, server)| !is_avoided(index, server));
        let is_open = |&(index, server): &(usize, &Server)| {
            let is_due = server.trouble.is_none_or(|(_, last)| now >= last + TRIAL_EVERY);
            let is_trial = is_due && shuns.is_none() && server.in_flight == 0;
            (!has_choice || !is_avoided(index, server) || is_trial)
                && now >= server.closed_until
                && server.in_flight < server.window.size()
        };
        all().filter(is_open).min_by_key(|(_, server)| server.in_flight).map(|(index, _)| index)
    }
}

impl Turn<'_> {
    pub fn end(mut self, ending: Ending) {
        self.ending = ending;
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.balancer.0);
        state.has_answered |= matches!(self.ending, Ending::Answered);
        state.servers[self.server].note(self.sent, self.ending);
        state.dispatch();
    }
}

impl Server {
    fn note(&mut self, sent: Instant, ending: Ending) {
        self.in_flight -= 1;
        if self.trouble.is_some_and(|(first, _)| sent < first) {
            self.earlier = self.earlier.saturating_sub(1);
        }
        match ending {
            Ending::Unsent => {}
            Ending::Answered => {
                (self.failures, self.trouble) = (0, None);
                self.window.answered();
            }
            Ending::Failed(setback, retry_after) => self.failed(sent, setback, retry_after),
        }
    }

    fn failed(&mut self, sent: Instant, setback: Setback, retry_after: Option<Duration>) {
        let now = Instant::now();
        if self.trouble.is_none() {
            self.earlier = self.in_flight;
        }
        self.trouble.get_or_insert((now, now)).1 = now;
        let is_refusal = matches!(setback, Setback::Limited | Setback::Overloaded);
        if is_refusal {
            self.window.refused(sent, self.in_flight);
        } else if setback == Setback::Slow {
            self.window.timed_out(sent, self.in_flight);
        }
        // A server that refuses this request but works on others is only full.
        if !is_refusal || self.in_flight == 0 {
            self.failures = self.failures.saturating_add(1);
        }
        if is_refusal && self.in_flight == 0 {
            self.closed_until = now + retry_after.unwrap_or_default();
        }
    }
}
