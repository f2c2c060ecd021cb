//! A cluster gives what one machine does.

use std::fs;

use dj_sql::datafusion::prelude::{col, lit};
use dj_sql::{Engine, Event};
use dj_sql_llm::testing::{Answer, Server};
use serde_json::{Value, json};

use super::rig::{Cluster, corpus, inputs};
use crate::scratch::{Outcome, RECORDS, Scratch, column, lines, parse_lines};
use crate::stores::SERVER;
use crate::webdataset::{samples, shard};

/// Mappers, filters, a real model and MinHash. `@` is where `in` and `out` are.
const MAIN_JOB: &str = "COPY (
    WITH cleaned AS (SELECT * REPLACE (clean_links(fix_unicode(text)) AS text) FROM '@/in'),
         good AS (SELECT * FROM cleaned WHERE words_num_filter(text, min_num => 20) AND id % 11 > 0),
         single AS (SELECT * FROM dedup_minhash(good))
    SELECT * FROM single WHERE embed(left(text, 12), batch_size => 1)[1] < 0
) TO '@/out/o.jsonl'";

#[test]
fn the_main_job_on_a_shared_folder() {
    let (mut cluster, scratch) = (Cluster::of(3), inputs(600));
    let results = cluster.assert_like_local(&scratch, &["-c", &MAIN_JOB.replace("@/", "")]);
    assert!(results.totals.iter().all(|count| *count > 5), "{:?}", results.totals);
    assert_eq!(scratch.names_in("out/_o.run"), RECORDS);
    let is_busy = |executor: &mut super::rig::Process| {
        executor.messages().iter().any(|it| it.contains("task"))
    };
    assert!(cluster.executors.iter_mut().map(is_busy).filter(|it| *it).count() > 1);
}

#[test]
fn the_main_job_on_a_store() {
    let (mut cluster, scratch, variables) =
        (Cluster::of(0), Scratch::new(), SERVER.variables(SERVER.endpoint()));
    (0..2).for_each(|_| _ = cluster.add(|it| _ = it.envs(variables.clone())));
    SERVER.create_bucket("cluster");
    SERVER.put("s3://cluster/in/a.jsonl", corpus(400));
    SERVER.put("s3://cluster/in/b.jsonl", corpus(100));
    let sql = MAIN_JOB.replace('@', "s3://cluster");
    let args = ["-c", &sql];
    let [local, remote] = [args.to_vec(), cluster.args(&args)].map(|args| {
        Outcome::of(scratch.command(&args).envs(variables.clone())).ok();
        let take = |object: &dj_sql_store::Object| {
            let (stores, address) = (SERVER.stores(), object.address().to_owned());
            let content = stores.get(&address, u64::MAX).unwrap();
            stores.delete(&address).unwrap();
            (Some(content).filter(|_| !address.ends_with("summary.json")), address)
        };
        let files =
            Vec::from_iter(SERVER.stores().list("s3://cluster/out").unwrap().iter().map(take));
        (files, scratch.steps(), scratch.totals())
    });
    assert_eq!(local.0.len(), 1 + RECORDS.len());
    assert!(local == remote && local.2.iter().all(|count| *count > 0), "{:?}", remote.1);
}

