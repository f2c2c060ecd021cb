//! A small HTTP server, which takes one request on each connection.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use xxhash_rust::xxh3::xxh3_64;

use crate::lock;

/// The head of a request.
#[derive(Clone, Debug)]
pub struct Request {
    /// How many requests the server had before this one.
    pub number: usize,
    /// Such as `GET`.
    pub method: String,
    /// Decoded, and without the query.
    pub path: String,
    /// As it was sent, without the `?`.
    pub query: String,
    pub(super) head: String,
}

/// What a [`Server`] answers.
pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

/// Answers each request with a function, until it is dropped.
pub struct Server {
    address: SocketAddr,
    log: Arc<Mutex<Vec<Request>>>,
}

impl Request {
    /// The value of a header, whose name may be in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.head, name)
    }

    /// The decoded value of a parameter in the query.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.query.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    /// The first and the last byte that it asks for.
    pub fn range(&self) -> Option<(usize, usize)> {
        let (first, last) = self.header("range")?.strip_prefix("bytes=")?.split_once('-')?;
        Some((first.parse().ok()?, last.parse().ok()?))
    }

    /// Leaves the bytes unread, so that closing the connection resets it.
    fn peek(stream: &TcpStream) -> Option<Self> {
        let mut buffer = vec![0; 64 << 10];
        let head = (0..10_000).find_map(|_| {
            let Ok(length @ 1..) = stream.peek(&mut buffer) else { return Some(None) };
            let end = body_start(&buffer[..length]);
            if end.is_none() {
                thread::sleep(Duration::from_millis(1));
            }
            Some(String::from_utf8(buffer[..end?].to_vec()).ok())
        })??;
        let mut words = head.split(' ');
        let (method, target) = (words.next()?.to_owned(), words.next()?);
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let path = percent_decode_str(path).decode_utf8_lossy().into_owned();
        Some(Self { number: 0, method, path, query: query.to_owned(), head })
    }

    pub(super) fn read_body(&self, stream: &mut TcpStream) -> io::Result<Vec<u8>> {
        stream.read_exact(&mut vec![0; self.head.len()])?;
        let length = self.header("content-length").and_then(|length| length.parse().ok());
        let mut body = vec![0; length.unwrap_or_default()];
        stream.read_exact(&mut body).map(|()| body)
    }
}

impl Response {
    /// With a `Content-Length`.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let length = body.len();
        Self { status, headers: Vec::new(), body }.with("content-length", length)
    }

    /// The part of `content` that `request` asks for, with an ETag.
    pub fn file(request: &Request, content: &[u8]) -> Self {
        let size = content.len();
        let response = match request.range() {
            None => Self::new(200, content),
            Some((first, _)) if first >= size => Self::new(416, ""),
            Some((first, last)) => {
                let last = last.min(size - 1);
                let range = format!("bytes {first}-{last}/{size}");
                Self::new(206, &content[first..=last]).with("content-range", range)
            }
        };
        response.with("etag", format!("\"{:x}\"", xxh3_64(content)))
    }

    /// With one more header.
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    /// Without the header of that name, in lower case.
    pub fn without(mut self, name: &str) -> Self {
        self.headers.retain(|(key, _)| key != name);
        self
    }

    pub(super) fn send(self, request: &Request, stream: &mut TcpStream) -> io::Result<()> {
        let lines = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        let lines = String::from_iter(lines);
        let head = format!("HTTP/1.1 {} -\r\nconnection: close\r\n{lines}\r\n", self.status);
        stream.write_all(head.as_bytes())?;
        stream.write_all(if request.method == "HEAD" { &[] } else { &self.body })
    }
}

impl Server {
    /// `answer` gets each request with its body.
    pub fn start(answer: impl Fn(&Request, &[u8]) -> Response + Send + Sync + 'static) -> Self {
        Self::listen(move |request, mut stream| {
            let body = request.read_body(&mut stream)?;
            answer(request, &body).send(request, &mut stream)
        })
    }

    /// Its URL, without a final slash.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Those that have come so far, in order.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.log).clone()
    }

    pub(super) fn listen(
        serve: impl Fn(&Request, TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), log: Arc::default() };
        let (log, serve) = (Arc::downgrade(&server.log), Arc::new(serve));
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| log.strong_count() > 0) {
                let (log, serve) = (log.clone(), serve.clone());
                thread::spawn(move || {
                    let request = record(Request::peek(&stream)?, &*log.upgrade()?);
                    // A client may hang up at any time.
                    serve(&request, stream).ok()
                });
            }
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The listening thread wakes, finds the log gone, and ends.
        self.log = Arc::default();
        TcpStream::connect(self.address).ok();
    }
}

fn record(request: Request, log: &Mutex<Vec<Request>>) -> Request {
    let mut log = lock(log);
    let request = Request { number: log.len(), ..request };
    log.push(request.clone());
    request
}

pub(super) fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    let mut headers = head.lines().skip(1).filter_map(|line| line.split_once(':'));
    headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
}

pub(super) fn body_start(message: &[u8]) -> Option<usize> {
    message.windows(4).position(|bytes| bytes == b"\r\n\r\n").map(|at| at + 4)
}
