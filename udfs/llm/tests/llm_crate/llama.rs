//! The real llama.cpp, with SmolLM2. scripts/install-llama installs both.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::json;

use crate::job::*;
use crate::subprocess::managing;
use crate::vllm::managed;

const QUESTION: &str = "What is the capital of France?";

fn weights() -> PathBuf {
    let home = std::env::var("DJ_SQL_HOME").expect("scripts/env.sh sets DJ_SQL_HOME");
    let path = PathBuf::from(home).join("llama/smollm2.gguf");
    assert!(path.is_file(), "run scripts/install-llama");
    path
}

#[test]
fn a_real_model_answers_and_keeps_to_a_schema() {
    managing(&[], |folder| {
        symlink(weights(), folder.join("smollm2.gguf")).unwrap();
        let params = json!({"max_model_len": 256, "max_num_seqs": 2, "trust_remote_code": true});
        let usual = json!({"temperature": 0, "max_tokens": 40, "model_params": params});
        let (llm, job) = (|more| managed(folder, merged(usual.clone(), more)), Job::new());
        let reply = job.run(&llm(json!({})), QUESTION).unwrap();
        assert!(reply.as_str().unwrap().contains("Paris"), "{reply}");

        let properties =
            json!({"city": {"enum": ["Paris", "Rome"]}, "is_large": {"type": "boolean"}});
        let schema =
            json!({"type": "object", "properties": properties, "required": ["city", "is_large"]});
        let reply = job.run(&llm(json!({"schema": schema})), QUESTION).unwrap();
        assert!(reply["city"] == "Paris" && reply["is_large"].is_boolean(), "{reply}");

        assert_rejected(job.run(&llm(json!({"max_tokens": 2})), QUESTION), "cut off");
        assert_rejected(job.run(&llm(json!({})), &"word ".repeat(400)), "the prompt is too long");
        let [requests, _, _, prompt_tokens, _, estimated] = job.usage();
        assert!(requests == 4 && prompt_tokens > 60 && estimated == 0);
        let notices = job.notices.lock().unwrap().clone();
        assert!(notices.len() == 2 && notices[0].ends_with("trust_remote_code"), "{notices:?}");
        let refused = json!({"sampling_params": {"response_format": {"type": "poem"}}});
        assert_fatal(job.run(&llm(refused), QUESTION), "refuses this for any prompt");
    });
}

#[test]
fn a_checkpoint_is_converted_once() {
    managing(&[("DJ_SQL_LLAMA_CONVERT", "./convert")], |folder| {
        // A stand-in for llama.cpp's converter, which its conda package lacks.
        let script =
            format!("#!/bin/sh\necho \"$2 $3 $4\" >>calls\nln -sf {:?} \"$5\"\n", weights());
        fs::write("convert", script).unwrap();
        fs::set_permissions("convert", fs::Permissions::from_mode(0o700)).unwrap();
        fs::create_dir("model").unwrap();
        fs::write("model/config.json", "{}").unwrap();
        let more = json!({"max_tokens": 1, "allow_truncated": true, "model_params": {"max_model_len": 256}});
        let operator = managed("model".as_ref(), more);
        for prompt in ["One", "Two"] {
            Job::caching(&folder.join("cache")).run(&operator, prompt).unwrap();
        }
        assert_eq!(fs::read_to_string("calls").unwrap(), "--outtype f16 --outfile\n");

        fs::write("convert", "#!/bin/sh\necho 'Model X is not supported' >&2\nexit 1\n").unwrap();
        assert_fatal(Job::new().run(&operator, "One"), "Model X is not supported");
    });
}

#[test]
fn a_model_that_it_cannot_read_ends_the_job_with_advice() {
    managing(&[], |folder| {
        let run = |name| Job::new().run(&managed(&folder.join(name), json!({})), "a");
        assert_fatal(run(""), "put convert_hf_to_gguf.py from llama.cpp's source on PATH");
        assert_fatal(run("a.gguf"), "there is no such file");
        fs::write("a.gguf", "not weights").unwrap();
        assert_fatal(run("a.gguf"), "failed to load model");
        fs::write("b.gguf", "nor these").unwrap();
        assert_fatal(run(""), "Name one as `gguf_file`");
    });
}

#[test]
fn a_repository_is_left_to_it_only_at_its_latest_revision() {
    let variables = [
        ("DJ_SQL_LLAMA_SERVER", "./server"),
        ("HF_ENDPOINT", "http://127.0.0.1:1"),
        ("HF_HUB_OFFLINE", "false"),
        ("TRANSFORMERS_OFFLINE", ""),
    ];
    managing(&variables, |_| {
        // A stand-in, whose last words are its arguments.
        fs::write("server", "#!/bin/sh\necho \"$@\"\n").unwrap();
        fs::set_permissions("server", fs::Permissions::from_mode(0o700)).unwrap();
        let run = |name: &str| Job::new().run(&managed(name.as_ref(), json!({})), "a");
        let error = assert_fatal(run("org/model-GGUF"), "--hf-repo org/model-GGUF");
        assert!(!error.contains("--offline"), "{error}");
        assert_fatal(run("org/model-GGUF@v1"), "only the latest revision");
    });
}
