mod clues;
mod rules;
#[cfg(test)]
mod tests;
mod walk;

use std::borrow::Cow;

use dj_sql_core::{Analyzer, Document, Effect, Fields, Input, Operand, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use rules::Rule;

/// Redacts personal data and secrets in a text, in chat messages and tool calls, in every list of
/// strings, and in members named `path`, `file`, `file_path`, `file_paths` or `arguments`.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct PiiRedaction {
    /// Redact Unix and Windows paths.
    mask_paths: bool,
    /// Redact email addresses.
    mask_emails: bool,
    /// Redact the value after `password:`, `api_key=` and the like.
    mask_secrets: bool,
    /// Redact the value of a session, user, request or trace id.
    mask_ids: bool,
    /// Redact Chinese mobile numbers, and numbers that start with `+`.
    mask_phones: bool,
    /// Redact the numbers of Chinese identity cards.
    mask_id_cards: bool,
    /// Redact the name of a chat service after `channel:`.
    mask_channel_ids: bool,
    /// Redact the user ids of chat services, which start with `ou_`, `u_` or `uid_`.
    mask_platform_open_ids: bool,
    /// Redact keys and certificates in PEM form.
    mask_pem: bool,
    /// Redact JSON web tokens.
    mask_jwt: bool,
    /// Redact HTTP and HTTPS addresses.
    mask_urls: bool,
    /// Redact IPv4 addresses, and IPv6 addresses in brackets.
    mask_ips: bool,
    /// Redact MAC addresses.
    mask_macs: bool,
    /// What a path becomes.
    path_replacement: String,
    /// What an email address becomes.
    email_replacement: String,
    /// What a secret becomes.
    secret_replacement: String,
    /// What an id becomes.
    id_replacement: String,
    /// What a phone number becomes.
    phone_replacement: String,
    /// What an identity card's number becomes.
    id_card_replacement: String,
    /// What a chat service's name or user id becomes.
    channel_id_replacement: String,
    /// What a PEM block becomes.
    pem_replacement: String,
    /// What a JSON web token becomes.
    jwt_replacement: String,
    /// What a URL becomes.
    url_replacement: String,
    /// What an IP address becomes.
    ip_replacement: String,
    /// What a MAC address becomes.
    mac_replacement: String,
    /// Pairs of a pattern of Python's `re` module and its replacement, which are applied last.
    extra_patterns: Option<Vec<(String, String)>>,
    /// The field that holds the text.
    text_key: String,
    /// The fields to redact in a recipe. By default they are the text, `query`, `response`,
    /// `dialog_history` and `messages`.
    redact_keys: Option<Vec<String>>,
    /// The one of those fields that holds chat messages.
    messages_key: Option<String>,
    /// The name of the field that the value comes from; a recipe sets it. If it is null, every string
    /// in the value is redacted.
    field: Option<String>,
    #[serde(skip)]
    rules: Vec<Rule>,
}

impl Default for PiiRedaction {
    fn default() -> Self {
        Self {
            mask_paths: true,
            mask_emails: true,
            mask_secrets: true,
            mask_ids: true,
            mask_phones: true,
            mask_id_cards: true,
            mask_channel_ids: true,
            mask_platform_open_ids: true,
            mask_pem: true,
            mask_jwt: true,
            mask_urls: false,
            mask_ips: true,
            mask_macs: true,
            path_replacement: "[PATH_REDACTED]".to_owned(),
            email_replacement: "[EMAIL_REDACTED]".to_owned(),
            secret_replacement: "[REDACTED]".to_owned(),
            id_replacement: "[ID_REDACTED]".to_owned(),
            phone_replacement: "[PHONE_REDACTED]".to_owned(),
            id_card_replacement: "[ID_CARD_REDACTED]".to_owned(),
            channel_id_replacement: "[CHANNEL_ID_REDACTED]".to_owned(),
            pem_replacement: "[PEM_REDACTED]".to_owned(),
            jwt_replacement: "[JWT_REDACTED]".to_owned(),
            url_replacement: "[URL_REDACTED]".to_owned(),
            ip_replacement: "[IP_REDACTED]".to_owned(),
            mac_replacement: "[MAC_REDACTED]".to_owned(),
            extra_patterns: None,
            text_key: "text".to_owned(),
            redact_keys: None,
            messages_key: Some("messages".to_owned()),
            field: None,
            rules: Vec::new(),
        }
    }
}

