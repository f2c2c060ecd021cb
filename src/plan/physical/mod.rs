//! Turns the engine's logical nodes into stages.

mod chain;
mod gauge;
mod manifest;
mod order;
mod origin;
mod pruning;
mod survey;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use arrow::datatypes::Schema;
use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, internal_datafusion_err, internal_err, not_impl_err};
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, UserDefinedLogicalNode};
use datafusion::physical_expr::create_physical_expr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};
use dj_sql_core::Rule;

use survey::{count_decoders, find_wanted_signatures, load_assets, load_models};

use super::fuse::fuse;
use super::{Node, Op, Rearrangement, Sealed, edits_a_table};
use crate::exec::StageExec;
use crate::exec::accounts::Looseness;
use crate::exec::arrange::{Arrange, Expand};
use crate::exec::chain::Builder;
use crate::exec::decontaminate::Decontaminate;
use crate::exec::dedup::Dedup;
use crate::exec::device::{self, Absent, DeviceStage, Runner};
use crate::exec::dispatch::{Dispatch, Role};
use crate::exec::export::Export;
use crate::exec::finish::Finish;
use crate::exec::job::{Brief, Job};
use crate::exec::ledger::Step;
use crate::exec::operands::Physical;
use crate::exec::probe::{Mode, needs_all_rows, set_aside};
use crate::exec::resume;
use crate::exec::scan::Scan;
use crate::exec::shared::{self, Shared};
use crate::io::FileTable;
use crate::io::storage::expand_home;
use crate::lock;
use crate::pool;
use crate::resources::Resources;
use crate::settings::Settings;

#[derive(Debug)]
pub struct Planner(pub Arc<Resources>);

#[async_trait]
impl QueryPlanner for Planner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // DataFusion edits the table as it plans the statement.
        if matches!(plan, LogicalPlan::Explain(explain) if edits_a_table(&explain.plan)) {
            return not_impl_err!("EXPLAIN of DELETE or UPDATE");
        }
        if let LogicalPlan::Extension(top) = plan
            && let Some(sealed) = Sealed::of(&*top.node)
        {
            return sealed.stages().await;
        }
        let brief = query(plan).exists(|node| Ok(Node::writes_a_file(node)))?.then(|| {
            session.config().get_extension::<Brief>().map(Arc::unwrap_or_clone).unwrap_or_default()
        });
        let is_probe = brief.as_ref().is_some_and(|brief| brief.probe.is_some());
        let dispatch = session.config().get_extension::<Dispatch>().filter(|_| !is_probe);
        let role = if dispatch.is_some() { Role::Client } else { Role::Whole };
        let job = Job::new(self.0.clone(), Settings::of(session.config_options()), brief, role);
        let runners = if dispatch.is_some() { Runners::new() } else { load(plan, &job).await? };
        let weights: Vec<_> = runners.values().filter_map(|runner| runner.weights()).collect();
        let mut physical = stages(plan, &job, runners, session).await?;
        if matches!(plan, LogicalPlan::Explain(_) | LogicalPlan::DescribeTable(_)) {
            return Ok(physical);
        }
        job.claim_outputs()?;
        let mut manifest = None;
        if job.settings.resume && job.output.get().is_some() && !is_probe {
            match manifest::of(plan, &job, weights, session).await? {
                Ok(found) => manifest = Some(found),
                Err(why) => self.0.listener.notice(&format!("this job cannot be resumed: {why}")),
            }
        }
        if let Some(probe) = &job.probe {
            _ = probe
                .is_whole
                .set(matches!(probe.mode, Mode::Follow) && needs_all_rows(&physical, &job)?);
            physical = set_aside(physical, probe)?;
        } else if let Some(dispatch) = dispatch {
            physical = dispatch.0.clone().take(physical, &job, manifest);
        } else if let Some(manifest) = manifest {
            let job = job.clone();
            physical = pool::wait_on(move || resume::equip(physical, &job, manifest)).await?;
        }
        let schema = physical.schema();
        Ok(StageExec::plan(Finish::new(&job), Some(physical), schema))
    }
}

/// The operators that run on devices, by the names of their columns.
pub type Runners = HashMap<String, Arc<Runner>>;

fn query(plan: &LogicalPlan) -> &LogicalPlan {
    if let LogicalPlan::Explain(explain) = plan { &explain.plan } else { plan }
}

