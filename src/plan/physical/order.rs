//! Keeps the optimizer from removing an `ORDER BY` below a stage.
//!
//! A stage requires the order that its input has. But a projection in between may have dropped the
//! columns that were sorted on, and then nothing would be seen to need the sort.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::output_requirements::OutputRequirements;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::sorts::sort::SortExec;

/// `input`, with its sort marked as DataFusion marks that of a whole query.
pub fn pinned(
    input: &Arc<dyn ExecutionPlan>,
    options: &ConfigOptions,
) -> Result<Arc<dyn ExecutionPlan>> {
    let mut node = input;
    while let ([child], [true]) = (&node.children()[..], &node.maintains_input_order()[..]) {
        node = child;
    }
    match node.is::<SortExec>() && !Arc::ptr_eq(node, input) {
        true => OutputRequirements::new_add_mode().optimize(input.clone(), options),
        false => Ok(input.clone()),
    }
}
