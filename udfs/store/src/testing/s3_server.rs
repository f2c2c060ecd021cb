//! A real S3 server: SeaweedFS.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Seek};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{array, iter, thread};

use bytes::Bytes;
use http::Method;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use percent_encoding::utf8_percent_encode;
use serde_json::json;

use crate::background::Background;
use crate::environment::Environment;
use crate::transport::Transport;
use crate::web::PATH;
use crate::{S3Keys, Stores};

const KEY: &str = "DUMMYKEYFORTESTS";
const SECRET: &str = "dummy/secret+for0tests";
const PORTS: [&str; 8] = [
    "s3.port",
    "filer.port",
    "s3.port.grpc",
    "master.port",
    "master.port.grpc",
    "volume.port",
    "volume.port.grpc",
    "filer.port.grpc",
];
const OPTIONS: &str = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
    -master.peers=none -volume.max=10000 -volume.minFreeSpace=0 -filer.localSocket=filer.sock \
    -s3 -s3.config=s3.json -s3.iam=false -s3.port.iceberg=0 -s3.localSocket=s3.sock";

/// Runs the server until its input closes, which happens however the tests end, and then removes
/// its folder, which is `$0`.
const KEEPER: &str = r#"
exec 3<&0
"$@" & server=$!
{ read -r _ <&3; kill -9 $server; } & watcher=$!
wait $server
kill $watcher
rm -rf "$0"
"#;

/// It checks signatures, except in the bucket [`Self::PUBLIC`]. It takes a few seconds to start,
/// so keep one in a static and give each test its own bucket.
pub struct S3Server {
    keeper: Child,
    log: File,
    endpoint: String,
    background: Background,
    transport: Transport,
}

impl S3Server {
    /// A bucket that is there from the start, and that anyone may read and write.
    pub const PUBLIC: &str = "public";

    /// Returns once the server takes objects.
    pub fn start() -> Self {
        let mut log = String::new();
        // Another process may take a port between the choice of it and its use.
        for _ in 0..3 {
            let mut server = Self::launch();
            if server.wait_until_ready() {
                return server;
            }
            server.log.rewind().unwrap();
            log = io::read_to_string(&server.log).unwrap();
        }
        panic!("SeaweedFS does not start:\n{log}");
    }

    /// Its URL, without a final slash.
    pub fn endpoint(&self) -> String {
        self.endpoint.clone()
    }

    /// Its dummy keys, a region and its endpoint.
    pub fn keys(&self) -> S3Keys {
        S3Keys {
            aws_access_key_id: Some(KEY.to_owned()),
            aws_secret_access_key: Some(SECRET.to_owned()),
            aws_session_token: None,
            aws_region: Some("us-east-1".to_owned()),
            endpoint_url: Some(self.endpoint()),
        }
    }

