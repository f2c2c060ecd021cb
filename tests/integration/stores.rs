//! Jobs on a real S3 server, behind a proxy that makes faults, and on stand-ins for the web and for
//! Hugging Face. All are on this machine.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use dj_sql_store::testing::{Fault, FileServer, Proxy, S3Server};
use serde_json::json;

use crate::output::signal;
use crate::scratch::{Outcome, RECORDS, Scratch, column, corpus, parse_lines, until};
use crate::webdataset::{samples, shard};

pub static SERVER: LazyLock<S3Server> = LazyLock::new(S3Server::start);

struct Bucket {
    scratch: Scratch,
    name: &'static str,
    proxy: Proxy,
}

impl Bucket {
    /// One with `in/a b.jsonl`, which is also in its scratch folder.
    fn new(name: &'static str, content: &str) -> Self {
        SERVER.create_bucket(name);
        SERVER.put(&format!("s3://{name}/in/a b.jsonl"), content);
        Self {
            scratch: Scratch::with("in/a b.jsonl", content),
            name,
            proxy: Proxy::start(SERVER.endpoint()),
        }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.scratch.command(args);
        command
            .envs(SERVER.variables(self.proxy.endpoint()))
            .env("TMPDIR", self.scratch.path("tmp"));
        fs::create_dir_all(self.scratch.path("tmp")).unwrap();
        command
    }

    /// Runs `sql`, in which `@` stands for the bucket.
    fn sql(&self, sql: &str) -> Outcome {
        let sql = sql.replace('@', &format!("s3://{}", self.name));
        Outcome::of(
            self.command(&["--format", "jsonl", "-c", &sql]).env("DJ_SQL_STORE_RETRIES", "3"),
        )
    }

    fn keys(&self, folder: &str) -> Vec<String> {
        let objects = SERVER.stores().list(&format!("s3://{}/{folder}", self.name)).unwrap();
        objects.iter().map(|it| it.address().splitn(5, '/').last().unwrap().to_owned()).collect()
    }

    fn read(&self, key: &str) -> String {
        let bytes = SERVER.stores().get(&format!("s3://{}/{key}", self.name), u64::MAX).unwrap();
        String::from_utf8(bytes.into()).unwrap()
    }
}

#[test]
fn a_job_gives_what_it_does_on_a_disk_through_faults() {
    let bucket = Bucket::new("faults", &corpus(12_000));
    let faults = [Fault::Status(503), Fault::CutShort, Fault::Reset];
    let seen = std::sync::Mutex::new(std::collections::HashSet::new());
    // Each request fails once, and so is sure to get through in the end.
    bucket.proxy.inject(move |it| {
        let is_new = seen.lock().unwrap().insert(format!(
            "{} {}?{} {:?}",
            it.method,
            it.path,
            it.query,
            it.range().map(|it| it.1)
        ));
        is_new.then_some(if it.method == "GET" { faults[it.number % 3] } else { faults[0] })
    });
    let job = |root| {
        format!("COPY (SELECT * FROM '{root}/in' WHERE id % 11 > 0) TO '{root}/out/o.jsonl'")
    };
    bucket.sql(&format!("{}; {}", job("."), job("@"))).ok();
    assert!(bucket.read("out/o.jsonl") == bucket.scratch.read("out/o.jsonl"));
    assert_eq!(
        bucket.keys("out"),
        [&RECORDS.map(|name| format!("_o.run/{name}"))[..], &["o.jsonl".to_owned()]].concat()
    );
    assert_eq!(
        parse_lines(&bucket.read("out/_o.run/rejected.jsonl"))[0]["file"],
        "s3://faults/in/a b.jsonl"
    );
    assert!(
        bucket
            .proxy
            .requests()
            .iter()
            .any(|it| it.parameter("partNumber").is_some_and(|it| it == "2"))
    );
}

#[test]
fn shards_and_partitions_replace_their_old_files_and_read_back() {
    let bucket = Bucket::new("parts", &corpus(60));
    let expected = bucket.scratch.query("FROM 'in'");
    for (size, count) in [("10KB", 10), ("70KB", 2)] {
        let sql = format!(
            "COPY (FROM '@/in/*.jsonl') TO '@/out/o.parquet' OPTIONS (shard_size '{size}'); FROM '@/out'"
        );
        assert_eq!(parse_lines(&bucket.sql(&sql).ok().stdout), expected);
        let shards = bucket.keys("out").iter().filter(|it| it.contains("-of-")).count();
        assert!((count..count * 2).contains(&shards), "{shards}");
    }
    for most in [3, 2] {
        bucket.sql(&format!("COPY (SELECT *, id % {most} AS k FROM '@/out') TO '@/p' STORED AS arrow PARTITIONED BY (k)")).ok();
    }
    assert_eq!(bucket.keys("p"), ["k=0/data.arrow", "k=1/data.arrow"]);
    assert_eq!(
        bucket.sql("SELECT count(*) AS n FROM '@/p/k=*' WHERE k = 1").ok().stdout,
        "{\"n\":30}\n"
    );
    bucket
        .sql("COPY (FROM '@/in') TO 's3a://parts/in/a b.jsonl'")
        .fails(1, &["would overwrite the input"]);
    bucket.sql("FROM '@/nothing'").fails(1, &["no such file or folder: s3://parts/nothing"]);
}

