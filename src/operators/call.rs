use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::{DataFusionError, Result, plan_datafusion_err};
use dj_sql_core::{
    Accelerator, Bounds, Definition, Effect, Fields, Input, Kernel, Kind, Operand, Reach, Rule,
    Selection, Signer, Values, Written, closest,
};
use dj_sql_wire::find_worker;
use serde_json::Value;

use super::analysis::Analysis;
use super::{Tuning, secrets, turns};
use crate::io::json::holds_json;
use crate::quoting;

/// The argument in which a recipe tells an operator which of several fields it is given.
pub const FIELD: &str = "field";

/// What a SQL function gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// What the kernel computes: a text, a statistic, a key or a vector.
    Value,
    /// Whether a filter keeps the row.
    Verdict,
    /// The one of an analyzer's statistics that has the function's name.
    Member,
    /// A table. A deduplicator, as a function of a text within a plan, gives the signature.
    Table,
}

/// One of an operator's names in SQL.
#[derive(Debug, Clone)]
pub struct Function {
    pub name: &'static str,
    pub role: Role,
    pub definition: Arc<Definition>,
}

impl Function {
    /// Checks the arguments, and builds the operator with them.
    pub fn call(&self, mut values: Values) -> Result<Call> {
        secrets::hide(&mut values);
        self.for_arguments(&values).build(values)
    }

    /// The operator that its name stands for, given these arguments.
    pub fn for_arguments(&self, values: &Values) -> Self {
        let Some(variant) = self.definition.variant.and_then(|variant| variant(values)) else {
            return self.clone();
        };
        let is_member = self.role == Role::Value && variant.kind == Kind::Filter;
        let role = if is_member { Role::Member } else { self.role };
        Self { role, definition: Arc::new(variant), ..*self }
    }

    fn build(&self, values: Values) -> Result<Call> {
        let definition = &self.definition;
        let is_own = |name: &str| definition.arguments.iter().any(|own| own.name == name);
        let (tuning, mut own) =
            Tuning::split(&values, is_own).map_err(|error| self.error(error))?;
        if let Some((flag, _)) = definition.other_key.filter(|(_, key)| *key == self.name) {
            own.insert(flag.to_owned(), true.into());
        }
        let known = self.parameters();
        for name in own.keys().filter(|name| closest(name, known.iter().map(|it| &**it)).is_none())
        {
            if let Some(near) = closest(name, Tuning::OF_DEVICES.map(|(name, ..)| name)) {
                return Err(
                    self.error(format!("unknown argument `{name}`. Did you mean `{near}`?"))
                );
            }
        }
        for operand in definition.operands().filter(|_| !definition.is_arranger) {
            let is_given = |name: &&str| own.get(*name).is_some_and(|value| !value.is_null());
            if let Some(name) = operand.key.into_iter().chain(operand.template).find(is_given) {
                return Err(self.error(format!(
                    "argument `{name}` is for recipes. In SQL, pass the value itself as `{}`.",
                    operand.name
                )));
            }
        }
        let mut revealed = own.clone();
        secrets::reveal(&mut revealed);
        let mut instance = definition.instantiate(&revealed).map_err(|error| self.error(error))?;
        let signer =
            if let Kernel::Sign(signer) = &instance.kernel { Some(signer.clone()) } else { None };
        let selection = self.selection(&own)?;
        let wants_gpu = tuning.accelerator == Some(Accelerator::Cuda);
        if let Some(kernel) = signer.clone().filter(|_| wants_gpu).and_then(Signer::on_device) {
            instance.kernel = Kernel::Device(kernel);
        }
        let on_device = matches!(instance.kernel, Kernel::Device(_));
        // A server chooses its own device.
        if wants_gpu && !on_device && definition.reach != Reach::Server {
            return Err(self.error("argument `accelerator`: this operator runs on the CPU only"));
        }
        let has_network = matches!(&instance.kernel, Kernel::Device(it) if it.needs_worker());
        if tuning.dtype.is_some() && !has_network {
            return Err(self.error("argument `dtype`: this operator runs no model"));
        }
        let measured = definition.arguments.iter().filter(|argument| !argument.is_bound);
        let measured =
            measured.map(|argument| own.get(&argument.name).unwrap_or(&argument.default));
        let computation =
            format!("{}{:?}{:?}", definition.name, measured.collect::<Vec<_>>(), tuning.dtype);
        let (kernel, bounds) = (instance.kernel, instance.bounds);
        Ok(Call {
            function: self.clone(),
            values,
            computation,
            tuning,
            kernel,
            bounds,
            signer,
            selection,
            serves: None,
        })
    }

