//! The operators that an engine knows, under all their names.

mod analysis;
mod assets;
mod call;
mod foreign;
pub mod secrets;
mod tuning;
mod turns;

use std::sync::Arc;

use datafusion::common::{Result, plan_err};
use dj_sql_core::{BatchOperator, Definition, Effect, Filter, Kind, Mapper};

pub use analysis::{Analysis, keeps};
pub use assets::{assets, load_assets};
pub use call::{Call, FIELD, Function, Role};
pub use foreign::{BRIDGE, Foreign, WRAPPERS};
pub use tuning::Tuning;

/// An operator of your own, ready for [`EngineBuilder::operator`](crate::EngineBuilder::operator).
#[derive(Debug, Clone)]
pub struct Operator(Definition);

impl Operator {
    /// A mapper, for SQL and recipes.
    pub fn mapper<T: Mapper>() -> Self {
        Self(Definition::mapper::<T>())
    }

    /// A filter and its statistic, for SQL and recipes.
    pub fn filter<T: Filter>() -> Self {
        Self(Definition::filter::<T>())
    }

    /// A SQL function that runs on the device executor.
    pub fn batch<T: BatchOperator>() -> Self {
        Self(Definition::batch::<T>())
    }
}

/// A model that a server can run too.
fn with_endpoint(mut model: Definition) -> Definition {
    match model.name {
        "embed" => model.variant = Some(dj_sql_llm::embed_variant),
        "text_embd_similarity_filter" => model.variant = Some(dj_sql_llm::similarity_variant),
        _ => {}
    }
    model
}

#[derive(Debug, Default)]
pub struct Registry {
    definitions: Vec<Arc<Definition>>,
    functions: Vec<Function>,
}

impl Registry {
    /// The built-in operators and `own`.
    pub fn new(own: Vec<Operator>) -> Result<Self> {
        let built_in = [
            dj_sql_text::operators(),
            dj_sql_select::operators(),
            dj_sql_media::operators(),
            dj_sql_models::operators().into_iter().map(with_endpoint).collect(),
            dj_sql_llm::operators(),
            dj_sql_prompts::operators(),
            dj_sql_python::operators(),
            dj_sql_records::operators(),
        ];
        let mut registry = Self::default();
        for definition in
            built_in.into_iter().flatten().chain(own.into_iter().map(|operator| operator.0))
        {
            registry.add(Arc::new(definition))?;
        }
        registry.definitions.sort_by_key(|definition| definition.name);
        Ok(registry)
    }

    fn add(&mut self, definition: Arc<Definition>) -> Result<()> {
        let (role, second_name) = match definition.kind {
            _ if definition.effect == Some(Effect::Rows) => (Role::Table, None),
            Kind::Filter => (Role::Verdict, definition.output_key),
            Kind::Deduplicator => (Role::Table, definition.signature),
            _ if definition.is_arranger => (Role::Table, None),
            _ => (Role::Value, None),
        };
        let values = [second_name, definition.other_key.map(|(_, key)| key)];
        let members =
            if let Some(Effect::Filter { stats, .. }) = definition.effect { stats } else { &[] };
        let names =
            [Some(definition.name), definition.alias].into_iter().flatten().map(|it| (it, role));
        let names = names.chain(values.into_iter().flatten().map(|name| (name, Role::Value)));
        for (name, role) in names.chain(members.iter().map(|name| (*name, Role::Member))) {
            if self.function(name).is_some() {
                return plan_err!("there is already an operator or statistic called `{name}`");
            }
            self.functions.push(Function { name, role, definition: definition.clone() });
        }
        self.definitions.push(definition);
        Ok(())
    }

    /// All operators, by name.
    pub fn definitions(&self) -> &[Arc<Definition>] {
        &self.definitions
    }

    /// All SQL functions, scalar or not.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name.eq_ignore_ascii_case(name))
    }
}
