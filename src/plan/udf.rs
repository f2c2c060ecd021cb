//! The one adapter from an operator's definition to a DataFusion function.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::compute::is_not_null;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use dj_sql_core::{Input, Kernel, Kind, Operand, Reach, Values};
use serde_json::Value;

use super::markers::{item_type, only_items, verdicts};
use crate::exec::device::{self, Runner};
use crate::exec::operands::{Operands, as_input, as_known};
use crate::exec::{chain, media};
use crate::io::json::{ValueEncoder, as_json};
use crate::lock;
use crate::operators::{Call, Function, Role};
use crate::resources::Resources;
use crate::settings::Settings;

/// An operator as a scalar function.
///
/// An engine lifts its calls into plan nodes. It is invoked only on a stock session, and where a
/// call cannot be lifted, as in a lambda; a failing row is then an error.
pub struct OperatorUdf {
    function: Function,
    /// The call, if the SQL front end has already taken its arguments. The function's own are then
    /// the inputs and, optionally, the known result.
    bound: Option<Arc<Call>>,
    name: String,
    signature: Signature,
    resources: Arc<Resources>,
    /// What has been built for the arguments seen so far.
    calls: Mutex<Vec<Arc<Call>>>,
    runners: Mutex<Vec<(Settings, Arc<Runner>)>>,
}

/// A call in an expression.
pub struct CallSite {
    pub call: Arc<Call>,
    pub input: Expr,
    pub second: Option<Expr>,
    pub known: Option<Expr>,
}

impl OperatorUdf {
    /// The function that takes its arguments by position, or from a struct.
    pub fn unbound(function: &Function, resources: &Arc<Resources>) -> Result<ScalarUDF> {
        let mut udf = Self::new(function.clone(), None, resources);
        let inputs = function.definition.operands().map(|operand| operand.name.to_owned());
        let names = inputs.chain(function.parameters());
        udf.signature = udf.signature.clone().with_parameter_names(names.collect())?;
        Ok(udf.into())
    }

    /// The function with one call's arguments built in.
    pub fn bound(call: Arc<Call>, resources: &Arc<Resources>) -> ScalarUDF {
        let name = call.distinct_name();
        Self { name, ..Self::new(call.function.clone(), Some(call), resources) }.into()
    }

    fn new(function: Function, bound: Option<Arc<Call>>, resources: &Arc<Resources>) -> Self {
        // So that a stock optimizer does not load a model or open a file to fold a constant.
        let is_model = function.is_costly() || function.definition.reach == Reach::Files;
        let signature =
            Signature::user_defined(if is_model || function.definition.input.kind.is_media() {
                Volatility::Volatile
            } else {
                Volatility::Immutable
            });
        let (calls, runners) = Default::default();
        Self {
            name: function.name.to_owned(),
            function,
            bound,
            signature,
            resources: resources.clone(),
            calls,
            runners,
        }
    }

    pub fn of(function: &ScalarFunction) -> Option<&Self> {
        function.func.inner().downcast_ref()
    }

    pub fn bound_call(&self) -> Option<&Arc<Call>> {
        self.bound.as_ref()
    }

    /// Whether one bad row is to fail the job.
    pub fn is_strict(&self) -> bool {
        self.bound.as_ref().is_some_and(|call| call.tuning.skip_op_error == Some(false))
    }

    pub fn is_model(&self) -> bool {
        self.function.is_costly()
    }

    /// The call that these argument expressions make.
    pub fn site(&self, args: &[Expr]) -> Result<CallSite> {
        let (input, second, rest) = self.split(args)?;
        let (call, known) = match &self.bound {
            Some(call) => (call.clone(), rest.first().cloned()),
            None => {
                let simplifier = ExprSimplifier::new(SimplifyContext::default());
                let folded = rest.iter().map(|arg| simplifier.simplify(arg.clone()).ok());
                let folded: Vec<Option<Expr>> = folded.collect();
                (self.call(folded.iter().map(|arg| arg.as_ref()?.as_literal()))?, None)
            }
        };
        Ok(CallSite { call, input: input.clone(), second: second.cloned(), known })
    }

    /// The call as SQL, given its arguments as SQL.
    pub fn describe(&self, args: &[String]) -> String {
        match &self.bound {
            Some(call) => {
                let (inputs, known) = args.split_at(call.function.definition.operands().count());
                call.sql([&[inputs.join(", ")], known].concat().join(", known => "))
            }
            None => format!("{}({})", self.name(), args.join(", ")),
        }
    }