    /// The variables with which a process reaches it through `endpoint`: its own, or a proxy's.
    pub fn variables(&self, endpoint: impl Into<String>) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ACCESS_KEY_ID", KEY.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", SECRET.to_owned()),
            ("AWS_ENDPOINT_URL", endpoint.into()),
            ("AWS_EC2_METADATA_DISABLED", "true".to_owned()),
        ]
    }

    /// Stores that reach it directly.
    pub fn stores(&self) -> Stores {
        Stores::with_variables(self.variables(self.endpoint()))
    }

    /// `name` has 3 to 63 lower-case letters, digits and hyphens.
    pub fn create_bucket(&self, name: &str) {
        self.send(Method::PUT, self.url(name), Bytes::new()).unwrap();
    }

    /// Writes an object at an `s3://` address, or a folder's marker if that ends in a slash.
    pub fn put(&self, address: &str, bytes: impl AsRef<[u8]>) {
        let url = self.url(address.strip_prefix("s3://").unwrap());
        self.send(Method::PUT, url, Bytes::copy_from_slice(bytes.as_ref())).unwrap();
    }

    /// How many multipart uploads are neither completed nor aborted.
    pub fn unfinished_uploads(&self, bucket: &str) -> usize {
        let list = self.send(Method::GET, self.url(bucket) + "?uploads=", Bytes::new()).unwrap();
        String::from_utf8_lossy(&list).matches("<Upload>").count()
    }

    fn launch() -> Self {
        let program = program();
        let folder = tempfile::Builder::new().prefix("dj-sql-s3-").tempdir().unwrap().keep();
        let public = ["Read", "List", "Write"].map(|action| format!("{action}:{}", Self::PUBLIC));
        let credentials = json!([{"accessKey": KEY, "secretKey": SECRET}]);
        let identities = json!({"identities": [
            {"name": "tests", "credentials": credentials, "actions": ["Admin"]},
            {"name": "anonymous", "actions": public},
        ]});
        fs::write(folder.join("s3.json"), identities.to_string()).unwrap();
        let (ports, log) = (free_ports(), tempfile::tempfile().unwrap());
        let keeper = Command::new("/bin/sh")
            .args(["-c", KEEPER])
            .arg(&folder)
            .arg(program)
            .args(OPTIONS.split(' '))
            .args(iter::zip(PORTS, &ports).map(|(option, port)| format!("-{option}={port}")))
            .current_dir(&folder)
            .env_clear()
            .envs([("HOME", &folder), ("TMPDIR", &folder)])
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            // Else each bucket gets seven volumes.
            .env("WEED_MASTER_VOLUME_GROWTH_COPY_1", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(log.try_clone().unwrap())
            // Ctrl-C must not reach the keeper, or it would not clean up.
            .process_group(0)
            .spawn()
            .unwrap();
        Self {
            keeper,
            log,
            endpoint: format!("http://127.0.0.1:{}", ports[0]),
            background: Background::start().unwrap(),
            transport: Transport::new(&Environment::new(iter::empty())).unwrap(),
        }
    }

    fn wait_until_ready(&mut self) -> bool {
        let deadline = Instant::now() + Duration::from_secs(120);
        let object = self.url("public/ready");
        let steps = [
            (Method::PUT, self.url(Self::PUBLIC), ""),
            (Method::PUT, object.clone(), "yes"),
            (Method::DELETE, object, ""),
        ];
        for (method, url, body) in steps {
            while self.send(method.clone(), url.clone(), body.into()).is_err() {
                if Instant::now() > deadline || self.keeper.try_wait().unwrap().is_some() {
                    return false;
                }
                thread::sleep(Duration::from_millis(50));
            }
        }
        true
    }

    fn url(&self, path: &str) -> String {
        format!("{}/{}", self.endpoint, utf8_percent_encode(path, PATH))
    }

    fn send(&self, method: Method, url: String, body: Bytes) -> io::Result<Bytes> {
        let request = http::Request::builder().method(&method).uri(&url);
        let mut request = request.body(body.clone().into()).unwrap();
        let keys = AwsCredential { key_id: KEY.into(), secret_key: SECRET.into(), token: None };
        AwsAuthorizer::new(&keys, "s3", "us-east-1").authorize(&mut request, None);
        let (transport, headers) = (self.transport.clone(), request.headers().clone());
        self.background.run(async move {
            let reply = transport.send(method, url.parse().unwrap(), headers, body).await?;
            reply.success().await?.bytes(u64::MAX).await
        })
    }
}

impl Drop for S3Server {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.keeper.wait().ok();
    }
}

/// Where `scripts/install-servers` puts it.
fn program() -> PathBuf {
    let environment = Environment::of_process();
    let cache = environment.path("XDG_CACHE_HOME").or_else(|| environment.in_home(".cache"));
    let home = environment.path("DJ_SQL_HOME").or(cache.map(|cache| cache.join("dj-sql")));
    let program = home.unwrap_or_default().join("seaweedfs/bin/weed");
    program.canonicalize().unwrap_or_else(|_| {
        panic!("{} is missing. Run scripts/install-servers.", program.display())
    })
}

/// Below those that the system hands out by itself.
fn free_ports() -> [String; PORTS.len()] {
    let first = 10_000 + (RandomState::new().hash_one(()) % 20_000) as u16;
    let mut free = (first..u16::MAX).filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok());
    array::from_fn(|_| free.next().unwrap().to_string())
}
