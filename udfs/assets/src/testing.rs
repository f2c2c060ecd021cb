//! Stand-ins for the hub, on the loopback interface, and for a model's folder.

#![allow(missing_docs)]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use dj_sql_core::Progress;
use tempfile::TempDir;

use crate::Repository;
use crate::hub::{HubModel, Settings};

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

    pub fn repository(&self, home: &TempDir, offline: bool) -> Repository<'static> {
        Repository::on("org/model", self.model(home, offline))
    }

    pub(crate) fn model(&self, home: &TempDir, offline: bool) -> HubModel {
        HubModel::new("org/model", self.settings(home, offline)).unwrap()
    }

    pub(crate) fn settings(&self, home: &TempDir, offline: bool) -> Settings {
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

/// A folder with these JSON files in it.
pub fn folder_with(files: &[(&str, serde_json::Value)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
    }
    folder
}

impl Repository<'static> {
    pub fn of(folder: &TempDir) -> Self {
        Self::open(folder.path().to_str().unwrap(), None).unwrap()
    }
}

/// Remembers the last that it has heard of a download.
#[derive(Default)]
pub struct Reports(Mutex<Option<(String, u64, Option<u64>)>>);

impl Reports {
    pub fn last(&self) -> Option<(String, u64, Option<u64>)> {
        self.0.lock().unwrap().clone()
    }
}

impl Progress for Reports {
    fn download(&self, name: &str, done: u64, total: Option<u64>) {
        *self.0.lock().unwrap() = Some((name.to_owned(), done, total));
    }
}
