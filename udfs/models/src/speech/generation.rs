//! From a Whisper's `generation_config.json`, and the user's wishes, to how it is prompted.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use dj_sql_assets::Repository;
use dj_sql_core::{OperatorError, did_you_mean};
use dj_sql_wire::Decoding;
use schemars::JsonSchema;
use serde::Deserialize;

use super::languages;

const FILE: &str = "generation_config.json";

/// One for each fiftieth of a second in a window, with both ends.
const TIMESTAMPS: u32 = 1501;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Goal {
    Transcribe,
    Translate,
}

/// The operator's arguments of these names.
#[derive(Default)]
pub(crate) struct Wishes<'a> {
    pub language: Option<&'a str>,
    pub task: Option<Goal>,
    pub max_new_tokens: Option<NonZeroU32>,
    pub no_speech_threshold: Option<f64>,
}

#[derive(Deserialize)]
pub(super) struct Generation {
    decoder_start_token_id: u32,
    eos_token_id: u32,
    no_timestamps_token_id: u32,
    is_multilingual: Option<bool>,
    lang_to_id: Option<BTreeMap<String, u32>>,
    task_to_id: Option<BTreeMap<String, u32>>,
    /// A model that was tuned on one language often names it.
    language: Option<String>,
    task: Option<Goal>,
    /// The older way to say so: tokens of the prompt, each after its position.
    forced_decoder_ids: Option<Vec<(u32, Option<u32>)>>,
    suppress_tokens: Option<Vec<u32>>,
    begin_suppress_tokens: Option<Vec<u32>>,
    max_length: Option<u32>,
    max_new_tokens: Option<NonZeroU32>,
}

impl Generation {
    pub fn read(repository: &Repository<'_>) -> Result<Self, OperatorError> {
        repository.json(FILE)
    }

    /// Whether a token is part of a text, and not a marker or a timestamp.
    pub fn is_text(&self, token: u32) -> bool {
        !(self.eos_token_id..=self.no_timestamps_token_id.saturating_add(TIMESTAMPS))
            .contains(&token)
    }

    pub fn decoding(&self, wishes: &Wishes<'_>) -> Result<Decoding, String> {
        let (languages, mut task) = match self.is_multilingual {
            Some(false) => require_english(wishes).map(|()| (Vec::new(), Vec::new()))?,
            _ => {
                self.languages_and_task(wishes).map(|(languages, task)| (languages, vec![task]))?
            }
        };
        task.push(self.no_timestamps_token_id);
        // Of the prompt, only the first token counts towards `max_length`.
        let by_length = self.max_length.map_or(u32::MAX, |length| length.saturating_sub(1));
        let max_tokens = wishes.max_new_tokens.or(self.max_new_tokens);
        // The file does not name this token, but it has the same place in every vocabulary.
        let no_speech = self.no_timestamps_token_id.saturating_sub(1);
        Ok(Decoding {
            start: self.decoder_start_token_id,
            languages,
            task,
            end: self.eos_token_id,
            suppressed: self.suppress_tokens.clone().unwrap_or_default(),
            suppressed_first: self.begin_suppress_tokens.clone().unwrap_or_default(),
            max_tokens: max_tokens.map_or(by_length, NonZeroU32::get),
            no_speech: wishes.no_speech_threshold.map(|threshold| (no_speech, threshold as f32)),
        })
    }

    fn languages_and_task(&self, wishes: &Wishes<'_>) -> Result<(Vec<u32>, u32), String> {
        let lacks = |what: &str| format!("{FILE} lacks {what}. Copy the one of its base model.");
        let known = self.lang_to_id.as_ref().filter(|known| !known.is_empty());
        let known = known.ok_or_else(|| lacks("`lang_to_id`"))?;
        let (language, goal) =
            (wishes.language.or(self.language.as_deref()), wishes.task.or(self.task));
        // As in transformers, naming either sets all the forced tokens aside.
        let forced = |position: u32| {
            let all = self.forced_decoder_ids.as_ref().filter(|_| (language, goal) == (None, None));
            all?.iter().find(|(at, _)| *at == position)?.1
        };
        let languages = match (language, forced(1)) {
            (Some(language), _) => vec![find_language(language, known)?],
            (None, Some(token)) => vec![token],
            (None, None) => known.values().copied().collect(),
        };
        let name = if goal == Some(Goal::Translate) { "translate" } else { "transcribe" };
        let task = forced(2).or_else(|| self.task_to_id.as_ref()?.get(name).copied());
        Ok((languages, task.ok_or_else(|| lacks(&format!("`{name}` in `task_to_id`")))?))
    }
}

