//! Shows notices as they come, and how far the work is.

use std::collections::HashSet;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use dj_sql_terminal::load::Load;
use dj_sql_terminal::progress::Progress;
use dj_sql_terminal::rate::Rate;

use super::messages::{is_quiet, say};
use super::screen::{self, Stream, Work};
use crate::board::Standing;
use crate::lock;
use crate::report::Event;
use crate::size;

/// A file smaller than this is downloaded without a word.
const QUIET_DOWNLOAD_BYTES: u64 = 1 << 20;
/// How often the work is looked at, for a terminal and for a log.
const TICKS: (Duration, Duration) = (Duration::from_millis(125), Duration::from_secs(1));
/// Work that ends sooner is not worth a flicker.
const FIRST_DRAWING: Duration = Duration::from_millis(300);
/// The time to the first line of a log. It doubles from line to line, up to the second figure.
const PAUSES: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(60));

/// Takes the engine's events, and keeps the last that was heard of a download.
#[derive(Clone, Default)]
pub struct Reporter {
    hides_notices: bool,
    /// The notices so far, if each is given only once.
    given: Option<Arc<Mutex<HashSet<String>>>>,
    download: Arc<Mutex<Option<(Instant, Standing)>>>,
}

impl Reporter {
    pub fn new(hides_notices: bool) -> Self {
        Self { hides_notices, ..Self::default() }
    }

    /// For a command, which may plan its job several times.
    pub fn without_repeats(self) -> Self {
        Self { given: Some(Arc::default()), ..self }
    }

    pub fn tell(&self, event: Event<'_>) {
        match event {
            Event::Notice(_) if self.hides_notices => {}
            Event::Notice(text)
                if self.given.as_ref().is_some_and(|it| !lock(it).insert(text.to_owned())) => {}
            Event::Notice(text) => say(&format!("note: {text}")),
            Event::Download { name, done, total } => self.download(name, done, total),
            Event::Rejected(_) | Event::Finished(_) => {}
        }
    }

    fn download(&self, name: &str, done: u64, total: Option<u64>) {
        let (activity, mut last) = (format!("downloading {name}"), lock(&self.download));
        let is_large = total.is_none_or(|total| total >= QUIET_DOWNLOAD_BYTES);
        if is_large && !is_quiet() && last.as_ref().is_none_or(|(_, it)| it.activity != activity) {
            let size = total.map(|total| format!(" ({})", size::display(total)));
            say(&format!("{activity}{}", size.unwrap_or_default()));
        }
        let standing = Standing { activity, done: Some(done), total, ..Standing::default() };
        *last = (is_large && Some(done) != total).then(|| (Instant::now(), standing));
    }

    /// A download that has failed never says so, but belongs to earlier work.
    fn download_since(&self, began: Instant) -> Option<Standing> {
        lock(&self.download)
            .clone()
            .filter(|(heard, _)| *heard >= began)
            .map(|(_, standing)| standing)
    }
}

/// What has been seen of one piece of [`Work`].
struct Watch {
    began: Instant,
    next_line: Duration,
    /// What the rate and the load are of: the number on the board, and the activity.
    task: (Option<u64>, String),
    rate: Rate,
    load: Load,
}

impl Watch {
    fn new(began: Instant) -> Self {
        let (task, rate, load) = Default::default();
        Self { began, next_line: PAUSES.0, task, rate, load }
    }

    fn progress(&mut self, number: Option<u64>, standing: Standing) -> Progress {
        let (Standing { activity, done, total, kept, busy }, elapsed) =
            (standing, self.began.elapsed());
        if self.task.0 != number {
            self.load = Load::default();
        }
        if std::mem::replace(&mut self.task, (number, activity.clone())) != self.task {
            self.rate = Rate::default();
        }
        let busy = busy.into_iter().map(|(device, time)| (device.to_string(), time));
        let devices = self.load.update(elapsed, busy.collect());
        let rate = done.and_then(|done| self.rate.update(elapsed, done));
        Progress { activity, done, total, rate, kept, devices, elapsed }
    }

    fn show(&mut self, progress: &Progress) {
        let stream = Stream::Err;
        if stream.takes_codes() && progress.elapsed >= FIRST_DRAWING {
            // In the last column, some terminals wrap.
            let room = stream.room().saturating_sub(1);
            screen::draw(self.began, &progress.lines(size::display, room, stream.palette()));
        } else if progress.elapsed >= self.next_line {
            self.next_line = progress.elapsed + progress.elapsed.min(PAUSES.1);
            screen::log(self.began, &format!("progress: {}\n", progress.plain(size::display)));
        }
    }
}

/// A thread that shows the progress of any [`Work`], until this is dropped.
pub struct Monitor {
    _stop: Sender<()>,
}

impl Monitor {
    /// `ask` gives the latest on an engine's board.
    pub fn start(
        reporter: Reporter,
        ask: impl Fn() -> Option<(u64, Standing)> + Send + 'static,
    ) -> Self {
        let (_stop, stopped) = mpsc::channel();
        let tick = if Stream::Err.takes_codes() { TICKS.0 } else { TICKS.1 };
        let run = move || {
            let mut last: Option<Watch> = None;
            while stopped.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
                let Some(began) = Work::began() else { continue };
                let watch = last.take().filter(|watch| watch.began == began);
                let watch = last.insert(watch.unwrap_or_else(|| Watch::new(began)));
                let (number, standing) = match (ask(), reporter.download_since(began)) {
                    (Some((number, standing)), _) => (Some(number), standing),
                    (None, Some(download)) => (None, download),
                    (None, None) => {
                        (None, Standing { activity: "working".to_owned(), ..Standing::default() })
                    }
                };
                let progress = watch.progress(number, standing);
                watch.show(&progress);
            }
        };
        if !is_quiet() {
            // Where no thread can be had, the work goes on unseen.
            let _ = std::thread::Builder::new().name("progress".into()).spawn(run);
        }
        Self { _stop }
    }
}
