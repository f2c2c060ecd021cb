//! What `llm` sends.

use std::io::Cursor;

use arrow_array::BinaryArray;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dj_sql_core::{Document, Media, Situation};
use dj_sql_llm::testing::{Answer, Server};
use dj_sql_llm::{Model, Request};
use image::{ImageFormat, RgbImage};
use serde_json::{Value, json};

use crate::job::*;
use crate::subprocess;

#[test]
fn a_request_has_the_arguments_and_the_key() {
    let (server, job) = (Server::start(echo), Job::new());
    let more = json!({"top_k": 3, "stream": true, "seed": 1});
    let arguments = json!({"system": "Be brief.", "max_tokens": 9, "seed": 7, "stop": ["."], "sampling_params": more});
    assert_eq!(job.run(&llm(&server, arguments), "héllo"), Ok(json!("héllo")));
    let [seen] = &server.requests()[..] else { panic!() };
    assert_eq!(seen.path, "/v1/chat/completions");
    assert_eq!(seen.headers["authorization"], format!("Bearer {KEY}"));
    let messages =
        json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "héllo"}]);
    let body = json!({"model": "m", "messages": messages, "max_tokens": 9, "seed": 7, "stop": ["."], "top_k": 3});
    assert_eq!(seen.body, body);
    assert_eq!(job.usage(), [1, 0, 0, 10, 5, 0]);
}

#[test]
fn another_endpoint_and_response_path_need_no_usage() {
    let server = scripted([Answer::status(200, json!({"out": [{"words": "twelve bytes"}]}))]);
    let model = Model {
        base_urls: vec![format!("{}/?api-version=1", server.url())],
        api_key: Some(KEY.into()),
        endpoint: Some("/generate".into()),
        response_path: Some("out.0.words".into()),
        ..Model::default()
    };
    let job = Job::new();
    let situation = Situation { access: &job.access, folder: None, row: 0 };
    let messages = vec![json!({"role": "user", "content": "four"})];
    let request = Request { messages, ..Request::default() };
    let reply = model.chat(&Document::new("").situated(&situation), &request).unwrap();
    assert_eq!((&*reply.text, reply.tokens), ("twelve bytes", None));
    assert_eq!(server.requests()[0].path, "/v1/generate?api-version=1");
    assert_eq!(job.usage(), [1, 0, 0, 2, 3, 1]);
}

#[test]
fn the_environment_names_servers_and_keys() {
    if subprocess::folder().is_some() {
        let arguments = json!({"base_url": null, "api_key": null});
        assert_echoed(Job::new().run_many(&try_llm("", arguments.clone()).unwrap(), 8, 8));
        let named =
            |name| try_llm("", merged(arguments.clone(), json!({"api_key_env": name}))).unwrap();
        assert_eq!(Job::new().run(&named("OTHER_KEY"), "other"), Ok(json!("other")));
        assert_fatal(Job::new().run(&named("UNSET_KEY"), "a"), "`api_key_env`");
        return;
    }
    let slow = || Server::start(|it| echo(it).after(std::time::Duration::from_millis(500)));
    let (servers, proxy, folder) =
        ([slow(), slow()], Server::start(echo), tempfile::tempdir().unwrap());
    subprocess::assert_passes(
        subprocess::again(&servers[0], folder.path())
            .env("OPENAI_BASE_URL", format!("{}/, {}", servers[0].url(), servers[1].url()))
            .env("OTHER_KEY", "dummy-other")
            .env("ALL_PROXY", proxy.url().trim_end_matches("/v1"))
            .env_remove("NO_PROXY")
            .env_remove("no_proxy"),
    );
    assert!(proxy.requests().is_empty() && servers.iter().all(|it| !it.requests().is_empty()));
    for seen in servers.iter().flat_map(Server::requests) {
        let key = if seen.prompt() == "other" { "dummy-other" } else { KEY };
        assert_eq!(seen.headers["authorization"], format!("Bearer {key}"));
    }
}

#[test]
fn wrong_arguments_are_named() {
    let server = Server::start(echo);
    for (arguments, words) in [
        (json!({"enable_vllm": true}), "give `base_url`"),
        (json!({"model_params": {}}), "`model_params` is for"),
        (json!({"timeout": 0}), "`timeout` must be above 0"),
        (json!({"stop": 3}), "argument `stop`: expected a string or a list"),
    ] {
        let error = try_llm(&server.url(), arguments).err().unwrap();
        assert!(error.to_string().contains(words), "{error}");
    }
    let schemeless = json!({"base_url": server.url().replace("http://", "me:hunter22@")});
    let error =
        assert_fatal(Job::new().run(&llm(&server, schemeless), "a"), "base URL is not valid");
    assert!(!error.contains("hunter22"));
    assert_fatal(
        Job::new().run(&llm(&server, json!({"api_key": "dummy\nkey"})), "a"),
        "no header can hold",
    );
}

fn show(server: &Server, bytes: &[u8]) -> Row {
    let (job, column) = (Job::new(), BinaryArray::from(vec![bytes]));
    let media = Media { column: &column, row: 0, folder: None, access: &job.access };
    let situation = Situation { access: &job.access, folder: None, row: 0 };
    llm(server, json!({})).run(&Document::of_media(&media, "What?").situated(&situation))
}

#[test]
fn images_go_as_they_are_or_as_png() {
    use ImageFormat::*;
    let image = RgbImage::from_fn(3, 2, |x, y| [x as u8, y as u8, 9].into());
    for (format, sent_as) in [(Png, Png), (Gif, Gif), (WebP, WebP), (Bmp, Png), (Tiff, Png)] {
        let (server, mut file) = (Server::start(echo), Cursor::new(Vec::new()));
        image.write_to(&mut file, format).unwrap();
        assert_eq!(show(&server, file.get_ref()), Ok(json!("What?")));
        let part: &Value = &server.requests()[0].body["messages"][0]["content"][0];
        let prefix = format!("data:{};base64,", sent_as.to_mime_type());
        let data = part["image_url"]["url"].as_str().unwrap().strip_prefix(&prefix).unwrap();
        let sent = STANDARD.decode(data).unwrap();
        match format == sent_as {
            true => assert_eq!(&sent, file.get_ref()),
            false => assert_eq!(
                image::load_from_memory_with_format(&sent, Png).unwrap().to_rgb8(),
                image
            ),
        }
    }
    assert_rejected(show(&Server::start(echo), b"words"), "not a JPEG, PNG");
}
