//! A proxy that makes requests fail.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::server::{Request, Response, Server, body_start, header};
use crate::lock;

/// What happens to a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The proxy answers with this status.
    Status(u16),
    /// The connection is reset before the request is passed on.
    Reset,
    /// The request is not passed on, and nothing comes until the client hangs up.
    Stall,
    /// Half of the answer's body comes, and the connection is closed.
    CutShort,
    /// Half of the answer's body comes, and then nothing until the client hangs up.
    StallMidway,
    /// The server does what was asked, but its answer never comes.
    LoseAnswer,
    /// The answer comes in twenty pieces, each after this pause.
    Trickle(Duration),
}

type Choice = Arc<dyn Fn(&Request) -> Option<Fault> + Send + Sync>;

/// Passes requests on unchanged, so that their signatures hold.
pub struct Proxy {
    server: Server,
    choice: Arc<Mutex<Choice>>,
}

impl Proxy {
    /// In front of the `http://` endpoint `upstream`, with no faults yet.
    pub fn start(upstream: impl AsRef<str>) -> Self {
        let upstream = upstream.as_ref().trim_start_matches("http://").to_owned();
        let choice = Arc::new(Mutex::<Choice>::new(Arc::new(|_| None)));
        let shared = choice.clone();
        let server = Server::listen(move |request, client| {
            let choose = lock(&shared).clone();
            relay(request, choose(request), client, &upstream)
        });
        Self { server, choice }
    }

    /// From now on, `choose` says what happens to each request. It may block to hold one back.
    pub fn inject(&self, choose: impl Fn(&Request) -> Option<Fault> + Send + Sync + 'static) {
        *lock(&self.choice) = Arc::new(choose);
    }

    /// Its URL, without a final slash.
    pub fn endpoint(&self) -> String {
        self.server.endpoint()
    }

    /// Those that have come so far, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.server.requests()
    }
}

fn relay(
    request: &Request,
    fault: Option<Fault>,
    mut client: TcpStream,
    upstream: &str,
) -> io::Result<()> {
    if fault == Some(Fault::Reset) {
        return Ok(());
    }
    let body = request.read_body(&mut client)?;
    let answer = match fault {
        Some(Fault::Status(status)) => return Response::new(status, "").send(request, &mut client),
        Some(Fault::Stall) => Vec::new(),
        _ => forward(request, &body, upstream)?,
    };
    let half = body_start(&answer).unwrap_or_default().midpoint(answer.len());
    match fault {
        Some(Fault::CutShort) => client.write_all(&answer[..half]),
        Some(Fault::Stall | Fault::StallMidway) => {
            client.write_all(&answer[..half])?;
            io::copy(&mut client, &mut io::sink()).map(drop)
        }
        Some(Fault::LoseAnswer) => Ok(()),
        Some(Fault::Trickle(pause)) => answer.chunks(answer.len() / 20 + 1).try_for_each(|piece| {
            thread::sleep(pause);
            client.write_all(piece)
        }),
        _ => client.write_all(&answer),
    }
}

fn forward(request: &Request, body: &[u8], upstream: &str) -> io::Result<Vec<u8>> {
    let mut server = TcpStream::connect(upstream)?;
    let head = format!("{}\r\nconnection: close\r\n\r\n", request.head.trim_end());
    // A server that refuses a request may answer and hang up before it has read the body.
    server.write_all(head.as_bytes()).and_then(|()| server.write_all(body)).ok();
    let (mut answer, mut buffer) = (Vec::new(), vec![0; 64 << 10]);
    while !is_whole(request, &answer) {
        match server.read(&mut buffer)? {
            0 => break,
            length => answer.extend_from_slice(&buffer[..length]),
        }
    }
    Ok(answer)
}

/// SeaweedFS does not always close a connection when it says that it will.
fn is_whole(request: &Request, answer: &[u8]) -> bool {
    let Some(start) = body_start(answer) else { return false };
    let head = String::from_utf8_lossy(&answer[..start]);
    match header(&head, "content-length").and_then(|length| length.parse().ok()) {
        _ if request.method == "HEAD" || head.starts_with("HTTP/1.1 204") => true,
        Some(length) => answer.len() - start >= length,
        None => header(&head, "transfer-encoding").is_some() && answer.ends_with(b"\n0\r\n\r\n"),
    }
}