    fn selection(&self, values: &Values) -> Result<Selection> {
        let selection = self.definition.selection(values).map_err(|error| self.error(error))?;
        if self.role != Role::Table && selection != Selection::default() {
            let mut names = self.definition.common_arguments().into_iter().map(|it| it.name);
            let name = names.find(|name| values.contains_key(name)).unwrap_or_default();
            return Err(self.error(format!("argument `{name}` is for the table function")));
        }
        if selection.keep_max.is_some() && selection.keep_min.is_some() {
            return Err(self.error("it takes `keep_max` or `keep_min`, not both"));
        }
        Ok(selection)
    }

    /// The names of the parameters that take a row's values, as a call lists them.
    pub fn input_names(&self) -> String {
        self.definition.operands().map(|operand| operand.name).collect::<Vec<_>>().join(", ")
    }

    /// Whether it gives a new text in the place of its input.
    pub fn rewrites_text(&self) -> bool {
        let Definition { kind, effect, accelerator, .. } = *self.definition;
        (kind, effect, accelerator) == (Kind::Mapper, None, Accelerator::Cpu)
    }

    /// Whether it is also a function of a table, which gives several rows for one.
    pub fn splits(&self) -> bool {
        matches!(self.definition.effect, Some(Effect::Split | Effect::Clips))
    }

    /// Whether it is a function of a table, whose rows it edits.
    pub fn edits(&self) -> bool {
        matches!(self.definition.effect, Some(Effect::Edit | Effect::Edits | Effect::Rows))
    }

    /// Whether it takes far longer for a row than any rule does.
    pub fn is_costly(&self) -> bool {
        self.definition.accelerator == Accelerator::Cuda
            || matches!(self.definition.reach, Reach::Server | Reach::Python)
    }

    /// Whether it gives one value, and not a list, for an input of this type: a single file.
    pub fn unwraps(&self, input: &DataType) -> bool {
        let Definition { kind, effect, input: operand, .. } = *self.definition;
        let gives_one_each = matches!(
            (kind, effect),
            (Kind::Function, None) | (_, Some(Effect::Files | Effect::Frames))
        );
        gives_one_each && operand.kind.is_media() && !dj_sql_media::is_list(input)
    }

    /// The parameters after the inputs, as they are taken by position. A filter's bounds come
    /// first, because a stock session cannot skip a parameter.
    pub fn parameters(&self) -> Vec<String> {
        let mut own = self.definition.arguments.clone();
        own.sort_by_key(|argument| !argument.is_bound);
        own.into_iter()
            .chain(self.definition.common_arguments())
            .map(|argument| argument.name)
            .collect()
    }

    /// Names the constants that follow the input. A struct among them holds named ones.
    pub fn name_values(&self, constants: Vec<Value>) -> Result<Values> {
        let (mut values, mut names) = (Values::new(), self.parameters().into_iter());
        for constant in constants {
            match constant {
                Value::Object(named) => values.extend(named),
                value => {
                    _ = values.insert(
                        names.next().ok_or_else(|| self.error("too many arguments"))?,
                        value,
                    )
                }
            }
        }
        Ok(values)
    }

    /// Fails unless the operator can read the values of this field as `operand`.
    pub fn check_input(&self, operand: &Operand, field: &Field) -> Result<()> {
        let name = match self.definition.second {
            Some(_) => format!("its input `{}`", operand.name),
            None => "its input".to_owned(),
        };
        if holds_json(field) && operand.kind != Input::Value {
            return Err(self.error(format!(
                "{name} is JSON of several kinds. json_text(...) gives those values that are texts."
            )));
        }
        let (expected, found) = (operand.kind.description(), field.data_type());
        match operand.kind.accepts(found) {
            true => Ok(()),
            false => {
                let advice = turns::advice(self, field).filter(|_| operand.kind == Input::Text);
                Err(self.error(match advice {
                    Some(advice) => {
                        format!("{name} must be text, but `{}` is a list. {advice}", field.name())
                    }
                    None => format!("{name} must be {expected}, but is of type {found}"),
                }))
            }
        }
    }

    /// A planning error that names the function.
    pub fn error(&self, message: impl fmt::Display) -> DataFusionError {
        plan_datafusion_err!("{}: {message}", self.name)
    }
}

/// An operator with its arguments set.
pub struct Call {
    pub function: Function,
    /// The arguments as they were given.
    pub values: Values,
    /// Equal for calls that compute the same value from the same input.
    pub computation: String,
    pub tuning: Tuning,
    pub kernel: Kernel,
    pub bounds: Option<Bounds>,
    /// For a deduplicator, wherever its kernel runs.
    pub signer: Option<Arc<dyn Signer>>,
    pub selection: Selection,
    /// The deduplicator whose first part it is.
    pub serves: Option<&'static str>,
}

