//! A stand-in for an OpenAI-compatible server, on loopback.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};

/// A request that the server has had.
#[derive(Debug, Clone, PartialEq)]
pub struct Seen {
    /// With any query, such as `/v1/chat/completions`.
    pub path: String,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    /// Null unless it is JSON.
    pub body: Value,
}

impl Seen {
    /// The text of the last message, without any images.
    pub fn prompt(&self) -> String {
        let last = self.body["messages"].as_array().and_then(|messages| messages.last());
        match last.map(|message| &message["content"]) {
            Some(Value::String(text)) => text.clone(),
            Some(Value::Array(parts)) => {
                parts.iter().filter_map(|it| it["text"].as_str()).collect()
            }
            _ => String::new(),
        }
    }
}

/// What the server does about a request.
#[derive(Debug, Clone)]
pub struct Answer {
    /// With none, it drops the connection.
    status: Option<u16>,
    headers: String,
    body: String,
    delay: Duration,
}

impl Answer {
    /// A whole reply with this text, which counts 10 tokens for the prompt and 5 for itself.
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::ending(text, "stop")
    }

    /// The same, with this `finish_reason`.
    pub fn ending(text: impl AsRef<str>, reason: &str) -> Self {
        let message = json!({"role": "assistant", "content": text.as_ref()});
        let choices = json!([{"index": 0, "message": message, "finish_reason": reason}]);
        let usage = json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15});
        Self::status(200, json!({"choices": choices, "usage": usage}))
    }

    /// A reply from `/embeddings`.
    pub fn embedding(vector: &[f64]) -> Self {
        Self::status(200, json!({"data": [{"embedding": vector}], "usage": {"prompt_tokens": 10}}))
    }

    /// An error in OpenAI's shape.
    pub fn error(status: u16, message: &str) -> Self {
        Self::status(status, json!({"error": {"message": message}}))
    }

    /// Any status and body.
    pub fn status(status: u16, body: impl ToString) -> Self {
        Self { status: Some(status), body: body.to_string(), ..Self::dropped() }
    }

    /// Closes the connection without a word.
    pub fn dropped() -> Self {
        Self { status: None, headers: String::new(), body: String::new(), delay: Duration::ZERO }
    }

    /// The same, with one more header.
    pub fn header(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    /// The same, after a delay.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}

struct State {
    answer: Box<dyn Fn(&Seen) -> Answer + Send + Sync>,
    seen: Mutex<Vec<Seen>>,
    connections: Mutex<HashMap<usize, TcpStream>>,
    is_stopped: AtomicBool,
}

/// Speaks HTTP/1.1 with keep-alive, on a thread for each connection, until it is dropped.
pub struct Server {
    address: SocketAddr,
    state: Arc<State>,
    acceptor: Option<JoinHandle<()>>,
}

impl Server {
    /// Starts on a free port. Several calls of `answer` run at once.
    pub fn start(answer: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        // SAFETY: the socket is open. Hundreds connect at once, and the usual backlog is 128.
        unsafe { libc::listen(listener.as_raw_fd(), 4096) };
        let address = listener.local_addr().expect("it is bound");
        let state = Arc::new(State {
            answer: Box::new(answer),
            seen: Mutex::default(),
            connections: Mutex::default(),
            is_stopped: AtomicBool::new(false),
        });
        let shared = state.clone();
        let acceptor = thread::spawn(move || accept(&listener, &shared));
        Self { address, state, acceptor: Some(acceptor) }
    }

    /// Its base URL, which ends in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// All that it has had, in order of arrival.
    pub fn requests(&self) -> Vec<Seen> {
        self.state.seen.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.is_stopped.store(true, Ordering::SeqCst);
        if TcpStream::connect(self.address).is_ok() {
            self.acceptor.take().map(JoinHandle::join);
        }
        for connection in self.state.connections.lock().unwrap().values() {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }
}

fn accept(listener: &TcpListener, state: &Arc<State>) {
    for (number, stream) in listener.incoming().flatten().enumerate() {
        if state.is_stopped.load(Ordering::SeqCst) {
            return;
        }
        state.connections.lock().unwrap().extend(stream.try_clone().map(|it| (number, it)));
        let state = state.clone();
        thread::spawn(move || {
            // On a thread of its own, so that the client hears of a panic in `answer`.
            let _ = thread::scope(|scope| scope.spawn(|| serve(&stream, &state)).join());
            state.connections.lock().unwrap().remove(&number);
        });
    }
}

fn serve(mut stream: &TcpStream, state: &State) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    loop {
        let seen = read(&mut reader)?;
        state.seen.lock().unwrap().push(seen.clone());
        let Answer { status, headers, body, delay } = (state.answer)(&seen);
        thread::sleep(delay);
        let Some(status) = status else { return Ok(()) };
        let facts = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
        let response = format!("HTTP/1.1 {status} Mock\r\n{facts}\r\n{headers}\r\n{body}");
        stream.write_all(response.as_bytes())?;
    }
}

fn read(reader: &mut BufReader<&TcpStream>) -> io::Result<Seen> {
    let lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<String> = lines.collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1));
    let path = path.ok_or(io::ErrorKind::UnexpectedEof)?.to_owned();
    let pairs = head[1..].iter().filter_map(|line| line.split_once(':'));
    let headers: HashMap<_, _> =
        pairs.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap_or(0))];
    reader.read_exact(&mut body)?;
    Ok(Seen { path, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
}
