//! Tells the desk that the executor is alive and how far it is, from a thread that no task can hold up.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use datafusion::common::{Result, exec_datafusion_err};
use tokio::sync::watch;

use super::machine;
use crate::board::Board;
use crate::cluster::protocol::{Line, Member, Orders, Request, Round, Running, Trouble};
use crate::device::Portion;
use crate::lock;
use crate::report::Listener;
use crate::resources::Resources;

const PERIOD: Duration = Duration::from_millis(400);
const PATIENCE: Duration = Duration::from_secs(2);

/// The task that is under way, and where its progress is.
type Current = Arc<Mutex<Option<(Round, usize, Option<Arc<Board>>)>>>;

pub struct Pulse {
    line: Line,
    id: String,
    current: Current,
    orders: watch::Receiver<Result<Orders, Trouble>>,
    stop: Option<mpsc::Sender<()>>,
}

/// A task is reported until this is dropped.
pub struct Watch(Current);

impl Watch {
    pub fn show(&self, resources: &Resources) {
        lock(&self.0).iter_mut().for_each(|(.., board)| *board = Some(resources.board.clone()));
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        lock(&self.0).take();
    }
}

fn running(current: &Current) -> Option<Running> {
    let (round, index, board) = lock(current).clone()?;
    let standing = board.and_then(|board| board.latest()).unwrap_or_default().1;
    let done = standing
        .done
        .zip(standing.total)
        .map_or(0.0, |(done, all)| done as f64 / all.max(1) as f64);
    Some(Running { round, index, done, kept: standing.kept.unwrap_or(0) })
}

impl Pulse {
    pub fn start(line: Line, mut member: Member, listener: Listener) -> Result<Self> {
        let ((sender, orders), (stop, stopped)) =
            (watch::channel(Ok(Orders::default())), mpsc::channel());
        let pulse = Self {
            line: line.clone(),
            id: member.id.clone(),
            current: Current::default(),
            orders,
            stop: Some(stop),
        };
        let (current, mut was_there) = (pulse.current.clone(), None);
        let mut beat = move || {
            let reply = line.ask::<Orders>(
                &Request::Beat(Box::new(member.clone()), running(&current)),
                PATIENCE,
            );
            let is_new = was_there.replace(reply.is_ok()) != Some(reply.is_ok());
            match &reply {
                Err(trouble @ Trouble::Unreachable(..)) => {
                    if is_new {
                        listener.notice(&format!("{trouble}. Waiting for it."));
                    }
                    return;
                }
                Ok(_) if is_new => listener
                    .notice(&format!("the executor on {member} has joined {}", line.address)),
                _ => {}
            }
            if let Some(orders) = reply.as_ref().ok().filter(|it| it.surveys != member.surveys) {
                machine::survey(&mut member);
                member.surveys = orders.surveys;
            }
            sender.send_replace(reply).ok();
        };
        std::thread::Builder::new().name("pulse".into()).spawn(move || {
            beat();
            while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                beat();
            }
        })?;
        Ok(pulse)
    }

    /// What the desk says next. It waits while the scheduler is away.
    pub async fn next(&mut self) -> Result<Orders> {
        self.orders
            .changed()
            .await
            .map_err(|_| exec_datafusion_err!("a thread ended unexpectedly"))?;
        Ok(self.orders.borrow_and_update().clone()?)
    }

    pub fn portion(&self) -> Portion {
        self.orders.borrow().as_ref().map(|orders| orders.portion.clone()).unwrap_or_default()
    }

    pub fn begin(&self, round: Round, index: usize) -> Watch {
        *lock(&self.current) = Some((round, index, None));
        Watch(self.current.clone())
    }

    /// Ends when nobody waits for `round` any more.
    pub async fn abandons(&mut self, round: &Round) -> Result<()> {
        while self.next().await?.abandoned.as_ref() != Some(round) {}
        Ok(())
    }
}

impl Drop for Pulse {
    /// Its task then goes to another executor at once.
    fn drop(&mut self) {
        self.stop.take();
        _ = self.line.ask::<()>(&Request::Resign(self.id.clone()), PERIOD);
    }
}
