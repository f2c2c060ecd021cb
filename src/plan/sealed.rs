//! A query that is planned apart, and that nothing built on top of it can change.
//!
//! A cluster gets a statement, and not the frame that a caller makes of it afterwards.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::common::{DFSchemaRef, Result};
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::DataFrame;

#[derive(Debug, Clone)]
pub struct Sealed(Arc<DataFrame>);

impl Sealed {
    pub fn plan(frame: DataFrame) -> LogicalPlan {
        LogicalPlan::Extension(Extension { node: Arc::new(Self(Arc::new(frame))) })
    }

    pub fn of(node: &dyn UserDefinedLogicalNode) -> Option<&Self> {
        node.as_any().downcast_ref()
    }

    /// A job of its own.
    pub async fn stages(&self) -> Result<Arc<dyn ExecutionPlan>> {
        DataFrame::clone(&self.0).create_physical_plan().await
    }
}

impl PartialEq for Sealed {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Sealed {}

impl PartialOrd for Sealed {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl Hash for Sealed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.logical_plan().hash(state);
    }
}

impl UserDefinedLogicalNodeCore for Sealed {
    fn name(&self) -> &str {
        "OnCluster"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        Vec::new()
    }

    fn schema(&self) -> &DFSchemaRef {
        self.0.logical_plan().schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, _: Vec<LogicalPlan>) -> Result<Self> {
        Ok(self.clone())
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "OnCluster: {}", self.0.logical_plan().display())
    }
}
