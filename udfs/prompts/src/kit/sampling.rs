//! Turns the sampling arguments of transformers and vLLM into those of the chat API.

use super::{Value, Values, json};

const RENAMED: [(&str, &str); 4] = [
    ("max_new_tokens", "max_tokens"),
    ("min_new_tokens", "min_tokens"),
    ("stop_strings", "stop"),
    ("eos_token_id", "stop_token_ids"),
];

/// These do not change the first reply. `max_length` yields to the limit on new tokens.
const UNUSED: [&str; 5] = ["n", "num_return_sequences", "max_length", "pad_token_id", "use_cache"];

/// Any other name is sent as it is.
pub fn for_api(mut params: Values) -> Values {
    params.retain(|name, value| !value.is_null() && !UNUSED.contains(&name.as_str()));
    for (old, new) in RENAMED {
        if let Some(value) = params.shift_remove(old) {
            params.entry(new).or_insert(value);
        }
    }
    if let Some(ids) = params.get_mut("stop_token_ids").filter(|ids| ids.is_number()) {
        *ids = json!([ids.take()]);
    }
    if params.shift_remove("do_sample") == Some(Value::Bool(false)) {
        params.insert("temperature".into(), json!(0));
    }
    if let Some(beams) = params.shift_remove("num_beams").filter(|it| it.as_u64() > Some(1)) {
        params.extend([("use_beam_search".into(), json!(true)), ("n".into(), beams)]);
    }
    // vLLM knows the first name, and llama.cpp the second. Each ignores the other.
    if let Some(penalty) = params.get("repetition_penalty").cloned() {
        params.entry("repeat_penalty").or_insert(penalty);
    }
    params
}