/// Between them they have every stage, and every way to cut a plan.
const QUERIES: &[&str] = &[
    "SELECT *, num_words(text) AS n FROM files('in', add_origin => true) WHERE require_text(text)",
    "SELECT * FROM dedup_exact((SELECT * REPLACE (clean_links(text) AS text) FROM 'in'))",
    "SELECT * FROM dedup_simhash((SELECT * FROM dedup_exact('in')), keep_max => id)",
    "SELECT * FROM dedup_minhash('in', flag => true, save_signatures => 'out/all.signatures')",
    "SELECT * FROM dedup_minhash('in', against => 'old.signatures')",
    "SELECT * FROM dedup_lines('in')",
    "SELECT * FROM decontaminate('in', (SELECT text FROM 'in/2-00.jsonl' WHERE id % 2 = 1 AND text IS NOT NULL), ngram => 4)",
    "SELECT * FROM text_chunk_mapper((SELECT * FROM 'in' WHERE id % 5 = 0), max_len => 100)",
    "SELECT * FROM topk_specified_field_selector((SELECT * FROM 'in' WHERE k > 0), field_key => 'id', top_ratio => 0.5) WHERE num_words(text) > 1",
    "SELECT id, text FROM 'in' WHERE k = 1 UNION ALL SELECT id, upper(text) FROM 'old.parquet' WHERE k = 2",
    "SELECT k, count(*) AS n, max(num_words(text)) AS most FROM dedup_exact('in') GROUP BY k ORDER BY k",
    "WITH t AS (SELECT * FROM 'in' WHERE num_words(text) > 1) SELECT a.id, b.k FROM t AS a JOIN t AS b ON a.id = b.id + 1 ORDER BY 1",
    "SELECT id FROM 'in' WHERE num_words(text) > (SELECT avg(num_words(text)) FROM 'in')",
    "SELECT * FROM (SELECT * FROM 'in' WHERE k > 0 ORDER BY id DESC LIMIT 50) WHERE id % 2 = 0",
    "SELECT * FROM tee((SELECT * FROM 'in' WHERE k = 0), 'out/side.csv') WHERE id > 100",
    "SELECT t.* FROM 'in' AS t JOIN s.kept ON t.id = - -kept.id WHERE t.id IN (SELECT id FROM long) ORDER BY t.id",
    "SELECT value, now() = now() AS same FROM generate_series(1, 3)",
    "SELECT * FROM 'in' WHERE id < 0",
];

#[test]
fn every_stage_gives_the_same_rows_and_ledger() {
    let (cluster, scratch) = (Cluster::of(2), inputs(600));
    scratch.sql("COPY (SELECT * FROM dedup_minhash('in/2-*', save_signatures => 'old.signatures')) TO 'old.parquet'").ok();
    for query in QUERIES {
        let before = match query.contains("kept") {
            true => {
                "CREATE SCHEMA s; CREATE VIEW s.kept AS SELECT 1; DROP VIEW s.kept; CREATE TABLE s.kept AS SELECT id FROM 'in' WHERE k = 1; \
                     CREATE VIEW long AS SELECT * FROM 'in' WHERE num_words(text) > 2;"
            }
            false => "",
        };
        cluster.assert_like_local(
            &scratch,
            &["-c", &format!("{before} COPY ({query}) TO 'out/o.jsonl'")],
        );
    }
}

#[test]
fn every_source_and_sink_gives_the_same_rows() {
    let (cluster, scratch) = (Cluster::of(2), inputs(600));
    let rows = "SELECT * FROM 'in' WHERE num_words(text) > 1";
    for target in [
        "o.jsonl.gz'",
        "o.json'",
        "o.csv'",
        "o.arrow'",
        "o.tar'",
        "o' STORED AS parquet PARTITIONED BY (k)",
        "o.parquet'",
    ] {
        cluster.assert_like_local(&scratch, &["-c", &format!("COPY ({rows}) TO 'out/{target}")]);
    }
    // The cluster has written it in several row groups.
    fs::rename(scratch.path("out/o.parquet"), scratch.path("groups.parquet")).unwrap();
    scratch.write("shards/0.tar", shard(&samples(0..60)));
    scratch.write("shards/1.tar", shard(&samples(60..120)));
    scratch.write(
        "array.json",
        Value::from_iter((0..3000).map(|id| json!({"id": id, "text": "a\nb c"})))
            .to_string()
            .replace("},", "},\n"),
    );
    scratch.write("table.csv", "id,text\n1,a b\n2,\"c\nd\"\n");
    fs::create_dir(scratch.path("media")).unwrap();
    fs::copy("tests/reference/images/photo.jpg", scratch.path("media/a.jpg")).unwrap();
    scratch.write("media/b.jpg", "not an image");
    for source in [
        "'groups.parquet' WHERE id % 7 > 1",
        "'shards'",
        "'array.json'",
        "'table.csv'",
        "'media' WHERE image_shape_filter(images)",
    ] {
        let sql = format!("COPY (SELECT * FROM {source}) TO 'out/o.jsonl'");
        let args = [&["-c", &sql][..], &["--cluster", &cluster.url, "--task-size", "4K"]].concat();
        let [local, remote] = [&args[..2], &args].map(|args| {
            scratch.run(args).ok();
            super::rig::Results::of(&scratch)
        });
        local.assert_equal(&remote, &sql);
    }
}

