//! A stand-in for the hub, on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use tempfile::TempDir;

use super::{HubModel, Settings};

pub const COMMIT: &str = "0123456789012345678901234567890123456789";
pub const HASH: &str = "abcdefabcdefabcdefabcdefabcdefabcdefabcd";

pub struct Server {
    pub url: String,
    /// The head of each request, in lower case.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `respond` gets the path.
    pub fn start(respond: impl Fn(&str) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = requests.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                log.lock().unwrap().push(head.to_lowercase());
                let mut response = respond(head.split(' ').nth(1).unwrap());
                if head.starts_with("HEAD") {
                    response.truncate(response.find("\r\n\r\n").unwrap() + 4);
                }
                let _ = stream.write_all(response.as_bytes());
            }
        });
        Self { url, requests }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    pub fn model(&self, home: &TempDir, offline: bool) -> HubModel {
        HubModel::new("org/model", self.settings(home, offline)).unwrap()
    }

    pub fn settings(&self, home: &TempDir, offline: bool) -> Settings {
        Settings::read(|name| match name {
            "HF_HOME" => Some(home.path().to_str().unwrap().to_owned()),
            "HF_ENDPOINT" => Some(format!("{}/", self.url)),
            "HF_TOKEN" => Some("dummy".to_owned()),
            "HF_HUB_OFFLINE" => Some(offline.to_string()),
            _ => None,
        })
    }
}

pub fn reply(status: u16, headers: &[(&str, &str)], body: &str) -> String {
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let length = body.len();
    format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\n\
         content-length: {length}\r\n{headers}\r\n{body}"
    )
}

pub fn file(body: &str) -> String {
    reply(200, &[("x-repo-commit", COMMIT), ("etag", &format!("W/\"{HASH}\""))], body)
}
