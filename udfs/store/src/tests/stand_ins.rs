//! `gs://` and `az://`, against stand-ins for their services.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::*;
use crate::testing::{Request, Response, Server};

const DATE: &str = "Thu, 01 Jan 2026 00:00:00 GMT";

fn round_trip(stores: &Stores, root: &str) {
    let files = [("d/a b%.csv", noise(9 * MIB)), ("d/e/c", noise(10)), ("d/empty", noise(0))];
    for (key, content) in &files {
        write(stores, &format!("{root}{key}"), content).unwrap();
    }
    assert_eq!(keys(stores, root, "d"), files.each_ref().map(|(key, _)| *key));
    assert_eq!(keys(stores, root, "d/e/c*"), ["d/e/c"]);
    for (object, (_, content)) in stores.list(&format!("{root}d/")).unwrap().iter().zip(&files) {
        assert!(drain(object.reader(0)).unwrap() == *content);
        assert_eq!(open(stores, object.address()).version(), object.version());
    }
    assert!(stores.find(&format!("{root}none")).unwrap().is_none());
}

/// Google's XML interface is S3's, so the S3 server stands in for it.
#[test]
fn google_round_trip_on_a_stand_in() {
    let variables = [("GOOGLE_BASE_URL", S3.endpoint()), ("GOOGLE_SKIP_SIGNATURE", "true".into())];
    let stores = Stores::with_variables(variables);
    round_trip(&stores, "gs://public/google/");
    stores.delete("gs://public/google/d/e/c").unwrap();
    assert!(stores.list("gs://public/google/d/e").unwrap().is_empty());
}

#[test]
fn a_damaged_google_key_is_not_shown() {
    let server = Server::start(|_, _| Response::new(400, ""));
    for name in ["GOOGLE_SERVICE_ACCOUNT_KEY", "GOOGLE_SERVICE_ACCOUNT"] {
        let key = r#"{"disable_oauth": "SECRET-"}"#.to_owned();
        let stores = Stores::with_variables([("GOOGLE_BASE_URL", server.endpoint()), (name, key)]);
        fails(stores.list("gs://bucket/"), "service account");
    }
}

/// Blobs by their paths, and blocks by their ids.
fn azure(blobs: &mut BTreeMap<String, Vec<u8>>, request: &Request, body: &[u8]) -> Response {
    let put = |blobs: &mut BTreeMap<_, _>, name, content| {
        blobs.insert(name, content);
        Response::new(201, "").with("etag", "1")
    };
    match (&*request.method, request.parameter("comp").as_deref()) {
        _ if request.parameter("sig").as_deref() != Some("SECRET-") => Response::new(403, ""),
        ("PUT", None) => put(blobs, request.path.clone(), body.to_vec()),
        ("PUT", Some("block")) => put(blobs, request.parameter("blockid").unwrap(), body.to_vec()),
        ("PUT", _) => {
            let ids = str::from_utf8(body).unwrap().split(['<', '>']);
            let blocks = Vec::from_iter(ids.filter_map(|id| blobs.remove(id)));
            put(blobs, request.path.clone(), blocks.concat())
        }
        (_, Some("list")) => {
            let prefix = format!("/box/{}", request.parameter("prefix").unwrap_or_default());
            let found = blobs.iter().filter(|(path, _)| path.starts_with(&prefix));
            let found = String::from_iter(found.map(|(path, content)| {
                format!(
                    "<Blob><Name>{}</Name><Properties><Last-Modified>{DATE}</Last-Modified>\
                     <Etag>{:x}</Etag><Content-Length>{}</Content-Length>\
                     <Content-Type>text/plain</Content-Type></Properties></Blob>",
                    path.trim_start_matches("/box/"),
                    xxh3_64(content),
                    content.len(),
                )
            }));
            let list = format!("<Blobs>{found}</Blobs><NextMarker/>");
            Response::new(200, format!("<EnumerationResults>{list}</EnumerationResults>"))
        }
        _ => match blobs.get(&request.path) {
            Some(content) => Response::file(request, content).with("last-modified", DATE),
            None => Response::new(404, "").with("x-ms-error-code", "BlobNotFound"),
        },
    }
}

#[test]
fn azure_round_trip_on_a_stand_in() {
    let blobs = Mutex::default();
    let server =
        Server::start(move |request, body| azure(&mut blobs.lock().unwrap(), request, body));
    let with_token = |token: &str| {
        let endpoint = ("AZURE_STORAGE_ENDPOINT", server.endpoint());
        Stores::with_variables([endpoint, ("AZURE_STORAGE_SAS_TOKEN", token.to_owned())])
    };
    let root = "abfss://box@account.dfs.core.windows.net/";
    round_trip(&with_token("?sv=1&sig=SECRET-"), root);
    fails(with_token("sig=SECRET-2").list(root), "AZURE_STORAGE_SAS_TOKEN");
    fails(with_token("sig=SECRET-").list("az://box/d"), "AZURE_STORAGE_ACCOUNT_NAME");
}
