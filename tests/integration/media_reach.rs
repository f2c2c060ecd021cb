//! What a path or a URL in a row may reach. The server is the test's own.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use dj_sql::Engine;
use dj_sql_store::testing::{Response, Server};
use serde_json::json;

use crate::media::{image, reasons, scratch_of};
use crate::scratch::{Outcome, column};

#[test]
fn a_url_is_fetched_only_when_allowed_and_then_once_for_all_steps() {
    let server = Server::start(|_, _| Response::new(200, image("scene.png")));
    let url = |name| json!([format!("{}/{name}.png?key=secret", server.endpoint())]);
    let scratch = scratch_of([url("a"), json!(["images/banner.png"]), url("b")]);
    let steps = "process: [general_field_filter: {filter_condition: id < 2}, image_size_filter, \
                 image_shape_filter, image_subplot_filter, image_deduplicator]";
    scratch.recipe(steps, &[]).ok();
    let reason = reasons(&scratch).remove(0);
    assert!(reason.contains("--fetch-urls") && !reason.contains("secret"), "{reason}");
    assert!(server.requests().is_empty());

    scratch.recipe(steps, &["--fetch-urls"]).ok();
    assert_eq!(scratch.totals(), [3, 2, 1, 0]);
    assert_eq!(Vec::from_iter(server.requests().into_iter().map(|it| it.path)), ["/a.png"]);
    let rows =
        scratch.query("SET dj.fetch_urls = true; SELECT image_width(images) AS it FROM 'in.jsonl'");
    assert_eq!(column(&rows, "it"), json!([[96], [210], [96]]));
}

#[test]
fn one_thread_has_many_requests_under_way() {
    // It answers only once all have come.
    let arrived = Arc::new((Mutex::new(0), Condvar::new()));
    let server = Server::start(move |_, _| {
        let mut count = arrived.0.lock().unwrap();
        *count += 1;
        arrived.1.notify_all();
        let (_count, waited) =
            arrived.1.wait_timeout_while(count, Duration::from_secs(30), |it| *it < 20).unwrap();
        Response::new(if waited.timed_out() { 404 } else { 200 }, image("scene.png"))
    });
    let scratch = scratch_of((0..20).map(|it| json!([format!("{}/{it}", server.endpoint())])));
    scratch.recipe("process: [image_shape_filter]", &["--fetch-urls", "--threads", "1"]).ok();
    assert_eq!(column(&scratch.rows("out/o.jsonl"), "id"), json!(Vec::from_iter(0..20)));
}

#[test]
fn a_reply_that_is_absent_large_or_late_costs_its_row() {
    let server = Server::start(|request, _| match request.path.as_str() {
        "/absent" => Response::new(404, ""),
        "/large" => Response::new(200, image("scene.png")),
        "/unsized" => Response::new(200, image("scene.png")).without("content-length"),
        path => {
            std::thread::sleep(Duration::from_secs(if path == "/late" { 15 } else { 0 }));
            Response::new(200, image("pixel.png"))
        }
    });
    let names = ["absent", "large", "unsized", "late", "good"];
    let scratch = scratch_of(names.map(|name| json!([format!("{}/{name}", server.endpoint())])));
    scratch.recipe("process: [image_shape_filter]", &["--print-sql"]).ok();
    let mut command = scratch.command(&["process", "--config", "recipe.yaml", "--fetch-urls"]);
    Outcome::of(command.envs([("DJ_SQL_MAX_FETCH_SIZE", "1K"), ("DJ_SQL_MEDIA_TIMEOUT", "3")]))
        .ok();
    assert_eq!(scratch.totals(), [5, 1, 0, 4]);
    let expected = ["404", "DJ_SQL_MAX_FETCH_SIZE", "DJ_SQL_MAX_FETCH_SIZE", "has not arrived"];
    for (reason, words) in reasons(&scratch).iter().zip(expected) {
        assert!(reason.contains(words), "{reason}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_can_confine_media_to_a_folder() {
    let server = Server::start(|_, _| Response::new(200, image("scene.png")));
    let paths =
        ["open/a.png", "closed.png", "open/../closed.png", "open/link.png", &server.endpoint()];
    let scratch = scratch_of(paths.map(|path| json!([path])));
    ["open/a.png", "closed.png"].iter().for_each(|name| scratch.write(name, image("scene.png")));
    std::os::unix::fs::symlink(scratch.path("closed.png"), scratch.path("open/link.png")).unwrap();
    let engine = Engine::builder().confine_media(scratch.path("open")).build().unwrap();
    let table = scratch.path("in.jsonl").display().to_string();
    let sql = format!(
        "SET dj.fetch_urls = true; SELECT id FROM '{table}' WHERE image_size_filter(images)"
    );
    engine.sql(&sql).await.unwrap().collect().await.unwrap();
    let summary = engine.last_summary().unwrap();
    assert_eq!((summary.kept, summary.rejected, server.requests().len()), (1, 4, 0));

    let in_a_lambda = format!(
        "SELECT array_transform(['{}'], it -> image_hash(it))",
        scratch.path("closed.png").display()
    );
    let error = engine.sql(&in_a_lambda).await.unwrap().collect().await.unwrap_err();
    assert!(error.to_string().contains("the folder that this program allows"), "{error}");
    assert!(Engine::builder().confine_media(scratch.path("absent")).build().is_err());
}
