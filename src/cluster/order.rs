//! A statement, with all that another machine needs to plan it in the same way.
//!
//! This is the encoding of every node, source and sink: a second one, node by node, would have to be
//! kept in step with the planner.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::common::config::CatalogOptions;
use datafusion::common::{Result, plan_err};
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::source_as_provider;
use datafusion::execution::SessionState;
use datafusion::functions_table::generate_series::GenerateSeriesTable;
use datafusion::logical_expr::LogicalPlan;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::depot::Depot;
use crate::frontend::{Options, parse_one};
use crate::io::FileTable;
use crate::io::outline::Outline;
use crate::lock;
use crate::plan::{all_nodes, file_tables};
use crate::quoting;
use crate::session::{self, Outgoing, Session};

/// A statement, and its tables of files as the client has found them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sentence {
    sql: String,
    tables: Vec<Outline>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    /// Those that are not at their defaults.
    pub settings: Vec<(String, String)>,
    /// Those that the client has created.
    pub schemas: Vec<String>,
    /// See [`Storage::recipes`].
    pub recipes: HashMap<String, u64>,
    /// The tables in the client's memory, each with the number of its partitions.
    pub held: Vec<(String, usize)>,
    pub views: Vec<Sentence>,
    pub statement: Sentence,
    /// What `now()` is.
    pub now: Option<SystemTime>,
    /// See [`Options::as_lines`].
    pub as_lines: bool,
    pub traced_rows: u64,
}

/// The tables in memory that a plan reads, by their names.
pub struct Held(IndexMap<String, Arc<dyn TableProvider>>);

impl Held {
    /// Fails if `plan` reads a table that cannot travel.
    pub fn of(plan: &LogicalPlan) -> Result<Self> {
        let mut tables = IndexMap::new();
        for (node, _) in all_nodes(plan)? {
            let LogicalPlan::TableScan(scan) = node else { continue };
            match source_as_provider(&scan.source) {
                _ if scan.source.is::<FileTable>() => {}
                Ok(table) if table.is::<GenerateSeriesTable>() || table.is::<CteWorkTable>() => {}
                Ok(table) if table.is::<MemTable>() => {
                    let other = tables.insert(scan.table_name.to_quoted_string(), table.clone());
                    if other.is_some_and(|other| !Arc::ptr_eq(&other, &table)) {
                        return plan_err!(
                            "a view reads an earlier table with the name {}, and a cluster cannot \
                             have both. Create the view again.",
                            scan.table_name
                        );
                    }
                }
                _ => {
                    return plan_err!(
                        "a cluster cannot read the table {}, which only this program has. Name its \
                         files in the query, or copy it with CREATE TABLE AS.",
                        scan.table_name
                    );
                }
            }
        }
        Ok(Self(tables))
    }

    fn each(&self) -> impl Iterator<Item = (&String, &MemTable)> {
        self.0.iter().filter_map(|(name, table)| Some((name, table.downcast_ref()?)))
    }

    /// The name and the content of a file of the depot for each partition.
    pub async fn files(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let mut files = Vec::new();
        for (index, (_, table)) in self.each().enumerate() {
            for (partition, batches) in table.batches.iter().enumerate() {
                let mut writer = StreamWriter::try_new(Vec::new(), &table.schema())?;
                batches.read().await.iter().try_for_each(|batch| writer.write(batch))?;
                files.push((held_file(index, partition), writer.into_inner()?));
            }
        }
        Ok(files)
    }
}

fn held_file(table: usize, partition: usize) -> String {
    format!("table-{table}-{partition}.arrows")
}

impl Sentence {
    fn new<'a>(sql: &str, tables: impl Iterator<Item = &'a FileTable>) -> Result<Self> {
        let tables: IndexMap<_, _> = tables.map(|table| (&table.location, table)).collect();
        let tables = tables.into_values().map(Outline::of).collect::<Result<_>>()?;
        Ok(Self { sql: sql.to_owned(), tables })
    }

    async fn plan(&self, session: &Session, as_lines: bool) -> Result<(SessionState, LogicalPlan)> {
        let mut options = Options { as_lines, ..Options::default() };
        for table in &self.tables {
            options.opened.push(table.open(&session.resources).await?);
        }
        Ok(session.statement(parse_one(&self.sql)?, options).await?.into_parts())
    }
}