/// Loads the assets and the models of `plan`.
pub async fn load(plan: &LogicalPlan, job: &Arc<Job>) -> Result<Runners> {
    if !matches!(plan, LogicalPlan::Explain(_)) {
        load_assets(plan, job).await?;
    }
    load_models(query(plan), job).await
}

/// The stages of `job`, but for its top. A model without a runner cannot run in this process.
pub async fn stages(
    plan: &LogicalPlan,
    job: &Arc<Job>,
    runners: Runners,
    session: &dyn Session,
) -> Result<Arc<dyn ExecutionPlan>> {
    job.decoders.store(count_decoders(query(plan))?, Ordering::Relaxed);
    let (shared, lifted, mut wanted_signatures) = Default::default();
    find_wanted_signatures(query(plan), &HashSet::new(), &mut wanted_signatures)?;
    let stages = Stages { job: job.clone(), runners, wanted_signatures, shared, lifted };
    let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(stages)]);
    let physical = planner.create_physical_plan(&fuse(plan.clone())?, session).await?;
    if job.notes_drops {
        _ = job.looseness.set(Looseness::of(&physical)?);
    }
    Ok(physical)
}

/// Plans the stages of one job.
struct Stages {
    job: Arc<Job>,
    runners: Runners,
    /// The columns of signatures that are read again after their deduplicator.
    wanted_signatures: HashSet<String>,
    shared: Mutex<HashMap<usize, shared::Rows>>,
    /// The call behind each hidden column planned so far, as SQL.
    lifted: Mutex<HashMap<String, String>>,
}

/// Compiles expressions.
#[derive(Clone, Copy)]
struct Compiler<'a> {
    session: &'a dyn Session,
    context: &'a PhysicalPlanningContext,
}

impl Compiler<'_> {
    fn compile(self, expr: &Expr, schema: &DFSchema) -> Result<Physical> {
        create_physical_expr(expr, schema, self.session.execution_props(), self.context)
    }
}

fn column_index(expr: &Expr, schema: &DFSchema) -> Result<usize> {
    schema.index_of_column(
        expr.try_as_col().ok_or_else(|| internal_datafusion_err!("{expr} is not a column"))?,
    )
}