#[test]
fn a_failed_or_cancelled_upload_leaves_the_old_output_and_no_parts() {
    let bucket = Bucket::new("uploads", &corpus(12_000));
    SERVER.put("s3://uploads/o.jsonl", "old");
    let sql = "COPY (FROM 'in') TO 's3://uploads/o.jsonl'";
    let is_second = |it: &dj_sql_store::testing::Request| {
        it.parameter("partNumber").is_some_and(|it| it == "2")
    };
    bucket.proxy.inject(|it| it.parameter("partNumber").map(|_| Fault::Stall));
    let mut child = bucket.command(&["-c", sql]).stderr(Stdio::null()).spawn().unwrap();
    until(|| bucket.proxy.requests().iter().any(is_second));
    signal(&child, libc::SIGTERM);
    assert_eq!(child.wait().unwrap().code(), Some(143));
    until(|| SERVER.unfinished_uploads("uploads") == 0);
    bucket.proxy.inject(|it| it.parameter("partNumber").map(|_| Fault::Status(500)));
    bucket.sql(sql).fails(1, &["cannot write s3://uploads/o.jsonl"]);
    assert_eq!(
        (bucket.read("o.jsonl"), SERVER.unfinished_uploads("uploads")),
        ("old".to_owned(), 0)
    );
}

#[test]
fn a_recipe_s_keys_are_used_and_never_shown_or_kept() {
    let (bucket, keys) = (Bucket::new("recipes", &corpus(600)), SERVER.keys());
    let (id, secret) = (keys.aws_access_key_id.unwrap(), keys.aws_secret_access_key.unwrap());
    let run = |secret: &str, args: &[&str]| {
        let source = json!({"type": "remote", "source": "s3", "path": "s3://recipes/in", "aws_access_key_id": id,
                            "aws_secret_access_key": secret, "endpoint_url": bucket.proxy.endpoint()});
        let recipe = json!({"dataset": {"configs": [source]}, "export_path": "s3://recipes/out/o.jsonl", "work_dir": "work",
                            "use_checkpoint": true, "process": ["text_length_filter", "document_deduplicator"]});
        bucket.scratch.write("r.yaml", recipe.to_string());
        let mut command = bucket.command(&[&["process", "--config", "r.yaml"], args].concat());
        let outcome = Outcome::of(
            command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY"),
        );
        let kept = glob::glob(bucket.scratch.path("work/**/*.*").to_str().unwrap()).unwrap();
        let kept: Vec<u8> =
            kept.flat_map(|path| fs::read(path.unwrap()).unwrap_or_default()).collect();
        let all = [&outcome.stdout, &outcome.stderr, &*String::from_utf8_lossy(&kept)].concat();
        assert!(!all.contains(secret) && !all.contains(&id), "{}", outcome.stderr);
        outcome
    };
    assert!(run(&secret, &["--print-sql"]).ok().stdout.contains("s3://recipes/in"));
    run("not-the-secret", &[]).fails(1, &["s3://recipes/in"]);
    run(&secret, &["--max-rejected", "0"]).fails(1, &["max_rejected"]);
    assert!(run(&secret, &[]).ok().stderr.contains("resuming"));
    assert_eq!(bucket.keys("out"), ["o.jsonl", "o_stats.jsonl"]);
}

#[test]
fn images_are_fetched_from_beside_their_data_and_from_addresses() {
    let row = |image: &str| format!("{}\n", json!({"text": "a", "images": [image]}));
    let bucket = Bucket::new(
        "media",
        &["../photo.jpg", "s3://media/photo.jpg", "gone.jpg"].map(row).concat(),
    );
    let photo = crate::scratch::repository("tests/reference/images/photo.jpg");
    SERVER.put("s3://media/photo.jpg", fs::read(&photo).unwrap());
    let model = std::path::Path::new(&*crate::model_recipes::CHECKPOINTS).join("vit");
    let score = |image: &str| {
        format!(
            "SELECT classify_image({image}, model => '{}', batch_size => 1) AS it",
            model.display()
        )
    };
    let expected = bucket.scratch.query(&score(&format!("'{}'", photo.display())));
    let outcome = bucket.sql(&format!("{} FROM '@/in'", score("images[1]"))).ok();
    assert_eq!(parse_lines(&outcome.stdout), [&expected[..], &expected[..]].concat());
    assert!(outcome.stderr.contains("s3://media/in/gone.jpg"), "{}", outcome.stderr);

    bucket.scratch.write("r.yaml", "dataset_path: s3://media/in\nexport_path: o.jsonl");
    Outcome::of(&mut bucket.command(&["process", "--config", "r.yaml"])).ok();
    assert_eq!(bucket.scratch.rows("o.jsonl")[0]["images"], json!(["s3://media/photo.jpg"]));
}

