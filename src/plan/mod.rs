//! From operator calls in a logical plan to the stages that run them.
//!
//! Stock DataFusion copies a function call wherever it moves a predicate or an alias, and so runs
//! it up to four times a row. Here calls are [lifted](lift) into nodes before the optimizer sees
//! them, and the nodes are [fused](fuse) after it has finished.

pub mod changes;
mod describe;
mod fuse;
mod lift;
mod markers;
mod members;
mod node;
mod physical;
mod prune;
mod relocate;
mod sealed;
mod udf;
mod walk;

pub use describe::NUMBERED;
pub use lift::LiftOperators;
pub use markers::{REQUIRE_TEXT, require_text};
pub use members::{JSON_TEXT, MEMBER, WITH_MEMBERS, json_text_udf, member_field, members_udf};
pub use node::{Decontamination, Export, Node, Op, Rearrangement};
pub use physical::{Planner, Runners, load, stages};
pub use prune::RemoveUnreadCalls;
pub use relocate::{RELOCATE, relocate_udf};
pub use sealed::Sealed;
pub use udf::OperatorUdf;
pub use walk::{all_nodes, file_tables};

use datafusion::logical_expr::{LogicalPlan, WriteOp};

/// Whether it is a `DELETE` or an `UPDATE`. DataFusion finds their predicates and assignments by
/// looking for its own nodes, so their plans must be left as they are.
fn edits_a_table(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Dml(edit) if matches!(edit.op, WriteOp::Delete | WriteOp::Update))
}