impl Analyzer for PiiRedaction {
    const NAME: &str = "pii_redaction_mapper";
    const EFFECT: Effect = Effect::Rewrite;
    const INPUT: Operand =
        Operand { name: "value", kind: Input::Value, key: None, ..Operand::FIELD };

    fn prepare(&mut self) -> Result<(), OperatorError> {
        // Each rule sees what the earlier ones left, so the order is part of the result.
        for (is_on, kinds, name, replacement) in [
            (self.mask_pem, rules::PEM, "pem", &self.pem_replacement),
            (self.mask_jwt, rules::JWT, "jwt", &self.jwt_replacement),
            (self.mask_urls, rules::URLS, "url", &self.url_replacement),
            (self.mask_ips, rules::IPS, "ip", &self.ip_replacement),
            (self.mask_macs, rules::MACS, "mac", &self.mac_replacement),
            (self.mask_paths, rules::PATHS, "path", &self.path_replacement),
            (self.mask_emails, rules::EMAILS, "email", &self.email_replacement),
            (self.mask_secrets, rules::SECRETS, "secret", &self.secret_replacement),
            (self.mask_ids, rules::IDS, "id", &self.id_replacement),
            (self.mask_channel_ids, rules::CHANNELS, "channel_id", &self.channel_id_replacement),
            (
                self.mask_platform_open_ids,
                rules::OPEN_IDS,
                "channel_id",
                &self.channel_id_replacement,
            ),
            (self.mask_phones, rules::PHONES, "phone", &self.phone_replacement),
            (self.mask_id_cards, rules::ID_CARDS, "id_card", &self.id_card_replacement),
        ] {
            for &kind in kinds.iter().filter(|_| is_on) {
                self.rules.push(Rule::built_in(kind, &format!("{name}_replacement"), replacement)?);
            }
        }
        for (pattern, replacement) in self.extra_patterns.iter().flatten() {
            self.rules.push(Rule::new("extra_patterns", pattern, replacement)?);
        }
        Ok(())
    }

    fn fields(&self) -> Fields {
        let mut names = Vec::new();
        for name in self.keys().into_iter().chain(walk::SENSITIVE_KEYS).map(str::to_owned) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        Fields::Each(names)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let mut value = serde_json::from_str(document.text())
            .map_err(|error| OperatorError::new(format!("the value cannot be read: {error}")))?;
        let mut outcome = Ok(());
        self.walk(&mut value, &mut |text| {
            if outcome.is_ok() {
                outcome = self.redact(text);
            }
        });
        outcome.map(|()| value)
    }
}

impl PiiRedaction {
    fn keys(&self) -> Vec<&str> {
        match &self.redact_keys {
            Some(keys) => keys.iter().map(String::as_str).collect(),
            None => vec![&self.text_key, "query", "response", "dialog_history", "messages"],
        }
    }

    fn walk(&self, value: &mut Value, visit: walk::Visit<'_>) {
        let Some(field) = self.field.as_deref() else { return walk::all(value, visit) };
        for _ in self.keys().into_iter().filter(|&key| key == field) {
            match value {
                Value::Array(messages) if self.field == self.messages_key => {
                    messages.iter_mut().for_each(|message| walk::message(message, visit));
                }
                // The turns of a history are lists, which `nested` reaches.
                Value::Array(pair) if pair.len() == 2 && field != "dialog_history" => {
                    pair.iter_mut().for_each(|text| walk::string(text, visit));
                }
                _ => walk::string(value, visit),
            }
        }
        walk::nested(value, walk::SENSITIVE_KEYS.contains(&field), visit);
    }

    fn redact(&self, text: &mut String) -> Result<(), OperatorError> {
        // An empty text stays empty, even if one of the extra patterns matches it.
        if text.is_empty() {
            return Ok(());
        }
        for rule in &self.rules {
            if let Cow::Owned(redacted) = rule.apply(text)? {
                *text = redacted;
            }
        }
        Ok(())
    }
}
