//! A stand-in for a web server and for the Hugging Face hub.

use std::fs;
use std::ops::Deref;
use std::path::Path;

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::server::{Request, Response, Server};

const PAGE: usize = 3;

/// Serves the files in a folder. As `HF_ENDPOINT`, it serves `OWNER/NAME` in the folder as a data
/// set, with the same files in every revision.
pub struct FileServer(Server);

impl FileServer {
    /// The commit that every revision names.
    pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

    /// The files are read at each request.
    pub fn start(folder: impl AsRef<Path>) -> Self {
        let root = folder.as_ref().to_owned();
        Self(Server::start(move |request, body| answer(&root, request, body)))
    }
}

impl Deref for FileServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}

fn answer(root: &Path, request: &Request, body: &[u8]) -> Response {
    let path = request.path.trim_start_matches('/');
    let Some(call) = path.trim_start_matches("api/").strip_prefix("datasets/") else {
        return file(request, &root.join(path));
    };
    let mut parts = call.splitn(5, '/');
    let [owner, name, call, _revision, key] = [(); 5].map(|()| parts.next().unwrap_or_default());
    let set = root.join(owner).join(name);
    match call {
        _ if !set.is_dir() => Response::new(401, "").with("x-error-code", "RepoNotFound"),
        "revision" => Response::new(200, json!({"sha": FileServer::COMMIT}).to_string()),
        "paths-info" => {
            let keys = url::form_urlencoded::parse(body).filter(|(name, _)| name == "paths");
            let nodes = keys.filter_map(|(_, key)| node(&set, &set.join(&*key)));
            Response::new(200, Value::from_iter(nodes).to_string())
        }
        "tree" if set.join(key).is_dir() => tree(request, &set, key),
        "resolve" => file(request, &set.join(key)),
        _ => absent(),
    }
}

fn file(request: &Request, path: &Path) -> Response {
    fs::read(path).map_or_else(|_| absent(), |content| Response::file(request, &content))
}

fn absent() -> Response {
    Response::new(404, "").with("x-error-code", "EntryNotFound")
}

fn tree(request: &Request, set: &Path, folder: &str) -> Response {
    let recursive = request.parameter("recursive").unwrap_or_default();
    let folder = glob::Pattern::escape(set.join(folder).to_str().unwrap().trim_end_matches('/'));
    let paths = glob::glob(&format!("{folder}/{}", if recursive == "true" { "**/*" } else { "*" }));
    let paths = Vec::from_iter(paths.unwrap().flatten());
    let start = request.parameter("cursor").map_or(0, |cursor| cursor.parse().unwrap());
    let nodes = paths.iter().skip(start).take(PAGE).filter_map(|path| node(set, path));
    let response = Response::new(200, Value::from_iter(nodes).to_string());
    if start + PAGE >= paths.len() {
        return response;
    }
    response.with("link", format!("<?recursive={recursive}&cursor={}>; rel=\"next\"", start + PAGE))
}

fn node(set: &Path, path: &Path) -> Option<Value> {
    let key = path.strip_prefix(set).ok()?;
    if path.is_dir() {
        return Some(json!({"type": "directory", "path": key, "size": 0}));
    }
    let content = fs::read(path).ok()?;
    let oid = format!("{:x}", xxh3_64(&content));
    Some(json!({"type": "file", "path": key, "size": content.len(), "oid": oid}))
}