#[async_trait]
impl ExtensionPlanner for Stages {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        session: &dyn Session,
        context: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        if let Some(sealed) = Sealed::of(node) {
            return sealed.stages().await.map(Some);
        }
        let Some(node) = node.as_any().downcast_ref::<Node>() else { return Ok(None) };
        let (compiler, columns, job) =
            (Compiler { session, context }, node.input.schema(), &self.job);
        let (schema, input) =
            (inputs[0].schema(), Some(order::pinned(&inputs[0], session.config_options())?));
        let passed = node.op.passed(columns).into_iter().map(|column| &schema.fields()[column]);
        let fields: Vec<_> = passed.chain(node.op.outputs()).cloned().collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
        Ok(Some(match &node.op {
            Op::Chain(links) => {
                // Where nothing above needs the ids, as under an aggregate, the ledger still does.
                let filters = links.iter().any(|link| matches!(link, LogicalPlan::Filter(_)));
                let widened =
                    if job.notes_drops && filters { Scan::adding_ids(&inputs[0]) } else { None };
                let mut builder =
                    Builder::new(job, widened.as_ref().map_or(schema.clone(), |it| it.schema()));
                if widened.is_some() {
                    builder.project(chain::all_columns(&schema), &schema)?;
                }
                let builder =
                    chain::build(links, &node.input, builder, compiler, &mut lock(&self.lifted))?;
                let (chain, schema) = builder.finish();
                StageExec::plan(chain, widened.or(input), schema)
            }
            Op::Apply { call, operands, output, sql } => {
                let folders = origin::folders(call, operands, &node.input);
                let operands = operands.try_map(|expr| compiler.compile(expr, columns))?;
                lock(&self.lifted).insert(output.name().clone(), sql.clone());
                let Some(runner) = self.runners.get(output.name()).cloned() else {
                    let stage = Absent::new(job, call, sql.clone(), columns.fields().len());
                    return Ok(Some(StageExec::plan(stage, input, schema)));
                };
                let mut follows_a_model = false;
                inputs[0].apply(|below| {
                    follows_a_model |= below.name() == device::NAME;
                    Ok(TreeNodeRecursion::Continue)
                })?;
                StageExec::plan(
                    DeviceStage::new(
                        job,
                        runner,
                        operands,
                        folders,
                        follows_a_model,
                        sql.clone(),
                        schema.clone(),
                    ),
                    input,
                    schema,
                )
            }
            Op::Dedup { call, columns: read, .. } => {
                let passes_signature = read
                    .signature
                    .column_refs()
                    .iter()
                    .any(|it| self.wanted_signatures.contains(&it.name));
                let read = read.try_map(|expr| column_index(expr, columns))?;
                let stage = Dedup::new(
                    job,
                    call.clone(),
                    read,
                    passes_signature,
                    &inputs[0],
                    schema.clone(),
                )?;
                StageExec::plan(stage, input, schema)
            }
            Op::Decontaminate(check) => {
                // Without its top, which would report it as a job of its own.
                let benchmark =
                    session.create_physical_plan(&check.benchmark).await?.children()[0].clone();
                let (text, flags) =
                    (column_index(&check.text, columns)?, !check.outputs.is_empty());
                let stage =
                    Decontaminate::new(job, text, benchmark, check.ngram, flags, schema.clone());
                StageExec::plan(stage, input, schema)
            }
            Op::Arrange(rearrangement) => {
                let Rearrangement { call, reads, .. } = &**rearrangement;
                let reads = reads
                    .try_map(|it| compiler.compile(it, columns), |it| column_index(it, columns))?;
                let (step, meta_path) = match call.rule() {
                    Some(Rule::Ungroup { meta_path }) => (Step::of(call), meta_path.as_deref()),
                    Some(rule) => {
                        let stage = Arrange::new(
                            job,
                            call,
                            rule.clone(),
                            reads,
                            inputs[0].schema(),
                            schema.clone(),
                        )?;
                        return Ok(Some(StageExec::plan(stage, input, schema)));
                    }
                    // A splitter's step began with its call.
                    None => (Step { continues: true, ..Step::of(call) }, None),
                };
                let groups = |below: &LogicalPlan| {
                    Ok(
                        matches!(Node::of(below), Some(Node { op: Op::Arrange(it), .. }) if it.call.rule() == Some(&Rule::Group)),
                    )
                };
                let meta_path = meta_path.map(|path| expand_home(path).into());
                StageExec::plan(
                    Expand::new(
                        job,
                        step,
                        reads,
                        meta_path,
                        node.input.exists(groups)?,
                        schema.clone(),
                    ),
                    input,
                    schema,
                )
            }
            Op::Shared { id, name } => {
                let rows = lock(&self.shared).entry(*id).or_default().clone();
                StageExec::plan(Shared::new(job, name.clone(), rows), input, schema)
            }
            Op::Export(export) => {
                let needed = export.columns.iter().map(|expr| column_index(expr, columns));
                let (destination, contents) = (export.destination.clone(), export.contents.clone());
                let needed: Vec<usize> = needed.collect::<Result<_>>()?;
                let folders = origin::packed_folders(export, &node.input);
                let stage = Export::new(job, destination, contents, needed, folders);
                let schema =
                    if export.passes_rows() { schema } else { export.destination.schema() };
                StageExec::plan(stage, input, schema)
            }
            Op::Keep { .. } | Op::Require { .. } => {
                return internal_err!("a predicate is not in a chain");
            }
        }))
    }

    async fn plan_table_scan(
        &self,
        _: &dyn PhysicalPlanner,
        scan: &TableScan,
        session: &dyn Session,
        context: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let Some(table) = scan.source.downcast_ref::<FileTable>() else { return Ok(None) };
        let all = || (0..scan.projected_schema.fields().len()).collect();
        let columns = scan
            .projection
            .clone()
            .unwrap_or_else(all)
            .into_iter()
            .map(|index| table.column(index))
            .collect();
        // A row that is followed is to show the predicate that it fails.
        let filters = if self.job.is_watched() { &[][..] } else { &scan.filters };
        let (table, pruning) = Compiler { session, context }.prune(table, filters)?;

        let schema = scan.projected_schema.inner();
        let stage = Scan::new(&self.job, table, columns, schema.clone(), pruning);
        Ok(Some(StageExec::plan(stage, None, schema.clone())))
    }
}
