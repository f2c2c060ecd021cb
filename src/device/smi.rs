//! `nvidia-smi`, the last source of a device's memory.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// It hangs on a machine with a failed card.
const PATIENCE: Duration = Duration::from_secs(10);

/// What it prints about all cards, or nothing.
pub fn query() -> String {
    let start = |program| {
        let mut command = Command::new(program);
        command
            .args(["--query-gpu=uuid,memory.free,memory.total", "--format=csv,noheader,nounits"]);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()
    };
    let Some(mut child) = ["nvidia-smi", "/usr/lib/wsl/lib/nvidia-smi"].into_iter().find_map(start)
    else {
        return String::new();
    };
    let (stdout, (sender, printed)) = (child.stdout.take(), mpsc::channel());
    thread::spawn(move || {
        let mut text = String::new();
        stdout.map(|stdout| stdout.take(1 << 20).read_to_string(&mut text));
        sender.send(text)
    });
    let text = printed.recv_timeout(PATIENCE).unwrap_or_default();
    let _ = child.kill();
    thread::spawn(move || child.wait());
    text
}

/// The free and total bytes of one card in `report`, unless it says such as `[N/A]`.
pub fn memory(report: &str, uuid: &str) -> Option<(u64, u64)> {
    let line = report.lines().find_map(|line| line.trim().strip_prefix(uuid))?;
    let mut bytes =
        line.split(',').skip(1).map(|mib| mib.trim().parse::<u64>().ok()?.checked_mul(1 << 20));
    bytes.next()?.zip(bytes.next()?)
}