#[test]
fn the_web_and_hugging_face_are_read_without_showing_a_link_s_secret() {
    let scratch = Scratch::with("me/set/data/train-0.jsonl", "{\"text\": \"a\"}\nbad\n");
    scratch.write("me/set/README.md", "About it");
    scratch.write("download", "{\"text\": \"b\"}");
    let server = FileServer::start(scratch.path(""));
    let run = |args: &[&str]| {
        let outcome = Outcome::of(
            scratch
                .command(args)
                .env("HF_ENDPOINT", server.endpoint())
                .env_remove("HF_HUB_OFFLINE"),
        )
        .ok();
        assert!(
            !(outcome.stdout.clone() + &outcome.stderr).contains("SECRET"),
            "{}{}",
            outcome.stdout,
            outcome.stderr
        );
        outcome.stdout
    };
    let link = format!("{}/me/set/data/train-0.jsonl?signature=a/SECRET", server.endpoint());
    let sql = format!(
        "FROM 'hf://datasets/me/set'; FROM '{link}'; FROM '{}/download'",
        server.endpoint()
    );
    assert_eq!(
        column(&parse_lines(&run(&["--format", "jsonl", "-c", &sql])), "text"),
        json!(["a", "a", "b"])
    );
    assert!(run(&["-c", &format!("EXPLAIN VERBOSE FROM '{link}'")]).contains("train-0.jsonl"));
    scratch.write("r.yaml", format!("dataset_path: {link}\nexport_path: o.jsonl"));
    run(&["process", "--config", "r.yaml", "--print-sql"]);
    run(&["process", "--config", "r.yaml"]);
    assert!(!scratch.read("_o.run/job.json").contains("SECRET"));
    assert!(
        !scratch.read("_o.run/rejected.jsonl").contains("SECRET")
            && scratch.totals() == [2, 1, 0, 1]
    );
}

#[test]
fn a_malformed_recipe_does_not_repeat_its_keys() {
    let scratch = Scratch::new();
    for recipe in [
        "dataset_path: {path: x, aws_secret_access_key: SECRET}",
        "dataset: {configs: [{path: x, aws_secret_access_key:SECRET}]}",
        "dataset: {configs: ['aws_session_token=SECRET']}",
        "export_aws_credentials: {aws_secret_access_key SECRET}",
        "aws_secret_access_key=SECRET:",
    ] {
        scratch.write("r.yaml", recipe);
        let said = scratch.run(&["process", "--config", "r.yaml", "--print-sql"]).stderr;
        assert!(said.contains("aws_s") && !said.contains("SECRET"), "{said}");
    }
}

#[test]
fn a_job_in_a_store_is_analysed_traced_and_explained() {
    let bucket = Bucket::new("inspected", &corpus(100));
    let recipe = "dataset_path: s3://inspected/in\nexport_path: s3://inspected/out/o.jsonl
open_tracer: true\nprocess: [text_length_filter: {min_len: 20}]";
    bucket.scratch.write("r.yaml", recipe);
    for verb in ["analyze", "process"] {
        Outcome::of(&mut bucket.command(&[verb, "--config", "r.yaml"])).ok();
    }
    assert_eq!(parse_lines(&bucket.read("out/_o.run/analysis/o_stats.jsonl")).len(), 100);
    let trace = bucket.read("out/_o.run/trace/sample_trace-text_length_filter.jsonl");
    assert_eq!(parse_lines(&trace)[1]["id"], 7);
    let why = ["why", "s3://inspected/out/o.jsonl", "--field", "id=14"];
    let told = Outcome::of(&mut bucket.command(&why)).ok();
    assert!(told.stdout.contains("text_len is 9") && told.stdout.contains("text_len = 9"));
    assert_eq!(told.stderr, "");
}

#[test]
fn shards_and_media_are_read_and_written_as_on_a_disk() {
    let bucket = Bucket::new("shards", "{}");
    for (index, numbers) in [0..30, 30..50].into_iter().enumerate() {
        SERVER.put(&format!("s3://shards/wds/0{index}.tar"), shard(&samples(numbers)));
    }
    SERVER.put("s3://shards/photos/a.jpg", "x");
    SERVER.put("s3://shards/photos/a.txt", "a cat");
    let sql = "COPY (FROM '@/wds/{00..01}.tar') TO '@/out/o.tar' OPTIONS (shard_size 1000000);
               SELECT count(jpg) AS n FROM '@/out';
               SELECT path, name, text FROM '@/photos'; SELECT path, name, text FROM '@/photos/*.jpg'";
    let photo = json!({"path": "s3://shards/photos/a.jpg", "name": "a.jpg", "text": "a cat"});
    assert_eq!(parse_lines(&bucket.sql(sql).ok().stdout), [json!({"n": 50}), photo.clone(), photo]);
    assert!(bucket.keys("out").contains(&"o-02-of-03.tar".to_owned()));
}
