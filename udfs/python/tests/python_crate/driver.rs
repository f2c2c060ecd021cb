//! Drives an operator as the device executor does.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use arrow::array::{ArrayRef, AsArray, StructArray};
use arrow::datatypes::Field;
use arrow::json::ReaderBuilder;
use arrow::json::reader::infer_json_schema_from_iterator;
use arrow::util::display::array_value_to_string;
use dj_sql_core::{
    Access, Definition, Device, Inference, Kernel, NoDownloads, OperatorError, Partition, Rows,
    Setup,
};
use dj_sql_wire::{ModelSpec, RunError};
use serde_json::{Value, json};

pub struct Seat(pub Device);

impl Partition for Seat {
    fn device(&self) -> Device {
        self.0
    }

    fn infer(&self, _: &ModelSpec, _: &ArrayRef) -> Result<ArrayRef, RunError> {
        unreachable!("Python needs no model worker")
    }
}

/// Set where a test runs itself again, with an environment of its own.
pub const AGAIN: &str = "DJ_SQL_TEST_AGAIN";

pub fn python() -> PathBuf {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let cache = variable("XDG_CACHE_HOME").or(variable("HOME").map(|home| home.join(".cache")));
    let home = variable("DJ_SQL_HOME").unwrap_or_else(|| cache.unwrap().join("dj-sql"));
    let python = home.join("bridge/bin/python");
    assert!(python.exists(), "run scripts/install-bridge");
    python
}

pub fn definition(name: &str) -> Definition {
    dj_sql_python::operators().into_iter().find(|it| it.name == name).unwrap()
}

pub struct Operator {
    pub inference: Arc<dyn Inference>,
    pub access: Access,
    pub folder: Option<Arc<Path>>,
    pub device: Device,
}

pub fn load(name: &str, arguments: Value) -> Result<Operator, OperatorError> {
    static CHOOSE: Once = Once::new();
    if std::env::var_os(AGAIN).is_none() {
        // SAFETY: these tests read the environment only through `std`, which locks it.
        CHOOSE.call_once(|| unsafe { std::env::set_var("DJ_SQL_PYTHON", python()) });
    }
    let instance = definition(name).instantiate(arguments.as_object().unwrap())?;
    let Kernel::Device(kernel) = instance.kernel else { unreachable!() };
    let inference = kernel.load(&Setup { dtype: None, progress: &NoDownloads })?;
    Ok(Operator { inference, access: Access::default(), folder: None, device: Device::Cpu })
}

pub fn function(code: &str, returns: &str) -> Operator {
    load("python", json!({"name": "f", "code": code, "returns": returns})).unwrap()
}

/// Why it does not load.
pub fn refusal(name: &str, arguments: Value) -> String {
    load(name, arguments).err().expect("it loads").to_string()
}

impl Operator {
    /// Each row's value as text, or why it is rejected.
    pub fn run(&self, input: &ArrayRef) -> Result<Vec<Result<String, String>>, RunError> {
        let folders = &vec![self.folder.clone(); input.len()];
        let rows = Rows { input, second: None, folders, access: &self.access };
        let items = self.inference.prepare(&rows).items;
        let outputs = self.inference.run(&items, &Seat(self.device))?;
        let values = self.inference.finish(Some(&outputs), &vec![1; input.len()]).unwrap();
        assert_eq!(values.data_type(), outputs.as_struct().column(0).data_type());
        let text = |row| Ok(array_value_to_string(&values, row).unwrap());
        let mut results: Vec<_> = (0..values.len()).map(text).collect();
        for (row, why) in self.inference.refusals(&outputs) {
            results[row] = Err(why.to_string());
        }
        Ok(results)
    }

    pub fn values(&self, input: &ArrayRef) -> Vec<String> {
        self.run(input).unwrap().into_iter().map(Result::unwrap).collect()
    }

    /// For each row, its list of changes, or the reason as a string.
    pub fn changes(&self, input: &ArrayRef) -> Value {
        let parse = |it: Result<String, String>| {
            it.map_or_else(Value::from, |text| serde_json::from_str(&text).unwrap())
        };
        self.run(input).unwrap().into_iter().map(parse).collect()
    }

    pub fn fatal(&self, input: &ArrayRef) -> String {
        match self.run(input) {
            Err(RunError::Fatal(why)) => why,
            other => panic!("{other:?}"),
        }
    }
}

/// A struct column of these objects.
pub fn rows(objects: Value) -> ArrayRef {
    let objects = objects.as_array().unwrap();
    let schema = infer_json_schema_from_iterator(objects.iter().map(Ok)).unwrap();
    let mut decoder = ReaderBuilder::new(schema.into()).build_decoder().unwrap();
    decoder.serialize(objects).unwrap();
    Arc::new(StructArray::from(decoder.flush().unwrap().unwrap()))
}

/// With the one member `a`.
pub fn numbers(values: &[i64]) -> ArrayRef {
    rows(values.iter().map(|a| json!({"a": a})).collect())
}

pub fn members<const N: usize>(columns: [(Field, ArrayRef); N]) -> ArrayRef {
    Arc::new(StructArray::from(Vec::from(columns.map(|(field, it)| (Arc::new(field), it)))))
}

pub fn member(name: &str, column: ArrayRef) -> (Field, ArrayRef) {
    (Field::new(name, column.data_type().clone(), true), column)
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{text}");
}
