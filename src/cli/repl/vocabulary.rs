//! The functions, tables, columns and settings that Tab offers.

use std::collections::BTreeMap;
use std::time::Duration;

use arrow::datatypes::{DataType, Fields};
use datafusion::common::TableReference;
use datafusion::logical_expr::TableSource;
use dj_sql_core::{Accelerator, Kind};
use dj_sql_terminal::complete::{Catalogue, Field, Function, Source};

use crate::Engine;
use crate::cli::reference;
use crate::cli::runtime::Runtime;
use crate::io::files::Files;
use crate::io::storage::{expand_home, is_pipe};
use crate::io::{FileTable, Sampling};
use crate::operators::{self, Role, Tuning};
use crate::report::Listener;

/// How much of a file is read for its columns, and how long a key may wait for them.
const SAMPLE_BYTES: u64 = 1 << 18;
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Vocabulary<'a> {
    runtime: &'a Runtime,
    engine: Engine,
    functions: BTreeMap<String, Function>,
}

fn of_operator(function: &operators::Function) -> Function {
    let (definition, is_table) = (&function.definition, function.role == Role::Table);
    let operands = definition.operands().filter(|_| !definition.is_arranger);
    let for_recipes: Vec<_> = operands.flat_map(|it| [it.key, it.template]).flatten().collect();
    let common = definition.common_arguments();
    let common = common.iter().filter(|_| is_table || function.role == Role::Verdict);
    let own =
        definition.arguments.iter().chain(common).filter(|it| !for_recipes.contains(&&*it.name));
    let own = own.map(|it| (it.name.clone(), format!("{}. {}", reference::signature(it), it.help)));
    let splits = function.splits() || function.edits();
    let mut more = Vec::new();
    if is_table && definition.kind == Kind::Deduplicator {
        more.push(("text_key", "The column to compare. By default it is `text`."));
    }
    if let Some(key) =
        definition.input.key.filter(|_| (is_table || splits) && definition.input.kind.is_media())
    {
        more.push((key, "The column of media to read."));
    }
    if definition.accelerator == Accelerator::Cuda {
        more.extend(Tuning::OF_DEVICES.map(|(name, _, help)| (name, help)));
    }
    Function {
        gives_table: is_table || splits,
        gives_value: !is_table,
        inputs: if is_table {
            1
        } else {
            definition.operands().filter(|it| !it.is_optional).count()
        },
        arguments: own
            .chain(more.into_iter().map(|(name, help)| (name.into(), help.into())))
            .collect(),
    }
}

fn fields(fields: &Fields) -> Vec<Field> {
    let field = |field: &arrow::datatypes::FieldRef| Field {
        name: field.name().clone(),
        members: match field.data_type() {
            DataType::Struct(members) => self::fields(members),
            _ => Vec::new(),
        },
    };
    fields.iter().map(field).collect()
}

impl<'a> Vocabulary<'a> {
    pub fn new(runtime: &'a Runtime, engine: &Engine) -> Self {
        let (state, mut functions) = (engine.session().state(), BTreeMap::<_, Function>::new());
        let values = (state.scalar_functions().keys())
            .chain(state.aggregate_functions().keys())
            .chain(state.window_functions().keys())
            .chain(state.higher_order_functions().keys());
        for name in values.filter(|name| !name.starts_with('_')) {
            functions.entry(name.clone()).or_default().gives_value = true;
        }
        for name in state.table_functions().keys() {
            functions.entry(name.clone()).or_default().gives_table = true;
        }
        for reference::TableFunction { name, inputs, arguments, .. } in reference::table_functions()
        {
            let arguments =
                arguments.into_iter().map(|name| (name.to_owned(), String::new())).collect();
            functions.insert(
                name.to_owned(),
                Function { gives_table: true, gives_value: false, inputs, arguments },
            );
        }
        functions.extend(
            engine.registry.functions().iter().map(|it| (it.name.to_owned(), of_operator(it))),
        );
        Self { runtime, engine: engine.clone(), functions }
    }

    async fn find_columns(&self, source: &Source) -> Option<Vec<Field>> {
        let schema = match source {
            Source::Table(name) => self
                .engine
                .session()
                .table_provider(TableReference::bare(&**name))
                .await
                .ok()?
                .schema(),
            // A key must not send a request to a half-typed address, nor use up a pipe.
            Source::Path(path)
                if dj_sql_store::is_remote(path) || is_pipe(expand_home(path).as_ref()) =>
            {
                return None;
            }
            Source::Path(path) => {
                let files = Files::at(expand_home(path));
                let sampling = Sampling { bytes: Some(SAMPLE_BYTES), ..Sampling::default() };
                FileTable::open(&files, &sampling, &self.engine.resources, &Listener::default())
                    .await
                    .ok()?
                    .schema()
            }
        };
        Some(fields(schema.fields()))
    }
}

impl Catalogue for Vocabulary<'_> {
    fn functions(&self) -> &BTreeMap<String, Function> {
        &self.functions
    }

    fn tables(&self) -> Vec<String> {
        let (session, config) = (self.engine.session(), self.engine.session().copied_config());
        let defaults = &config.options().catalog;
        let schema = session
            .catalog(&defaults.default_catalog)
            .and_then(|it| it.schema(&defaults.default_schema));
        schema.map(|schema| schema.table_names()).unwrap_or_default()
    }

    fn columns(&self, source: &Source) -> Vec<Field> {
        self.runtime.within(PATIENCE, self.find_columns(source)).flatten().unwrap_or_default()
    }

    fn settings(&self) -> Vec<String> {
        let entries = self.engine.session().copied_config().options().entries();
        entries.into_iter().map(|entry| entry.key).collect()
    }
}
