//! A proxy that makes requests fail.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::server::{Request, Response, Server, body_start};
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
    let sent = server.write_all(head.as_bytes()).and_then(|()| server.write_all(body));
    let mut answer = Vec::new();
    let received = server.read_to_end(&mut answer);
    if answer.is_empty() {
        sent.and(received)?;
    }
    Ok(answer)
}
