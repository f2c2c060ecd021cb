//! The one adapter from an operator's definition to a DataFusion function.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{cast, is_not_null};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use dj_sql_core::{Accelerator, Values};
use serde_json::Value;

use super::markers::verdicts;
use crate::exec::chain;
use crate::exec::device::Runner;
use crate::exec::operands::as_input;
use crate::io::json::ValueEncoder;
use crate::lock::lock;
use crate::operators::{Call, Function, Role};
use crate::resources::Resources;

/// An operator as a scalar function.
///
/// An engine lifts its calls into plan nodes. It is invoked only on a stock session, and where a
/// call cannot be lifted, as in a lambda; a failing row is then an error.
pub struct OperatorUdf {
    function: Function,
    /// The call, if the SQL front end has already taken its arguments. The function's own are then
    /// the input and, optionally, the known result.
    bound: Option<Arc<Call>>,
    name: String,
    signature: Signature,
    resources: Arc<Resources>,
    /// What has been built for the arguments seen so far.
    calls: Mutex<Vec<Arc<Call>>>,
    runners: Mutex<Vec<Arc<Runner>>>,
}

/// A call in an expression.
pub struct CallSite {
    pub call: Arc<Call>,
    pub input: Expr,
    pub known: Option<Expr>,
}

impl OperatorUdf {
    /// The function that takes its arguments by position, or from a struct.
    pub fn unbound(function: &Function, resources: &Arc<Resources>) -> Result<ScalarUDF> {
        let mut udf = Self::new(function.clone(), None, resources);
        let names = [function.input_name().to_owned()].into_iter().chain(function.parameters());
        udf.signature = udf.signature.clone().with_parameter_names(names.collect())?;
        Ok(udf.into())
    }

    /// The function with one call's arguments built in.
    pub fn bound(call: Call, resources: &Arc<Resources>) -> ScalarUDF {
        let name = call.distinct_name();
        Self { name, ..Self::new(call.function.clone(), Some(Arc::new(call)), resources) }.into()
    }

    fn new(function: Function, bound: Option<Arc<Call>>, resources: &Arc<Resources>) -> Self {
        // So that a stock optimizer does not load a model to fold a constant.
        let is_model = function.definition.accelerator == Accelerator::Cuda;
        let signature = Signature::user_defined(if is_model {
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

    /// The call that these argument expressions make.
    pub fn site(&self, args: &[Expr]) -> Result<CallSite> {
        let (input, rest) = self.split(args)?;
        let (call, known) = match &self.bound {
            Some(call) => (call.clone(), rest.first().cloned()),
            None => {
                let simplifier = ExprSimplifier::new(SimplifyContext::default());
                let folded = rest.iter().map(|arg| simplifier.simplify(arg.clone()).ok());
                let folded: Vec<Option<Expr>> = folded.collect();
                (self.call(folded.iter().map(|arg| arg.as_ref()?.as_literal()))?, None)
            }
        };
        Ok(CallSite { call, input: input.clone(), known })
    }

    /// The call as SQL, given its arguments as SQL.
    pub fn describe(&self, args: &[String]) -> String {
        match &self.bound {
            Some(call) => call.sql(args.join(", known => ")),
            None => format!("{}({})", self.name(), args.join(", ")),
        }
    }

    fn split<'a, T>(&self, args: &'a [T]) -> Result<(&'a T, &'a [T])> {
        args.split_first().ok_or_else(|| self.function.error("its input is missing"))
    }

    /// The call with these arguments after the input. `None` is one that is not a constant.
    fn call<'a>(
        &self,
        constants: impl Iterator<Item = Option<&'a ScalarValue>>,
    ) -> Result<Arc<Call>> {
        if let Some(call) = &self.bound {
            return Ok(call.clone());
        }
        let not_constant = || self.function.error("all arguments but the first must be constants");
        let constants = constants.map(|constant| to_json(constant.ok_or_else(not_constant)?));
        let values: Values = self.function.name_values(constants.collect::<Result<_>>()?)?;
        let mut calls = lock(&self.calls);
        match calls.iter().find(|call| call.values == values) {
            Some(call) => Ok(call.clone()),
            None => Ok(calls.push_mut(Arc::new(self.function.call(values)?)).clone()),
        }
    }

    fn runner(&self, call: &Arc<Call>) -> Result<Arc<Runner>> {
        let mut runners = lock(&self.runners);
        match runners.iter().find(|runner| runner.call == *call) {
            Some(runner) => Ok(runner.clone()),
            None => Ok(runners
                .push_mut(Arc::new(Runner::load(call.clone(), self.resources.clone())?))
                .clone()),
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
        self.function.check_input(self.split(args.arg_fields)?.0)?;
        let constants = args.scalar_arguments.iter().skip(1).copied();
        // A struct of arguments is not yet folded. Only a model's type can depend on it.
        let is_model = self.function.definition.accelerator == Accelerator::Cuda;
        let is_unfolded = constants.clone().any(|constant| constant.is_none());
        let may_wait = is_unfolded && (!is_model || self.function.role == Role::Verdict);
        let call = self.call(constants.filter(|_| !may_wait))?;
        let data_type = match self.function.role {
            Role::Verdict => DataType::Boolean,
            Role::Value => call.value_type()?,
        };
        Ok(Arc::new(Field::new(self.function.name, data_type, true)))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let (input, rest) = self.split(&args.args)?;
        let call = self.call(rest.iter().map(|arg| match arg {
            ColumnarValue::Scalar(constant) => Some(constant),
            ColumnarValue::Array(_) => None,
        }))?;
        let input = as_input(&call, &input.to_array(args.number_rows)?)?;
        let mut values: ArrayRef = match call.runs_on_device() {
            true => self.runner(&call)?.evaluate(&input)?,
            false => chain::evaluate(&call, input)?,
        };
        if let (Some(_), Some(known)) = (&self.bound, rest.first()) {
            let known = cast(&known.to_array(args.number_rows)?, values.data_type())?;
            let is_known: BooleanArray = is_not_null(&known)?;
            values = zip(&is_known, &known, &values)?;
        }
        Ok(ColumnarValue::Array(match (self.function.role, call.bounds) {
            (Role::Verdict, Some(bounds)) => verdicts(&bounds, &values)?,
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