    /// The input, the second input, and the rest.
    fn split<'a, T>(&self, mut args: &'a [T]) -> Result<(&'a T, Option<&'a T>, &'a [T])> {
        let input = args.split_off_first();
        let input = input.ok_or_else(|| self.function.error("its input is missing"))?;
        match self.function.definition.second.map(|operand| (operand, args.split_off_first())) {
            Some((Operand { name, is_optional: false, .. }, None)) => {
                Err(self.function.error(format!("its input `{name}` is missing")))
            }
            second => Ok((input, second.and_then(|(_, arg)| arg), args)),
        }
    }

    /// The call with these arguments after the input. `None` is one that is not a constant.
    fn call<'a>(
        &self,
        constants: impl Iterator<Item = Option<&'a ScalarValue>>,
    ) -> Result<Arc<Call>> {
        if let Some(call) = &self.bound {
            return Ok(call.clone());
        }
        let not_constant = || self.function.error("all arguments but its inputs must be constants");
        let constants = constants.map(|constant| to_json(constant.ok_or_else(not_constant)?));
        let values: Values = self.function.name_values(constants.collect::<Result<_>>()?)?;
        let mut calls = lock(&self.calls);
        match calls.iter().find(|call| call.values == values) {
            Some(call) => Ok(call.clone()),
            None => Ok(calls.push_mut(Arc::new(self.function.call(values)?)).clone()),
        }
    }

    fn runner(&self, call: &Arc<Call>, settings: Settings) -> Result<Arc<Runner>> {
        let mut runners = lock(&self.runners);
        match runners.iter().find(|(with, runner)| runner.call == *call && *with == settings) {
            Some((_, runner)) => Ok(runner.clone()),
            None => {
                let runner =
                    Runner::load(vec![call.clone()], &settings, &self.resources)?.remove(0);
                Ok(runners.push_mut((settings, runner)).1.clone())
            }
        }
    }
}

fn to_json(constant: &ScalarValue) -> Result<Value> {
    let (array, mut json) = (constant.to_array()?, Vec::new());
    let field = Arc::new(Field::new("argument", array.data_type().clone(), true));
    ValueEncoder::new(&field, &array)?.encode(0, &mut json);
    serde_json::from_slice(&json).or_else(|error| internal_err!("{constant} is not JSON: {error}"))
}

impl ScalarUDFImpl for OperatorUdf {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        let args: Vec<String> = args.iter().map(|arg| arg.schema_name().to_string()).collect();
        Ok(self.describe(&args))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Nothing is cast: a number is not text. The check is in `return_field_from_args`, whose
    /// error reaches the user without a list of candidate signatures around it.
    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} depends on its arguments", self.name())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let (input, ..) = self.split(args.arg_fields)?;
        let operands = || self.function.definition.operands();
        for (operand, field) in operands().zip(args.arg_fields) {
            self.function.check_input(operand, field)?;
        }
        let constants = args.scalar_arguments.iter().skip(operands().count()).copied();
        // A struct of arguments is not yet folded. The type of a text or a number cannot depend on it.
        let is_unfolded = constants.clone().any(|constant| constant.is_none());
        let is_plain = !(self.is_model() || self.function.definition.kind == Kind::Deduplicator);
        let may_wait = is_unfolded && (is_plain || self.function.role == Role::Verdict);
        let call = self.call(constants.filter(|_| !may_wait))?;
        let unwraps = self.function.unwraps(input.data_type());
        let data_type = match (call.analysis(), self.function.role) {
            (Some(analysis), _) if unwraps => item_type(analysis.field(input).data_type())?,
            (Some(analysis), _) => return Ok(analysis.field(input)),
            (_, Role::Verdict) => DataType::Boolean,
            _ if unwraps => item_type(&call.value_type()?)?,
            _ => call.value_type()?,
        };
        Ok(Arc::new(Field::new(self.function.name, data_type, true)))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let (input, second, rest) = self.split(&args.args)?;
        let unwraps = self.function.unwraps(&input.data_type());
        let call = self.call(rest.iter().map(|arg| match arg {
            ColumnarValue::Scalar(constant) => Some(constant),
            ColumnarValue::Array(_) => None,
        }))?;
        let (field, original) = (&args.arg_fields[0], input.to_array(args.number_rows)?);
        let read = |(operand, index): (Operand, usize)| -> Result<ArrayRef> {
            let column = args.args[index].to_array(args.number_rows)?;
            match operand.kind {
                Input::Value => Ok(Arc::new(as_json(&args.arg_fields[index], &column)?)),
                kind => as_input(kind, &column),
            }
        };
        let definition = &self.function.definition;
        let (input, second) =
            (read((definition.input, 0))?, definition.second.zip(second.map(|_| 1)));
        let second = second.map(read).transpose()?;
        let operands = Operands { input, second, guards: Vec::new(), known: None, row_id: None };
        let settings = || Settings::of(&args.config_options);
        let access = || media::access(&self.resources, &settings(), Default::default());
        let mut values: ArrayRef = match &call.kernel {
            Kernel::Device(_) => {
                device::evaluate(&self.runner(&call, settings())?, operands, access())?
            }
            Kernel::Analyze(kernel) if call.is_situated() => {
                chain::situated::evaluate(&call, &**kernel, &operands, &access())?
            }
            _ => chain::evaluate(&call, operands.input)?,
        };
        if let (Some(_), Some(known)) = (&self.bound, rest.first()) {
            let known = as_known(&known.to_array(args.number_rows)?, values.data_type())?;
            let is_known: BooleanArray = is_not_null(&known)?;
            values = zip(&is_known, &known, &values)?;
        }
        if let Some(analysis) = call.analysis() {
            values = analysis.values(&values, (field, &original))?;
        }
        Ok(ColumnarValue::Array(match (self.function.role, call.bounds) {
            (Role::Verdict, Some(bounds)) => verdicts(&bounds, &values)?,
            _ if unwraps => only_items(&values)?,
            _ => values,
        }))
    }
}

impl PartialEq for OperatorUdf {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for OperatorUdf {}

impl Hash for OperatorUdf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl std::fmt::Debug for OperatorUdf {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}