fn require_english(wishes: &Wishes<'_>) -> Result<(), String> {
    match wishes.language.filter(|language| languages::code(language) != "en") {
        Some(language) => {
            Err(format!("it knows only English, so `language` cannot be `{language}`"))
        }
        None if wishes.task == Some(Goal::Translate) => {
            Err("it knows only English, so it cannot translate".to_owned())
        }
        None => Ok(()),
    }
}

fn find_language(language: &str, known: &BTreeMap<String, u32>) -> Result<u32, String> {
    let token = |code: &str| known.get(&format!("<|{code}|>")).copied();
    token(&languages::code(language)).ok_or_else(|| {
        let names = languages::names().filter(|(_, code)| token(code).is_some());
        let near = did_you_mean(language, names.flat_map(|(name, code)| [name, code]));
        format!(
            "it does not know the language `{language}`. Give a code such as `fr` or a name such \
             as `french`, or leave `language` out to have it detected.{near}"
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn generation(changes: Value) -> Generation {
        let mut file = json!({
            "decoder_start_token_id": 11, "eos_token_id": 10, "no_timestamps_token_id": 19,
            "lang_to_id": {"<|en|>": 12, "<|fr|>": 13, "<|ht|>": 14},
            "task_to_id": {"translate": 15, "transcribe": 16}
        });
        file.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        serde_json::from_value(file).unwrap()
    }

    fn wishes(language: Option<&str>, task: Option<Goal>) -> Wishes<'_> {
        Wishes { language, task, ..Wishes::default() }
    }

    #[test]
    fn arguments_come_before_the_models_own_choices() {
        let (tuned, forced) = (
            json!({"language": "French", "task": "translate"}),
            json!({"forced_decoder_ids": [[1, 13], [2, 15]]}),
        );
        let (all, transcribe) = (&[12, 13, 14][..], Some(Goal::Transcribe));
        for (file, language, task, languages, rest) in [
            (json!({}), None, None, all, &[16, 19][..]),
            (json!({"forced_decoder_ids": [[1, null], [2, 16]]}), None, None, all, &[16, 19]),
            (json!({}), Some("FR"), Some(Goal::Translate), &[13], &[15, 19]),
            (json!({}), Some("Haitian Creole"), None, &[14], &[16, 19]),
            (tuned.clone(), None, None, &[13], &[15, 19]),
            (tuned, Some("<|en|>"), transcribe, &[12], &[16, 19]),
            (forced.clone(), None, None, &[13], &[15, 19]),
            (forced, None, transcribe, all, &[16, 19]),
            (json!({"is_multilingual": false}), Some("english"), transcribe, &[], &[19]),
        ] {
            let decoding = generation(file.clone()).decoding(&wishes(language, task)).unwrap();
            assert_eq!((&decoding.languages[..], &decoding.task[..]), (languages, rest), "{file}");
        }
    }

    #[test]
    fn what_a_model_cannot_do_is_named() {
        let english = json!({"is_multilingual": false});
        for (file, language, task, cause) in [
            (json!({}), Some("frensh"), None, "Did you mean `french`?"),
            (json!({}), Some("de"), None, "does not know the language `de`"),
            (english.clone(), Some("fr"), None, "`language` cannot be `fr`"),
            (english, None, Some(Goal::Translate), "cannot translate"),
            (json!({"lang_to_id": {}}), None, None, "lacks `lang_to_id`"),
            (json!({"task_to_id": null}), None, None, "lacks `transcribe`"),
        ] {
            let error = generation(file).decoding(&wishes(language, task)).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn markers_and_timestamps_are_not_text_but_later_words_are() {
        let found = [9, 10, 19, 1520, 1521].map(|token| generation(json!({})).is_text(token));
        assert_eq!(found, [true, false, false, false, true]);
    }
}
