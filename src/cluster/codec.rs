//! A round of tasks as a plan of Ballista's, with one partition for each.
//!
//! The tasks are the rows of a table in memory, because Ballista knows how to give each executor only
//! its own of those. It numbers their partitions anew, so a task carries its index.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, LargeBinaryArray, RecordBatch};
use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, exec_datafusion_err, exec_err, internal_datafusion_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_proto::bytes::physical_plan_to_bytes_with_extension_codec;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use futures::TryStreamExt;
use serde::Serialize;
use tokio::sync::{mpsc, oneshot};

use super::protocol::VERSION;
use super::task::{Task, Ticket};
use crate::exec::stage::Plan;

/// What its node starts with. No message of Ballista's can. The version and a line feed follow.
const MAGIC: &[u8] = b"dj-sql ";

/// A task that has reached an executor.
pub struct Delivery {
    pub ticket: Ticket,
    pub index: usize,
    pub task: Task,
    /// Ballista tries again after an error of input or output.
    pub done: oneshot::Sender<std::io::Result<()>>,
}

fn json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|why| exec_datafusion_err!("cannot send a task: {why}"))
}

/// The plan of these tasks, each with its index.
pub fn encode<'a>(
    ticket: &Ticket,
    tasks: impl Iterator<Item = (usize, &'a Task)>,
) -> Result<Vec<u8>> {
    let partition = |task| {
        let column: ArrayRef = Arc::new(LargeBinaryArray::from_iter_values([json(&task)?]));
        Ok(vec![RecordBatch::try_from_iter([("task", column)])?])
    };
    let partitions = tasks.map(partition).collect::<Result<Vec<_>>>()?;
    let first = partitions.first().ok_or_else(|| internal_datafusion_err!("there is no task"))?;
    let tasks = MemorySourceConfig::try_new_exec(&partitions, first[0].schema(), None)?;
    let plan = Arc::new(TaskExec { ticket: json(ticket)?.into(), tasks, inbox: None });
    Ok(physical_plan_to_bytes_with_extension_codec(plan, &Codec::default())?.into())
}

#[derive(Clone)]
struct TaskExec {
    ticket: Arc<[u8]>,
    tasks: Plan,
    inbox: Option<mpsc::Sender<Delivery>>,
}

impl TaskExec {
    async fn deliver(&self, tasks: RecordBatch) -> Result<()> {
        let unread = |why| exec_datafusion_err!("cannot read a task: {why}");
        let stopped = || std::io::Error::other("the executor is stopping");
        let inbox = self.inbox.as_ref().ok_or_else(stopped)?;
        let column = tasks.columns().first().and_then(|column| column.as_binary_opt::<i64>());
        for task in column.into_iter().flatten().flatten() {
            let ticket = serde_json::from_slice(&self.ticket).map_err(unread)?;
            let ((index, task), (done, ended)) =
                (serde_json::from_slice(task).map_err(unread)?, oneshot::channel());
            inbox.send(Delivery { ticket, index, task, done }).await.map_err(|_| stopped())?;
            ended.await.map_err(|_| stopped())??;
        }
        Ok(())
    }
}

/// Without the ticket, which has secrets.
impl fmt::Debug for TaskExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for TaskExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl ExecutionPlan for TaskExec {
    fn name(&self) -> &str {
        "TaskExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.tasks.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.tasks]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let tasks = children.pop().unwrap_or_else(|| self.tasks.clone());
        Ok(Arc::new(Self { tasks, ..Self::clone(&self) }))
    }

    /// It gives no rows: Ballista would keep them on the executor, and lose them with it.
    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let exec = self.clone();
        let none = self.tasks.execute(partition, context)?.try_filter_map(move |tasks| {
            let exec = exec.clone();
            async move { exec.deliver(tasks).await.map(|()| None) }
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), none)))
    }
}

#[derive(Debug, Default)]
pub struct Codec {
    /// Where an executor takes its tasks.
    inbox: Option<mpsc::Sender<Delivery>>,
    ballista: BallistaPhysicalExtensionCodec,
}

impl Codec {
    pub fn delivering_to(inbox: mpsc::Sender<Delivery>) -> Self {
        Self { inbox: Some(inbox), ..Self::default() }
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let Some(own) = bytes.strip_prefix(MAGIC) else {
            return self.ballista.try_decode(bytes, inputs, context, converter);
        };
        match (own.strip_prefix(format!("{VERSION}\n").as_bytes()), inputs) {
            (Some(ticket), [tasks]) => {
                let (ticket, tasks, inbox) = (ticket.into(), tasks.clone(), self.inbox.clone());
                Ok(Arc::new(TaskExec { ticket, tasks, inbox }))
            }
            _ => exec_err!("the job is from another version of dj-sql than {VERSION}"),
        }
    }

    fn try_encode(
        &self,
        node: Plan,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(own) = node.downcast_ref::<TaskExec>() else {
            return self.ballista.try_encode(node, out, converter);
        };
        out.extend([MAGIC, VERSION.as_bytes(), b"\n", &own.ticket].concat());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use datafusion_proto::bytes::physical_plan_from_bytes_with_extension_codec;

    use super::*;
    use crate::cluster::protocol::Round;
    use crate::cluster::task::Subject;
    use crate::io::files::Files;
    use crate::io::outline::Inventory;

    fn encoded() -> Vec<u8> {
        let ticket = Ticket {
            round: Round { job: "job".into(), number: 3 },
            folder: "/work".into(),
            produced_dir: None,
            keys: Vec::new(),
            rights: Default::default(),
            limits: Vec::new(),
            subject: Subject::Files(Inventory::of(&Files::at("a.jsonl".into()), &[]).unwrap()),
            keys_to_match: Vec::new(),
        };
        let tasks = [0, 1].map(|index| Task::DealSaved { dedup: 5, index });
        encode(&ticket, [7, 9].into_iter().zip(&tasks)).unwrap()
    }

    #[tokio::test]
    async fn a_partition_of_the_decoded_plan_delivers_its_own_task() {
        let ((inbox, mut deliveries), context) =
            (mpsc::channel(1), Arc::new(TaskContext::default()));
        let codec = Codec::delivering_to(inbox);
        let plan = physical_plan_from_bytes_with_extension_codec(&encoded(), &context, &codec);
        let run = tokio::spawn(plan.unwrap().execute(1, context).unwrap().try_collect::<Vec<_>>());
        let Delivery { ticket, index, task, done } = deliveries.recv().await.unwrap();
        assert_eq!((ticket.round.number, index), (3, 9));
        assert!(matches!(task, Task::DealSaved { dedup: 5, index: 1 }));
        done.send(Ok(())).unwrap();
        assert!(run.await.unwrap().unwrap().is_empty());
    }

    #[test]
    fn a_plan_of_another_version_is_refused() {
        let mut bytes = encoded();
        let version = memchr::memmem::find(&bytes, MAGIC).unwrap() + MAGIC.len();
        bytes[version] = b'9';
        let (context, codec) = (TaskContext::default(), Codec::default());
        let error =
            physical_plan_from_bytes_with_extension_codec(&bytes, &context, &codec).unwrap_err();
        assert!(error.to_string().contains("another version"), "{error}");
    }
}
