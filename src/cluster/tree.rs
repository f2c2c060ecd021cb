//! The nodes of a physical plan, under numbers that client and executors agree on.

use std::any::Any;
use std::sync::Arc;

use datafusion::common::{Result, internal_datafusion_err};

use crate::exec::export::Export;
use crate::exec::stage::{Plan, Stage, stage_of};

pub struct Node {
    pub plan: Plan,
    pub children: Vec<usize>,
}

/// Children come before their parents.
pub struct Tree(pub Vec<Node>);

impl Tree {
    pub fn of(plan: &Plan) -> Self {
        let mut tree = Self(Vec::new());
        tree.add(plan);
        tree
    }

    #[recursive::recursive]
    fn add(&mut self, plan: &Plan) -> usize {
        let children = plan.children().into_iter().map(|child| self.add(child)).collect();
        self.0.push(Node { plan: plan.clone(), children });
        self.top()
    }

    pub fn top(&self) -> usize {
        self.0.len() - 1
    }

    pub fn node(&self, node: usize) -> Result<&Node> {
        self.0.get(node).ok_or_else(|| internal_datafusion_err!("the plan has no node {node}"))
    }

    pub fn stage(&self, node: usize) -> Option<&Arc<dyn Stage>> {
        stage_of(&self.0.get(node)?.plan)
    }

    /// The stage at `node`, if it is a `T`.
    pub fn find<T: Stage>(&self, node: usize) -> Option<Arc<T>> {
        (self.stage(node)?.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    pub fn get<T: Stage>(&self, node: usize) -> Result<Arc<T>> {
        self.find(node).ok_or_else(|| internal_datafusion_err!("node {node} is another stage"))
    }

    /// A line for each node, which is the same on every machine that has planned alike.
    pub fn outline(&self) -> Vec<String> {
        let line = |(number, Node { plan, children }): (usize, &Node)| {
            let stage = self.stage(number);
            let files = stage.and_then(|it| it.reading()).map(|it| it.table.location.clone());
            let place =
                files.or_else(|| Some(self.find::<Export>(number)?.destination().to_string()));
            format!(
                "{} {} over {children:?}, with {} steps and {} columns",
                plan.name(),
                place.unwrap_or_default(),
                stage.map_or(0, |it| it.ledger().steps.len()),
                plan.schema().fields().len(),
            )
        };
        self.0.iter().enumerate().map(line).collect()
    }
}
