//! Data-Juicer's rules for agents' transcripts and for LaTeX sources.
//!
//! They give the results of Data-Juicer 1.6.1 (Apache-2.0), and take their names, arguments,
//! defaults, built-in patterns and the forms of their labels from it.

mod agent;
mod latex;
mod notice;
mod row;

use dj_sql_core::Definition;
use dj_sql_text::python_values as python;

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    vec![
        Definition::analyzer::<agent::bad_case::AgentBadCaseSignal>(),
        Definition::analyzer::<agent::dialog::AgentDialogNormalize>(),
        Definition::analyzer::<agent::tool_success::ToolSuccessTagger>(),
        Definition::analyzer::<agent::tool_type::AgentToolType>(),
        Definition::analyzer::<agent::usage::UsageCounter>(),
        Definition::analyzer::<latex::figure_context::LatexFigureContextExtractor>(),
        Definition::analyzer::<latex::merge_tex::LatexMergeTex>(),
    ]
}
