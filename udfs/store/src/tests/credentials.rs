use std::fs;
use std::io::ErrorKind;

use serde_json::json;

use super::*;
use crate::S3Keys;
use crate::testing::{Response, Server};

/// A stand-in for S3 whose every object says who asked for it: `KEY REGION TOKEN`.
fn mirror() -> Server {
    Server::start(|request, _| {
        let scope = request.header("authorization").and_then(|it| it.split_once("Credential="));
        let scope = Vec::from_iter(scope.map_or("nobody//-", |it| it.1).split('/'));
        let token = request.header("x-amz-security-token").unwrap_or("-");
        Response::new(200, format!("{} {} {token}", scope[0], scope[2]))
    })
}

/// `metadata` stands in for the service that gives a machine its role.
fn stores(endpoint: String, metadata: &Server, variables: &[(&str, &str)]) -> Stores {
    let metadata = metadata.endpoint();
    let fixed = [("AWS_ENDPOINT_URL", &*endpoint), ("AWS_METADATA_ENDPOINT", &metadata)];
    Stores::with_variables([&fixed, variables].concat())
}

fn no_role() -> Server {
    Server::start(|_, _| Response::new(404, ""))
}

fn given(id: &str) -> S3Keys {
    let keys =
        json!({"aws_access_key_id": id, "aws_secret_access_key": "SECRET-", "path": "s3://b"});
    serde_json::from_value(keys).unwrap()
}

#[test]
fn wrong_keys_are_refused_and_never_shown() {
    S3.create_bucket("private");
    let wrong_secret = S3Keys { aws_secret_access_key: Some("SECRET-".into()), ..S3.keys() };
    for keys in [wrong_secret, given("SECRET-ID")] {
        let stores = stores(S3.endpoint(), &no_role(), &[]);
        assert!(!format!("{keys:?}").contains("SECRET-"));
        stores.use_keys("s3://private", keys);
        for location in ["s3://private", "s3://private/a", "s3://private/*"] {
            assert_eq!(fails(stores.list(location), "AWS_PROFILE"), ErrorKind::PermissionDenied);
        }
        fails(write(&stores, "s3://private/a", b"text"), "access is denied");
        assert_eq!(format!("{stores:?}"), "Stores { .. }");
        stores.use_keys("s3://private", S3.keys());
        assert!(stores.list("s3://private").unwrap().is_empty());
    }
}

#[test]
fn the_longest_prefix_gives_the_keys() {
    let (server, metadata) = (mirror(), no_role());
    let stores = stores(server.endpoint(), &metadata, &[]);
    for (prefix, id) in [("s3://b/d/e*.csv", "glob"), ("s3://b", "bucket"), ("s3a://b/d", "folder")]
    {
        stores.use_keys(prefix, given(id));
    }
    for (key, id) in [("d", "folder"), ("d/a", "folder"), ("d/e1", "glob"), ("data", "bucket")] {
        assert_eq!(stores.get(&format!("s3://b/{key}"), 99).unwrap(), format!("{id} us-east-1 -"));
    }
    assert_eq!(stores.get("s3://b2/d", 99).unwrap(), "nobody - -");
}