#[test]
fn rows_that_take_no_bytes_are_written() {
    let (cluster, scratch) = (Cluster::of(2), inputs(600));
    cluster.assert_like_local(
        &scratch,
        &["-c", "COPY (SELECT NULL AS a FROM 'in') TO 'out/o.parquet'"],
    );
}

#[test]
fn all_tasks_have_the_same_benchmark() {
    let rows = (0..3000).map(|id| json!({"text": format!("this is item number {}", id % 100)}));
    let (cluster, scratch) = (Cluster::of(2), Scratch::with("in.jsonl", lines(rows)));
    let half =
        "(SELECT 'item number ' || value AS text FROM range(100) ORDER BY random() LIMIT 50)";
    let sql =
        format!("COPY (SELECT * FROM decontaminate('in.jsonl', {half}, ngram => 3)) TO 'o.jsonl'");
    scratch.run(&cluster.args(&["-c", &sql])).ok();
    assert_eq!(scratch.query("SELECT count(DISTINCT text) AS n FROM 'o.jsonl'")[0]["n"], 50);
}

#[test]
fn shards_keep_the_order_and_their_size_and_replace_older_ones() {
    let (cluster, scratch) = (Cluster::of(2), inputs(600));
    let expected = scratch.query("SELECT id, text, k + 1 FROM 'in' AS t");
    for (suffix, size, counts) in
        [("jsonl", 30_000, 6..14), ("jsonl", 100_000, 2..4), ("parquet", 60_000, 3..8)]
    {
        let sql = format!("COPY (FROM 'in') TO '{suffix}/o.{suffix}' OPTIONS (shard_size {size})");
        scratch.run(&cluster.args(&["-c", &sql])).ok();
        let shards = &scratch.names_in(suffix)[1..];
        assert!(counts.contains(&shards.len()), "{shards:?}");
        assert!(
            shards.iter().all(|it| scratch.path(suffix).join(it).metadata().unwrap().len() <= size)
        );
        assert!(scratch.query(&format!("SELECT id, text, k + 1 FROM '{suffix}' AS t")) == expected);
    }
}

#[test]
fn a_query_gives_its_rows_and_a_limit_stops_it_early() {
    let (cluster, scratch) = (Cluster::of(2), inputs(600));
    for format in ["jsonl", "csv"] {
        let sql = "SELECT * FROM dedup_exact('in') WHERE num_words(text) > 1";
        let rows = cluster.assert_like_local(&scratch, &["--format", format, "-c", sql]).stdout;
        assert!(rows.lines().count() > 100);
    }
    scratch.write("large.jsonl", corpus(40_000));
    let args = [
        "--format",
        "jsonl",
        "-c",
        "SET dj.schema_sample = 1; SELECT * FROM 'large.jsonl' WHERE num_words(text) > 1 LIMIT 2",
    ];
    assert_eq!(
        column(&parse_lines(&scratch.run(&cluster.args(&args)).ok().stdout), "id"),
        json!([1, 2])
    );
    assert!(scratch.totals()[0] < 40_000);
}