impl Call {
    /// The name in summaries: the operator's, whichever of its functions was called.
    pub fn operator(&self) -> &'static str {
        self.serves.unwrap_or(self.function.definition.name)
    }

    /// The value of one of the operator's own arguments, given or not.
    pub fn argument(&self, name: &str) -> Option<&Value> {
        let own = self.function.definition.arguments.iter().find(|it| it.name == name)?;
        Some(self.values.get(name).unwrap_or(&own.default))
    }

    /// Whether it needs to know its row's folder and its job. A deduplicator's kernel opens no file:
    /// it gets only their hashes.
    pub fn is_situated(&self) -> bool {
        let Definition { input, reach, .. } = *self.function.definition;
        (input.kind.is_media() && self.signer.is_none()) || reach != Reach::Nothing
    }

    pub fn asks_a_server(&self) -> bool {
        self.function.definition.reach == Reach::Server
    }

    /// The type of what the kernel computes.
    pub fn value_type(&self) -> Result<DataType> {
        Ok(match &self.kernel {
            Kernel::Map(_) | Kernel::Analyze(_) => DataType::Utf8View,
            Kernel::Measure(kernel) => kernel.output_type(),
            Kernel::Arrange(_) => DataType::Null,
            Kernel::Sign(signer) => signer.method().signature_type(),
            Kernel::Device(kernel) => {
                // First, so that nothing is downloaded for a model that cannot run.
                if kernel.needs_worker() {
                    find_worker().map_err(|error| self.function.error(error))?;
                }
                kernel.output_type().map_err(|error| self.function.error(error))?
            }
        })
    }

    pub fn analysis(&self) -> Option<Analysis<'_>> {
        let Kernel::Analyze(kernel) = &self.kernel else { return None };
        Some(Analysis { function: &self.function, kernel: &**kernel })
    }

    pub fn rule(&self) -> Option<&Rule> {
        if let Kernel::Arrange(arrangement) = &self.kernel { Some(&arrangement.rule) } else { None }
    }

    /// The fields that it reads as values of any type, other than through its inputs.
    pub fn fields(&self) -> Vec<String> {
        match &self.kernel {
            Kernel::Arrange(arrangement) => arrangement.fields.clone(),
            Kernel::Analyze(kernel) if let Fields::Together(names) = kernel.fields() => names,
            _ => Vec::new(),
        }
    }

    /// The fields that it writes, if it edits rows and is not Python.
    pub fn writes(&self) -> Vec<Written> {
        self.analysis().map(|it| it.kernel.writes()).unwrap_or_default()
    }

    /// The key of a filter's statistic, if it has just one.
    pub fn statistic(&self) -> Option<&'static str> {
        let definition = &self.function.definition;
        let is_set = |(flag, _): &(&str, _)| self.values.get(*flag) == Some(&Value::Bool(true));
        definition.other_key.filter(is_set).map(|(_, key)| key).or(definition.output_key)
    }

    /// The keys of all the statistics that it measures.
    pub fn statistics(&self) -> Vec<&'static str> {
        match self.function.definition.effect {
            Some(Effect::Filter { stats, .. }) => stats.to_vec(),
            _ if self.signer.is_some() => Vec::new(),
            _ => Vec::from_iter(self.statistic()),
        }
    }

    /// Whether its result takes the place of its input.
    pub fn rewrites(&self) -> bool {
        matches!(self.kernel, Kernel::Map(_)) || self.analysis().is_some_and(|it| it.rewrites())
    }

    pub fn runs_on_device(&self) -> bool {
        matches!(self.kernel, Kernel::Device(_))
    }

    /// A name for a function that has these arguments built in. DataFusion takes two functions
    /// with one name for the same, and would give one's result for the other's.
    pub fn distinct_name(&self) -> String {
        self.sql("_")
    }

    /// The call as SQL, with this input.
    pub fn sql(&self, input: impl fmt::Display) -> String {
        quoting::call(self.function.name, input, &self.values)
    }

    /// The kernel's work as SQL: a filter appears as its statistic.
    pub fn value_sql(&self, input: impl fmt::Display) -> String {
        let (Role::Verdict, Some(statistic)) = (self.function.role, self.statistic()) else {
            return self.sql(input);
        };
        quoting::call(statistic, input, &self.measuring_values())
    }

    /// The arguments that were given, without those that only decide what a filter keeps.
    pub fn measuring_values(&self) -> Values {
        let definition = &self.function.definition;
        let mut values = self.values.clone();
        for argument in definition.arguments.iter().chain(&definition.common_arguments()) {
            if argument.is_bound {
                values.shift_remove(&argument.name);
            }
        }
        values
    }
}

impl PartialEq for Call {
    fn eq(&self, other: &Self) -> bool {
        self.function.name == other.function.name && self.values == other.values
    }
}

impl Eq for Call {}

impl Hash for Call {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.function.name.hash(state);
        self.values.hash(state);
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.distinct_name())
    }
}