impl Order {
    pub fn new(outgoing: &Outgoing<'_>) -> Result<Self> {
        let Outgoing { sql, views, plan, state, resources, as_lines, traced_rows } = *outgoing;
        let CatalogOptions { default_catalog, default_schema, .. } =
            &state.config_options().catalog;
        let catalog = state.catalog_list().catalog(default_catalog);
        let mut schemas = catalog.map(|it| it.schema_names()).unwrap_or_default();
        schemas.retain(|name| name != default_schema);
        let usual = session::config().options().entries();
        let settings =
            state.config_options().entries().into_iter().filter(|it| !usual.contains(it));
        // A view keeps the columns that its files had when it was made.
        let is_own = |table: &&FileTable| {
            views.iter().flat_map(|it| &it.tables).all(|it| !Arc::ptr_eq(&it.files, &table.files))
        };
        Ok(Self {
            settings: settings.filter_map(|it| Some((it.key, it.value?))).collect(),
            schemas,
            recipes: lock(&resources.storage.recipes).clone(),
            held: Held::of(plan)?
                .each()
                .map(|(name, it)| (name.clone(), it.batches.len()))
                .collect(),
            views: views
                .iter()
                .map(|it| Sentence::new(&it.whole, it.tables.iter()))
                .collect::<Result<_>>()?,
            statement: Sentence::new(sql, file_tables(plan, true)?.iter().filter(is_own))?,
            now: state.execution_props().query_execution_start_time.map(SystemTime::from),
            as_lines,
            traced_rows,
        })
    }

    /// Its optimised plan in `session`, which has had no statement.
    pub async fn plan(
        &self,
        session: &Session,
        depot: &Depot,
    ) -> Result<(SessionState, LogicalPlan)> {
        let sets =
            self.settings.iter().map(|(key, it)| format!("SET {key} = {}", quoting::string(it)));
        let schemas =
            self.schemas.iter().map(|it| format!("CREATE SCHEMA {}", quoting::identifier(it)));
        for sql in Vec::from_iter(sets.chain(schemas)) {
            session.statement(parse_one(&sql)?, Options::default()).await?;
        }
        let (held, mut failure) = (self.held_tables(depot)?, None);
        let register = || {
            held.iter().try_for_each(|(name, table)| {
                session.context.deregister_table(*name)?;
                session.context.register_table(*name, table.clone()).map(drop)
            })
        };
        register()?;
        for view in &self.views {
            // One that the statement only seems to name may have lost what it reads.
            failure = failure.or(view.plan(session, false).await.err());
        }
        // A view that has since been dropped may have had the name of one.
        register()?;
        let planned = self.statement.plan(session, self.as_lines).await;
        let (mut state, plan) = planned.map_err(|error| failure.unwrap_or(error))?;
        let read = lock(&session.resources.storage.recipes).clone();
        if let Some((path, _)) = read.iter().find(|(path, it)| self.recipes.get(*path) != Some(it))
        {
            return plan_err!("the recipe {path} is not the one that the client has read");
        }
        state.execution_props_mut().query_execution_start_time = self.now.map(Into::into);
        state.optimize(&plan).map(|plan| (state, plan))
    }

    fn held_tables(&self, depot: &Depot) -> Result<Vec<(&str, Arc<dyn TableProvider>)>> {
        let mut tables: Vec<(&str, Arc<dyn TableProvider>)> = Vec::new();
        for (index, (name, partitions)) in self.held.iter().enumerate() {
            let (mut schema, mut all) = (None, Vec::new());
            for partition in 0..*partitions {
                let bytes =
                    depot.get(&held_file(index, partition)).map_err(|it| depot.error(it))?;
                let reader = StreamReader::try_new(&bytes[..], None)?;
                schema = Some(reader.schema());
                all.push(reader.collect::<Result<_, _>>()?);
            }
            if let Some(schema) = schema {
                tables.push((name, Arc::new(MemTable::try_new(schema, all)?)));
            }
        }
        Ok(tables)
    }
}
