//! The user's file of example dialogues.

use std::path::PathBuf;
use std::sync::OnceLock;

use dj_sql_core::{Asset, Progress};
use serde::Deserialize;

use crate::kit::*;

/// Each question with its answer.
pub type Dialogue = Vec<[String; 2]>;

#[derive(Default)]
pub struct Seeds {
    path: PathBuf,
    /// The fewest dialogues that will do.
    needed: usize,
    read: OnceLock<Result<Vec<Dialogue>>>,
}

#[derive(Deserialize)]
struct Line {
    messages: Vec<Message>,
}

#[derive(Deserialize)]
struct Message {
    role: String,
    content: Option<String>,
}

impl Seeds {
    pub fn new(path: &str, needed: usize) -> Self {
        Self { path: path.into(), needed, read: OnceLock::new() }
    }

    pub fn dialogues(&self) -> Result<&[Dialogue]> {
        let fatal = |why| OperatorError::fatal(format!("`seed_file` {}: {why}", self.name()));
        self.read.get_or_init(|| self.parse().map_err(fatal)).as_deref().map_err(Clone::clone)
    }

    fn parse(&self) -> Result<Vec<Dialogue>, String> {
        let text = std::fs::read_to_string(&self.path).map_err(|why| why.to_string())?;
        let mut dialogues = Vec::new();
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            let line: Line = serde_json::from_str(line)
                .map_err(|why| format!("line {number} is not a dialogue ({why})"))?;
            let (mut question, mut turns) = (String::new(), Vec::new());
            for Message { role, content } in line.messages {
                match role.as_str() {
                    "user" => question = content.unwrap_or_default(),
                    "assistant" => turns.push([question.clone(), content.unwrap_or_default()]),
                    _ => {}
                }
            }
            dialogues.extend(Some(turns).filter(|turns| !turns.is_empty()));
        }
        match (dialogues.len(), self.needed) {
            (count, needed) if count < needed => {
                Err(format!("it has {count} dialogues, and `example_num` is {needed}"))
            }
            _ => Ok(dialogues),
        }
    }
}

impl Asset for Seeds {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn address(&self) -> Option<String> {
        None
    }

    fn path(&self) -> PathBuf {
        self.path.clone()
    }

    fn is_present(&self) -> bool {
        self.path.is_file()
    }

    fn fetch(&self, progress: &dyn Progress) -> Result<()> {
        self.load(progress)
    }

    fn load(&self, _: &dyn Progress) -> Result<()> {
        self.dialogues().map(drop)
    }
}
