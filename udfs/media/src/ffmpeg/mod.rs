//! FFmpeg, as two programs that are found at run time.
//!
//! They never get a name from a row. Each file is opened here and handed down as a descriptor, so no
//! name can be taken for an option or a protocol. Playlists, which name further files, are refused.

mod probe;
mod process;

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use dj_sql_core::{Access, Asset, OperatorError, Progress};

pub(crate) use probe::Probe;
pub(crate) use process::Running;

use crate::Failure;

/// The folder that has both programs, if they are not to be looked for on `PATH`.
const VARIABLE: &str = "DJ_SQL_FFMPEG";

/// The containers that are read: those that hold all their own data.
const FORMATS: &str = "aac,ac3,aiff,amr,ape,apng,asf,au,avi,caf,dts,dv,eac3,flac,flv,gif,h264,hevc,\
    ivf,m4v,matroska,mov,mp3,mpeg,mpegts,mpegvideo,mxf,nistsphere,nut,ogg,rm,w64,wav,wv,yuv4mpegpipe";

/// What one of the programs takes before it has any frame.
pub(crate) const PROCESS_BYTES: u64 = 64 << 20;

fn find(program: &str) -> Result<PathBuf, OperatorError> {
    let chosen = std::env::var_os(VARIABLE).filter(|it| !it.is_empty());
    let folders = chosen.clone().or_else(|| std::env::var_os("PATH")).unwrap_or_default();
    let runs = |path: &PathBuf| {
        path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    std::env::split_paths(&folders).map(|it| it.join(program)).find(runs).ok_or_else(|| {
        let place = chosen.map_or("on PATH".into(), |it| format!("in {}", it.display()));
        OperatorError::new(format!(
            "video and audio need FFmpeg, and there is no `{program}` {place}. Install it (apt \
             install ffmpeg, or conda install -c conda-forge ffmpeg), or set {VARIABLE} to its folder."
        ))
    })
}

/// FFmpeg as something that a job needs, so that its absence is told before any row is read.
pub struct Ffmpeg;

impl Asset for Ffmpeg {
    fn name(&self) -> String {
        "ffmpeg".to_owned()
    }

    fn address(&self) -> Option<String> {
        None
    }

    fn path(&self) -> PathBuf {
        find("ffmpeg").unwrap_or_else(|_| "ffmpeg".into())
    }

    fn is_present(&self) -> bool {
        find("ffmpeg").and(find("ffprobe")).is_ok()
    }

    fn fetch(&self, _: &dyn Progress) -> Result<(), OperatorError> {
        find("ffmpeg").and(find("ffprobe")).map(drop)
    }

    fn load(&self, progress: &dyn Progress) -> Result<(), OperatorError> {
        self.fetch(progress)
    }
}

/// A call that is being put together.
pub(crate) struct Call<'a> {
    command: Command,
    /// The files that the program is to inherit.
    files: Vec<Arc<File>>,
    access: &'a Access,
}

impl<'a> Call<'a> {
    fn of(program: &str, access: &'a Access) -> Result<Self, Failure> {
        let call = Self { command: Command::new(find(program)?), files: Vec::new(), access };
        Ok(call.with(["-hide_banner", "-v", "error"]))
    }

    /// Like all that follows, it keeps to one thread: the engine runs one for each core.
    pub fn ffmpeg(access: &'a Access) -> Result<Self, Failure> {
        Ok(Self::of("ffmpeg", access)?.with(["-nostdin", "-y", "-filter_threads", "1"]))
    }

    pub fn with(mut self, arguments: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        arguments.into_iter().for_each(|it| _ = self.command.arg(it.as_ref()));
        self
    }

    fn with_file(mut self, file: &Arc<File>) -> Self {
        self.files.push(file.clone());
        self.with([format!("file:/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file))])
    }

    pub fn input(self, file: &Arc<File>) -> Self {
        // The decoder counts a frame with its padding.
        let pixels = self.access.max_pixels.saturating_mul(2).clamp(1 << 20, i32::MAX as u64);
        self.with(["-protocol_whitelist", "file", "-format_whitelist", FORMATS, "-threads", "1"])
            .with(["-max_pixels", &pixels.to_string(), "-i"])
            .with_file(file)
    }

    /// Each frame is to come out once, whatever the frame rate.
    pub fn every_frame_once(self) -> Self {
        // The option was renamed in 5.1.
        static IS_OLD: OnceLock<bool> = OnceLock::new();
        let is_old = IS_OLD.get_or_init(|| {
            let help = Command::new(self.command.get_program()).args(["-h", "long"]).output();
            help.is_ok_and(|it| !String::from_utf8_lossy(&it.stdout).contains("-fps_mode"))
        });
        self.with([if *is_old { "-vsync" } else { "-fps_mode" }, "passthrough"])
    }

    /// Starts it with its output, in this format, to be read.
    pub fn stream(self, format: &str) -> Result<Running<'a>, Failure> {
        self.with(["-threads", "1", "-f", format, "pipe:1"]).start()
    }

    /// Starts it with its output going to a file without a name, the same in every run.
    pub fn writing(self, muxer: &str) -> Result<(Running<'a>, Arc<File>), Failure> {
        let file = Arc::new(tempfile::tempfile_in(&self.access.temp_dir)?);
        let call = self.with(["-threads", "1", "-fflags", "+bitexact", "-f", muxer]);
        Ok((call.with_file(&file).start()?, file))
    }

    /// Runs it, and gives the file that it has written.
    pub fn write(self, muxer: &str) -> Result<Arc<File>, Failure> {
        let (running, file) = self.writing(muxer)?;
        running.finish().map(|()| file)
    }
}

/// The words of `line`, split as a shell would, but with nothing expanded.
pub(crate) fn words(line: &str) -> Result<Vec<String>, OperatorError> {
    shlex::split(line)
        .ok_or_else(|| OperatorError::new("argument `ffmpeg_extra_args`: a quote is not closed"))
}