#[test]
fn keys_come_whole_from_the_environment_or_the_recipe_or_a_profile() {
    let home = tempfile::tempdir().unwrap();
    let keys = |id| format!("aws_access_key_id = {id}\r\naws_secret_access_key=SECRET-\r\n");
    fs::create_dir(home.path().join(".aws")).unwrap();
    fs::write(home.path().join(".aws/credentials"), format!("[default]\n{}", keys("saved")))
        .unwrap();
    let config = format!("[default]\nregion = d\n[profile work]\n# region = x\n{}", keys("work"));
    fs::write(home.path().join(".aws/config"), config).unwrap();
    let home = ("HOME", home.path().to_str().unwrap());

    let (server, metadata) = (mirror(), no_role());
    let ask = |variables: &[(&str, &str)], keys: &S3Keys| {
        let stores = stores(server.endpoint(), &metadata, variables);
        stores.use_keys("s3://b", keys.clone());
        stores.get("s3://b/k", 99)
    };
    let (id, secret) = (("AWS_ACCESS_KEY_ID", "env"), ("AWS_SECRET_ACCESS_KEY", "SECRET-"));
    let (token, region) = (Some("t".to_owned()), Some("r".to_owned()));
    let recipe = &S3Keys { aws_session_token: token, aws_region: region, ..given("recipe") };
    let none = &S3Keys::default();
    for (variables, keys, expected) in [
        (&[id, secret, home, ("AWS_DEFAULT_REGION", "e")][..], recipe, "env e -"),
        (&[id, home, ("AWS_SESSION_TOKEN", "stray")], recipe, "recipe r t"),
        (&[home], none, "saved d -"),
        (&[home, ("AWS_PROFILE", "work")], none, "work us-east-1 -"),
        (&[id, secret, ("AWS_SKIP_SIGNATURE", "true")], recipe, "nobody - -"),
        (&[("AWS_EC2_METADATA_DISABLED", "true")], none, "nobody - -"),
    ] {
        assert_eq!(ask(variables, keys).unwrap(), expected);
    }
    fails(ask(&[id], &S3Keys { aws_access_key_id: None, ..given("") }), "given together");
    fails(ask(&[home, ("AWS_PROFILE", "absent")], none), "AWS_PROFILE");
    assert!(metadata.requests().is_empty());

    let other = Server::start(|_, _| Response::new(200, "other"));
    let elsewhere = S3Keys { endpoint_url: Some(other.endpoint()), ..given("recipe") };
    assert_eq!(ask(&[], &elsewhere).unwrap(), "other");
}

#[test]
fn with_no_keys_the_machine_s_role_is_used() {
    let metadata = Server::start(|request, _| match &*request.path {
        "/latest/meta-data/iam/security-credentials/worker" => {
            let role = json!({
                "AccessKeyId": "role", "SecretAccessKey": "SECRET-", "Token": "t",
                "Expiration": "2100-01-01T00:00:00Z",
            });
            Response::new(200, role.to_string())
        }
        _ => Response::new(200, "worker"),
    });
    let server = mirror();
    let stores = stores(server.endpoint(), &metadata, &[("DJ_SQL_STORE_ROLE_TIMEOUT", "60")]);
    assert_eq!(stores.get("s3://b/k", 99).unwrap(), "role us-east-1 t");
}

#[test]
fn with_no_keys_and_no_role_only_a_public_bucket_works() {
    S3.create_bucket("closed");
    S3.put("s3://public/open/a", "text");
    let silent = Server::start(|_, _| {
        loop {
            std::thread::park()
        }
    });
    let patience = [("DJ_SQL_STORE_ROLE_TIMEOUT", "0.2"), ("DJ_SQL_STORE_TIMEOUT", "86400")];
    for metadata in [no_role(), silent] {
        let stores = stores(S3.endpoint(), &metadata, &patience);
        assert_eq!(keys(&stores, "s3://public/", "open"), ["open/a"]);
        fails(stores.list("s3://closed/a"), "no credentials were found");
        assert!(metadata.requests().len() <= 1);
    }
}

#[test]
fn the_bucket_s_region_is_followed() {
    let server = Server::start(|request, _| match &*request.path {
        "/lost/k" => Response::new(301, ""),
        _ if request.header("authorization").unwrap().contains("/eu-west-3/") => {
            Response::new(200, "text")
        }
        _ => Response::new(301, "").with("x-amz-bucket-region", "eu-west-3"),
    });
    let stores = Stores::with_variables(S3.variables(server.endpoint()));
    for _ in 0..2 {
        assert_eq!(stores.get("s3://far/k", 9).unwrap(), "text");
    }
    assert_eq!(server.requests().len(), 3);
    fails(stores.get("s3://lost/k", 9), "Set AWS_REGION");
}
