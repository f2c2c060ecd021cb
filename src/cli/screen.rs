//! The terminal. All that is written comes through here, so that it never meets the progress display.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use dj_sql_terminal::style::Palette;
use terminal_size::terminal_size_of;

use crate::lock;

/// The cursor rests at the start of the display, so this clears it even after the window has changed.
const CLEAR: &str = "\r\x1b[J";
/// For a terminal that does not know its own width.
const USUAL_WIDTH: usize = 80;
/// For messages that go to a file.
const LOG_WIDTH: usize = 120;

struct Screen {
    /// When the work that is under way began.
    began: Option<Instant>,
    is_drawn: bool,
    /// Whether results have gone to a program, such as a pager, that may write to this terminal.
    is_shared: bool,
}

static SCREEN: Mutex<Screen> =
    Mutex::new(Screen { began: None, is_drawn: false, is_shared: false });

impl Screen {
    fn clear(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            write_error(CLEAR);
        }
    }
}

fn write_error(text: &str) {
    // There is nowhere left to report that this failed.
    let _ = io::stderr().write_all(text.as_bytes());
}

#[derive(Debug, Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    pub fn is_terminal(self) -> bool {
        static ARE: LazyLock<[bool; 2]> =
            LazyLock::new(|| [io::stdout().is_terminal(), io::stderr().is_terminal()]);
        ARE[self as usize]
    }

    /// Whether it is a terminal that knows escape codes.
    pub fn takes_codes(self) -> bool {
        self.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
    }

    pub fn palette(self) -> Palette {
        let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Palette { has_colour: self.takes_codes() && !is_refused }
    }

    /// Its columns and its rows, if it is a terminal that knows them.
    fn size(self) -> Option<(usize, usize)> {
        let size = match self {
            Self::Out => terminal_size_of(io::stdout()),
            Self::Err => terminal_size_of(io::stderr()),
        };
        size.map(|(columns, rows)| (columns.0.into(), rows.0.into()))
    }

    /// Its columns, if it is a terminal.
    pub fn width(self) -> Option<usize> {
        self.is_terminal().then(|| self.size().map_or(USUAL_WIDTH, |(columns, _)| columns))
    }

    /// How long a line of a message may be.
    pub fn room(self) -> usize {
        self.width().unwrap_or(LOG_WIDTH)
    }
}

/// Writes to standard error, as it is.
pub fn tell(text: &str) {
    let mut screen = lock(&SCREEN);
    screen.clear();
    write_error(text);
}

/// Writes to standard output, as it is.
pub fn show(bytes: &[u8]) -> io::Result<()> {
    static IS_FILE: LazyLock<bool> = LazyLock::new(|| {
        let file = io::stdout().as_fd().try_clone_to_owned().map(std::fs::File::from);
        let kind = file.and_then(|file| file.metadata()).map(|it| it.file_type());
        kind.is_ok_and(|kind| {
            kind.is_file() || std::os::unix::fs::FileTypeExt::is_char_device(&kind)
        })
    });
    if bytes.is_empty() {
        return Ok(());
    }
    let mut screen = lock(&SCREEN);
    screen.is_shared |= !*IS_FILE;
    if screen.is_shared || Stream::Out.is_terminal() {
        screen.clear();
    }
    // A pipe can stay full for ever, and must not keep messages waiting.
    let _screen = Stream::Out.is_terminal().then_some(screen);
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}

/// While it lives, progress may be shown. The display is gone when it is dropped.
pub struct Work(());

impl Work {
    pub fn begin() -> Self {
        lock(&SCREEN).began = Some(Instant::now());
        Self(())
    }

    /// When the work that is under way began.
    pub fn began() -> Option<Instant> {
        lock(&SCREEN).began
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        let mut screen = lock(&SCREEN);
        screen.clear();
        screen.began = None;
    }
}

/// Whether the shell has put the program in the background, and the terminal is another's.
fn is_in_background() -> bool {
    // SAFETY: plain system calls, which take no memory.
    let (foreground, own) = unsafe { (libc::tcgetpgrp(libc::STDERR_FILENO), libc::getpgrp()) };
    foreground > 0 && foreground != own
}

/// Puts `lines` in place of the display, unless the work that `began` then has ended.
pub fn draw(began: Instant, lines: &[String]) {
    let mut screen = lock(&SCREEN);
    if is_in_background() {
        screen.is_drawn = false;
    } else if screen.began == Some(began) && !screen.is_shared {
        let most = Stream::Err.size().map_or(usize::MAX, |(_, rows)| rows);
        let lines = &lines[..lines.len().min(most)];
        let back = "\x1b[A".repeat(lines.len().saturating_sub(1));
        write_error(&format!("\r{}\x1b[J\r{back}", lines.join("\x1b[K\r\n")));
        screen.is_drawn = true;
    }
}

/// Writes a line about the work that `began` then, unless it has ended.
pub fn log(began: Instant, line: &str) {
    let screen = lock(&SCREEN);
    if screen.began == Some(began) {
        write_error(line);
    }
}

/// The terminal's settings, for an exit that leaves no time to unwind.
pub struct Modes(Option<libc::termios>);

impl Modes {
    /// Only a program that `edits_lines` changes them.
    pub fn save(edits_lines: bool) -> Self {
        // SAFETY: all zeros is a valid `termios`, and the call only fills it.
        Self(unsafe {
            let mut modes = std::mem::zeroed();
            (edits_lines && libc::tcgetattr(libc::STDIN_FILENO, &mut modes) == 0).then_some(modes)
        })
    }

    pub fn restore(&self) {
        // Whoever holds the screen may be stuck, writing to a terminal that has been stopped.
        let mut screen = SCREEN.try_lock().ok();
        if let Some(screen) = &mut screen {
            screen.clear();
            screen.began = None;
        }
        let Some(modes) = self.0.as_ref().filter(|_| !is_in_background()) else { return };
        // SAFETY: the call only reads `modes`.
        unsafe { libc::tcsetattr(libc::STDIN_FILENO, libc::TCSANOW, modes) };
        if screen.is_some() && Stream::Err.takes_codes() {
            // The editor has asked for pastes to be marked.
            write_error("\x1b[?2004l\n");
        }
    }
}
