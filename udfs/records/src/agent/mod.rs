//! Operators for the transcripts of agents.

mod message;

dj_sql_core::operators! {
    pub mod bad_case => analyzer AgentBadCaseSignal;
    pub mod dialog => analyzer AgentDialogNormalize;
    pub mod tool_success => analyzer ToolSuccessTagger;
    pub mod tool_type => analyzer AgentToolType;
    pub mod usage => analyzer UsageCounter;
}
