mod arguments;
mod limits;
mod signs;

use dj_sql_core::{
    Analyzer, Document, Effect, Fields, META, Operand, OperatorError, Reach, STATS, Written,
    text_field,
};
use serde_json::{Value, json};

use crate::row::{self, records_field};
pub use arguments::AgentBadCaseSignal;
use signs::{Evidence, Sign, TOOL_ERROR};

impl AgentBadCaseSignal {
    fn tier(&self, signs: &[Sign]) -> &'static str {
        let has_failed_tools = signs.iter().any(|sign| sign.code == TOOL_ERROR);
        if has_failed_tools && !self.high_precision_on_tool_fail_alone {
            "watchlist"
        } else if signs.iter().any(|sign| sign.is_strong) {
            "high_precision"
        } else if signs.len() == 1 || signs.len() as i64 >= self.min_medium_signals_for_watchlist {
            "watchlist"
        } else {
            "none"
        }
    }
}

impl Analyzer for AgentBadCaseSignal {
    const NAME: &str = "agent_bad_case_signal_mapper";
    const EFFECT: Effect = Effect::Edit;
    const INPUT: Operand = Operand::ROW;
    // To say so if the calibration cannot be read.
    const REACH: Reach = Reach::Files;

    fn fields(&self) -> Fields {
        row::together([self.query_key.as_str(), self.response_key.as_str(), META, STATS])
    }

    fn writes(&self) -> Vec<Written> {
        let signs = records_field("agent_bad_case_signals", &["code", "detail", "weight"]);
        [signs, text_field("agent_bad_case_tier")].map(Written::label).into()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let row = row::read(document, &self.query_key)?;
        let (meta, stats) = (&row[META], &row[STATS]);
        let evidence = Evidence { rules: self, row: &row, meta, stats };
        let signs = evidence.signs(&self.limits(document, meta))?;
        let listed = signs.iter().map(|sign| {
            let weight = if sign.is_strong { "high" } else { "medium" };
            json!({"code": sign.code, "detail": sign.detail, "weight": weight})
        });
        let listed: Vec<Value> = listed.collect();
        Ok(json!({"agent_bad_case_signals": listed, "agent_bad_case_tier": self.tier(&signs)}))
    }
}