#[test]
fn a_recipe_for_ray_runs_there_or_says_that_it_does_not() {
    let cluster = Cluster::of(2);
    // The field that comes late makes the job start again.
    let late = lines([json!({"id": -1, "text": "one two three four", "__dj__stats__": {"a": 1}})]);
    let scratch = Scratch::with("in.jsonl", corpus(14_000) + &late);
    let recipe = "executor_type: ray\nopen_tracer: true\ntrace_num: 2\nprocess:\n- clean_links_mapper:\n\
                  - words_num_filter: {min_num: 3}\n- ray_document_deduplicator:";
    assert!(
        scratch
            .recipe(recipe, &[])
            .ok()
            .stderr
            .contains("asks for Ray, and it runs on this machine")
    );
    let local = super::rig::Results::of(&scratch);
    let stderr = scratch.recipe(recipe, &["--cluster", &cluster.url]).ok().stderr;
    assert!(!stderr.contains("on this machine") && stderr.contains("starts again"), "{stderr}");
    local.assert_equal(&super::rig::Results::of(&scratch), recipe);
    assert!(
        local.files.contains_key("out/o_stats.jsonl")
            && local.files.keys().any(|it| it.contains("trace/"))
    );
}

#[test]
fn a_key_in_the_query_reaches_the_server_and_no_file() {
    let server = Server::start(|seen| Answer::text(seen.prompt().to_uppercase()));
    let (cluster, scratch) = (
        Cluster::of(2),
        Scratch::with("in.jsonl", lines((0..60).map(|id| json!({"text": format!("a{id}")})))),
    );
    let sql = format!(
        "COPY (SELECT llm(text, model => 'm', base_url => '{}', api_key => 'hush') AS said FROM 'in.jsonl') TO 'out/o.jsonl'",
        server.url()
    );
    let args = ["-c", &sql, "--cluster", &cluster.url, "--task-size", "200"];
    scratch.run(&args).ok();
    assert_eq!(
        column(&scratch.rows("out/o.jsonl"), "said"),
        Value::from_iter((0..60).map(|id| format!("A{id}")))
    );
    assert_eq!(scratch.summary()["llm"]["requests"], 60);
    assert!(server.requests().iter().all(|seen| seen.headers["authorization"] == "Bearer hush"));
    assert!(!scratch.read("out/_o.run/job.json").contains("hush"));
    // To another job, its placeholder is no key.
    let other = sql.replace("hush", "<secret 0>").replace("'m'", "'n'");
    scratch.run(&cluster.args(&["-c", &other])).ok();
    assert_eq!(server.requests()[60].headers["authorization"], "Bearer dummy");
    let capped = [&args[..], &["--llm-max-requests", "5"]].concat();
    scratch.run(&capped).fails(1, &["dj.llm_max_requests", "each executor"]);
}

#[tokio::test]
async fn a_program_builds_on_the_frame_that_a_cluster_gives() {
    let (mut cluster, scratch) = (Cluster::of(1), inputs(300));
    let sql = format!(
        "SELECT id, k FROM dedup_exact('{}') WHERE num_words(text) > 1",
        scratch.path("in").display()
    );
    let (sender, rejected) = std::sync::mpsc::channel();
    let on_event = move |event: Event<'_>| {
        if let Event::Rejected(row) = event {
            sender.send(row.line).unwrap();
        }
    };
    let remote = Engine::builder().cluster(&cluster.url).on_event(on_event).build().unwrap();
    remote
        .sql(&format!("SET dj.cluster_dir = '{}'", scratch.path("shared").display()))
        .await
        .unwrap();
    let mut shown = Vec::new();
    for engine in [Engine::builder().build().unwrap(), remote] {
        let frame = engine.sql(&sql).await.unwrap();
        let some = frame.clone().filter(col("k").eq(lit(1))).unwrap().to_string().await.unwrap();
        shown.push((
            some,
            frame.collect().await.unwrap().iter().map(|it| it.num_rows()).sum::<usize>(),
            engine.last_summary().unwrap().dropped,
        ));
    }
    assert!(shown[0] == shown[1] && shown[0].1 > 100);
    assert_eq!(rejected.try_iter().next(), Some(Some(51)));
    cluster.executors[0].until("task");
    assert!(scratch.names_in("shared").is_empty());
}
