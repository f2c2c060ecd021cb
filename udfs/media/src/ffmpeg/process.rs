//! One of FFmpeg's programs while it runs: its output, its end, and what to do if it hangs.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use dj_sql_core::Access;

use super::Call;
use crate::Failure;

/// How often a silent program is looked at.
const TICK: Duration = Duration::from_millis(100);
/// Beyond this much on stderr, it is taken to be stuck on one error.
const MOST_MESSAGE_BYTES: u64 = 16 << 20;
/// FFmpeg says one of these, and still succeeds, when a file ends too soon.
const CUT_SHORT: [&str; 3] = ["partial file", "ended prematurely", "Invalid PCM packet"];

/// Reading and writing go to the program's stdout and stdin. It is killed when this is dropped.
pub(crate) struct Running<'a> {
    child: Child,
    /// A socket, because a pipe has no time limit.
    socket: UnixStream,
    messages: File,
    access: &'a Access,
    files: Vec<Arc<File>>,
}

impl<'a> Call<'a> {
    pub(super) fn start(self) -> Result<Running<'a>, Failure> {
        let Self { mut command, files, access } = self;
        let ((socket, theirs), messages) =
            (UnixStream::pair()?, tempfile::tempfile_in(&access.temp_dir)?);
        socket.set_read_timeout(Some(TICK)).and(socket.set_write_timeout(Some(TICK)))?;
        command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
        // Ctrl-C goes to the whole foreground group, and must not look like a bad row.
        command.stderr(messages.try_clone()?).process_group(0).env_remove("FFREPORT");
        let inherited = Vec::from_iter(files.iter().map(|file| file.as_raw_fd()));
        // SAFETY: the closure makes only system calls, which are allowed between fork and exec.
        unsafe {
            command.pre_exec(move || {
                inherited.iter().for_each(|file| _ = libc::fcntl(*file, libc::F_SETFD, 0));
                #[cfg(target_os = "linux")]
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            })
        };
        let child = command.spawn().map_err(|why| format!("cannot start FFmpeg: {why}"))?;
        Ok(Running { child, socket, messages, access, files })
    }
}

impl Running<'_> {
    /// The bytes that the program has read. Frames that are skipped give no other sign of life.
    fn progress(&self) -> Option<String> {
        let counts = fs::read_to_string(format!("/proc/{}/io", self.child.id())).ok()?;
        let written = self.files.iter().filter_map(|file| Some(file.metadata().ok()?.len()));
        Some(format!("{} {}", counts.lines().next()?, written.sum::<u64>()))
    }

    /// Tries `step`, which waits for a tick, for as long as the program gets on.
    fn patiently<T>(&mut self, mut step: impl FnMut(&mut Self) -> io::Result<T>) -> io::Result<T> {
        let (mut since, mut seen) = (Instant::now(), None);
        loop {
            if self.access.cancelled.load(Ordering::Relaxed) {
                return Err(io::Error::other("the job has ended"));
            }
            match step(self) {
                Err(why)
                    if matches!(why.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                result => return result,
            }
            let progress = self.progress();
            if progress != seen && self.messages.metadata()?.len() < MOST_MESSAGE_BYTES {
                (since, seen) = (Instant::now(), progress);
            } else if since.elapsed() > self.access.timeout {
                return Err(io::Error::other(format!(
                    "FFmpeg made no progress for {} s, and was stopped. DJ_SQL_MEDIA_TIMEOUT sets \
                     the limit.",
                    self.access.timeout.as_secs()
                )));
            }
        }
    }

    /// Ends its input, drops the rest of its output, and says how it has fared.
    pub fn finish(mut self) -> Result<(), Failure> {
        let _ = self.socket.shutdown(Shutdown::Write);
        io::copy(&mut self, &mut io::sink())?;
        let status = self.patiently(|it| {
            it.child.try_wait()?.ok_or_else(|| {
                std::thread::sleep(Duration::from_millis(1));
                ErrorKind::WouldBlock.into()
            })
        })?;
        let (length, mut text) = (self.messages.metadata()?.len(), vec![0; 1 << 16]);
        let count = self.messages.read_at(&mut text, length.saturating_sub(1 << 16))?;
        let text = String::from_utf8_lossy(&text[..count]);
        if CUT_SHORT.iter().any(|sign| text.contains(sign)) {
            return Err("it is cut short".into());
        }
        match plain(&text) {
            _ if status.success() => Ok(()),
            _ if text.contains("not on whitelist") => {
                Err("it is not in a format that is read as video or audio".into())
            }
            reason if reason.is_empty() => Err(format!("FFmpeg ended with {status}").into()),
            reason => Err(reason.into()),
        }
    }
}

/// The first two messages, without the addresses and descriptors that differ between runs.
fn plain(messages: &str) -> String {
    let lines = messages.lines().map(|mut line| {
        while let Some((_, rest)) = line.strip_prefix('[').and_then(|it| it.split_once("] ")) {
            line = rest;
        }
        let words = line.split_whitespace().filter(|word| !word.contains("/dev/fd/"));
        Vec::from_iter(words).join(" ").trim_end_matches('.').to_owned()
    });
    Vec::from_iter(lines.filter(|line| !line.is_empty()).take(2)).join("; ")
}

impl Read for Running<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.patiently(|it| it.socket.read(buffer)) {
            // It has ended without reading all of its input.
            Err(why) if why.kind() == ErrorKind::ConnectionReset => Ok(0),
            result => result,
        }
    }
}

impl Write for Running<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(|it| it.socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_is_the_same_in_every_run() {
        let said = "[mov,mp4 @ 0x55d0] moov atom not found\nfile:/dev/fd/17: Invalid data.\nmore\n";
        assert_eq!(plain(said), "moov atom not found; Invalid data");
    }
}
