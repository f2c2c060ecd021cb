//! The one adapter from the engine's stages to DataFusion's `ExecutionPlan`.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, Statistics, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, OrderingRequirements, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::statistics::{ChildStats, StatisticsArgs};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, Partitioning, PlanProperties, execute_stream,
};
use futures::{StreamExt, TryStreamExt, stream};

use super::ledger::Ledger;
use super::scan::Reading;
use crate::io::batch;
use crate::lock;
use crate::pool::Flow;

/// How a stage's rows depend on its input's, which says where a job can be resumed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// It can start at any of its batches.
    Source,
    /// Each batch of its input gives its own rows, whatever came before.
    Batches,
    /// Likewise, but it starts only when its input has ended.
    BatchesAtTheEnd,
    /// It writes the job's output, and can go on after any batch.
    Sink,
    /// Any row may depend on all of the input.
    Whole,
}

/// A step of a physical plan. Its `Display` is what `EXPLAIN` shows after its name.
pub trait Stage: Any + fmt::Display + Send + Sync {
    fn name(&self) -> &'static str;
    fn ledger(&self) -> &Ledger;
    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>>;

    /// The input's column that comes out as `column`, untouched and in order, if one does.
    fn passes(&self, _column: usize) -> Option<usize> {
        None
    }

    fn pace(&self) -> Pace {
        Pace::Whole
    }

    /// Whether a row takes it so long that a job should be resumable within a batch of the source.
    fn is_slow(&self) -> bool {
        false
    }

    /// Whether it must run even if its rows are known: it writes a file, or serves another stage.
    fn has_side_effects(&self) -> bool {
        false
    }

    /// The columns of its input that it never looks at.
    fn unread(&self) -> Vec<usize> {
        Vec::new()
    }

    /// What a source reads.
    fn reading(&self) -> Option<&Reading> {
        None
    }

    /// How long each of its devices has had work, up to this moment.
    fn busy(&self) -> Vec<(dj_sql_core::Device, std::time::Duration)> {
        Vec::new()
    }

    /// A guess at the size of a source.
    fn estimated_bytes(&self) -> Option<usize> {
        None
    }
}

pub type Plan = Arc<dyn ExecutionPlan>;

pub fn stage_of(plan: &Plan) -> Option<&Arc<dyn Stage>> {
    plan.downcast_ref::<StageExec>().map(|exec| &exec.stage)
}

/// That of any node.
pub fn pace_of(plan: &Plan) -> Pace {
    let is_row_for_row = ["ProjectionExec", "CooperativeExec"].contains(&plan.name())
        && plan.output_partitioning().partition_count() == 1;
    stage_of(plan).map_or(if is_row_for_row { Pace::Batches } else { Pace::Whole }, |it| it.pace())
}

/// `plan` with other children.
#[allow(deprecated, reason = "its successor would keep properties that the new children lack")]
pub fn over(plan: Plan, children: Vec<Plan>) -> Result<Plan> {
    plan.with_new_children(children)
}

/// What lies below a stage.
pub struct Input {
    plan: Option<Arc<dyn ExecutionPlan>>,
    context: Arc<TaskContext>,
    /// What comes instead of the plan's rows.
    given: Mutex<Option<Flow<RecordBatch>>>,
}

impl Input {
    pub fn of(plan: Plan, context: Arc<TaskContext>) -> Self {
        Self { plan: Some(plan), context, given: Mutex::default() }
    }

    pub fn context(&self) -> Arc<TaskContext> {
        self.context.clone()
    }

    pub fn giving(self, batches: Flow<RecordBatch>) -> Self {
        Self { given: Mutex::new(Some(batches)), ..self }
    }

    pub fn plan(&self) -> Result<&Arc<dyn ExecutionPlan>> {
        self.plan.as_ref().ok_or_else(|| internal_datafusion_err!("a source has no input"))
    }

