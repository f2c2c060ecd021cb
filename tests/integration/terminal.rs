//! Runs the program on a pseudo-terminal, and keeps the screen that a user would see.

use std::ffi::CStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

const ROWS: u16 = 400;
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Terminal {
    pub child: Child,
    keys: File,
    output: Receiver<Vec<u8>>,
    emulator: vt100::Parser,
    /// All that the program has written.
    pub bytes: Vec<u8>,
}

/// Both ends of a new pseudo-terminal. Not `openpty`, whose ends other tests' children would inherit.
fn open_pair(columns: u16) -> (File, File) {
    let open = |path: &str| {
        File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).unwrap()
    };
    let (master, mut name) = (open("/dev/ptmx"), [0_u8; 128]);
    let size = libc::winsize { ws_row: ROWS, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the descriptor is open, and each pointer is to memory of the size that its call takes.
    unsafe {
        assert_eq!(libc::unlockpt(master.as_raw_fd()), 0);
        assert_eq!(libc::ptsname_r(master.as_raw_fd(), name.as_mut_ptr().cast(), name.len()), 0);
        assert_eq!(libc::ioctl(master.as_raw_fd(), libc::TIOCSWINSZ, &size), 0);
    }
    (master, open(CStr::from_bytes_until_nul(&name).unwrap().to_str().unwrap()))
}

impl Terminal {
    /// Of the variables that choose colours, the program has only those that `command` sets.
    pub fn run(mut command: Command, columns: u16) -> Self {
        let (keys, slave) = open_pair(columns);
        for (name, usual) in [("TERM", "xterm"), ("NO_COLOR", "")] {
            if !command.get_envs().any(|(set, _)| set == name) {
                command.env(name, usual);
            }
        }
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: both calls are safe after a fork. They make it the terminal whose Ctrl-C it gets.
        unsafe {
            command.pre_exec(|| {
                match libc::setsid() < 0 || libc::ioctl(0, libc::TIOCSCTTY, 0) < 0 {
                    true => Err(std::io::Error::last_os_error()),
                    false => Ok(()),
                }
            });
        }
        let (mut screen, (sender, output)) = (keys.try_clone().unwrap(), channel());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while screen
                .read(&mut bytes)
                .is_ok_and(|n| n > 0 && sender.send(bytes[..n].to_vec()).is_ok())
            {}
        });
        let (child, emulator) = (command.spawn().unwrap(), vt100::Parser::new(ROWS, columns, 0));
        Self { child, keys, output, emulator, bytes: Vec::new() }
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    /// The screen's rows. One that has wrapped is two.
    pub fn text(&self) -> String {
        let rows = self.screen().rows(0, u16::MAX).map(|row| row.trim_end().to_owned() + "\n");
        rows.collect::<String>().trim_end().to_owned()
    }

    pub fn has_written(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.bytes).contains(text)
    }

    /// Whether it shows what is typed, as a shell needs it to.
    pub fn echoes(&self) -> bool {
        // SAFETY: all zeros is a valid `termios`, and the call only fills it.
        unsafe {
            let mut modes: libc::termios = std::mem::zeroed();
            assert_eq!(libc::tcgetattr(self.keys.as_raw_fd(), &mut modes), 0);
            modes.c_lflag & libc::ECHO != 0
        }
    }

    /// False once the program has ended.
    #[track_caller]
    fn receive(&mut self, started: Instant) -> bool {
        assert!(started.elapsed() < PATIENCE, "it has not happened:\n{}", self.text());
        match self.output.recv_timeout(Duration::from_secs(1)) {
            Ok(bytes) => {
                self.emulator.process(&bytes);
                self.bytes.extend(bytes);
                true
            }
            Err(error) => error == RecvTimeoutError::Timeout,
        }
    }

    /// Waits for a screen of which `is_so` holds, and gives it.
    #[track_caller]
    pub fn until(&mut self, is_so: impl Fn(&str) -> bool) -> String {
        let started = Instant::now();
        while !is_so(&self.text()) {
            assert!(self.receive(started), "it has ended:\n{}", self.text());
        }
        self.text()
    }

    #[track_caller]
    pub fn until_all(&mut self, parts: &[&str]) -> String {
        self.until(|text| parts.iter().all(|part| text.contains(part)))
    }

    pub fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for the program to end with this code, and gives what it leaves on the screen.
    #[track_caller]
    pub fn ends_with(&mut self, code: i32) -> String {
        let started = Instant::now();
        while self.receive(started) {}
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.text());
        self.text()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