    /// The rows of all partitions, one partition after the other.
    pub fn batches(&self) -> Result<Flow<RecordBatch>> {
        if let Some(given) = lock(&self.given).take() {
            return Ok(given);
        }
        let (plan, context) = (self.plan()?.clone(), self.context.clone());
        let partitions = plan.output_partitioning().partition_count();
        if partitions == 1 || has_coupled_partitions(&plan)? {
            return Ok(execute_stream(plan, context)?.boxed());
        }
        let execute = move |partition| plan.execute(partition, context.clone());
        Ok(stream::iter(0..partitions).map(execute).try_flatten().boxed())
    }

    /// [`Self::batches`], with large batches cut by their bytes.
    pub fn small_batches(&self) -> Result<Flow<RecordBatch>> {
        let cut = |batch| stream::iter(batch::cut(batch)).map(Ok);
        Ok(self.batches()?.map_ok(cut).try_flatten().boxed())
    }
}

/// The partitions of a join or a shuffle wait for one another, so they must be read together.
/// They have no order to keep.
fn has_coupled_partitions(plan: &Arc<dyn ExecutionPlan>) -> Result<bool> {
    let mut coupled = false;
    plan.apply(|node| {
        if node.output_partitioning().partition_count() == 1 {
            return Ok(TreeNodeRecursion::Jump);
        }
        coupled |=
            node.is::<RepartitionExec>() || (node.children().len() > 1 && !node.is::<UnionExec>());
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(coupled)
}

#[derive(Clone)]
pub struct StageExec {
    pub stage: Arc<dyn Stage>,
    input: Option<Arc<dyn ExecutionPlan>>,
    /// The order that the input had when it was planned. Requiring it keeps an `ORDER BY` below.
    ordering: Option<OrderingRequirements>,
    properties: Arc<PlanProperties>,
}

impl StageExec {
    pub fn plan(
        stage: impl Stage,
        input: Option<Arc<dyn ExecutionPlan>>,
        schema: SchemaRef,
    ) -> Arc<dyn ExecutionPlan> {
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Incremental,
            input.as_ref().map_or(Boundedness::Bounded, |input| input.boundedness()),
        ));
        let ordering = input.as_ref().and_then(|input| input.output_ordering().cloned());

        let (stage, ordering) = (Arc::new(stage), ordering.map(OrderingRequirements::from));
        Arc::new(Self { stage, input, ordering, properties })
    }
}

impl fmt::Debug for StageExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for StageExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => {
                write!(f, "{}", self.stage.to_string().replace('=', ": "))
            }
            _ => write!(f, "{}: {}", self.stage.name(), self.stage),
        }
    }
}

// `maintains_input_order` is left false although it holds: DataFusion would push a sort below such
// a node by column index, and a stage's columns are not its input's.
impl ExecutionPlan for StageExec {
    fn name(&self) -> &str {
        self.stage.name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.input.iter().collect()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        let distribution = match self.ordering {
            Some(_) => Distribution::SinglePartition,
            None => Distribution::UnspecifiedDistribution,
        };
        InputDistributionRequirements::new(vec![distribution; self.children().len()])
    }

    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        vec![self.ordering.clone(); self.children().len()]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.children().len()]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: children.pop(), ..Self::clone(&self) }))
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.stage.ledger().start();
        let batches = self.stage.clone().run(Input {
            plan: self.input.clone(),
            context,
            given: Mutex::default(),
        })?;
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.stage.ledger().metrics())
    }

    fn child_stats_requests(&self, _: Option<usize>) -> Vec<ChildStats> {
        self.input.iter().map(|_| ChildStats::At(None)).collect()
    }

    /// Only a size, so that a join builds its hash table from the smaller side.
    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let total_byte_size = match inputs.first() {
            Some(input) => input.total_byte_size.to_inexact(),
            None => self.stage.estimated_bytes().map_or(Precision::Absent, Precision::Inexact),
        };
        Ok(Arc::new(Statistics { total_byte_size, ..Statistics::new_unknown(&self.schema()) }))
    }
}
