//! A JSON Schema: the type of column that it gives, and whether a reply keeps to it.

use arrow_schema::{DataType, Field};
use dj_sql_core::json_field;
use serde_json::Value;

/// References can make a small schema stand for a vast one.
const MAX_PARTS: usize = 10_000;
const MAX_DEPTH: usize = 32;
const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];

/// What a schema says of a value. The default allows any.
#[derive(Default)]
pub(crate) struct Shape {
    types: Vec<&'static str>,
    choices: Option<Vec<Value>>,
    items: Option<Box<Shape>>,
    properties: Vec<(String, Shape)>,
    required: Vec<String>,
    /// From `anyOf` or `oneOf`.
    alternatives: Vec<Shape>,
}

struct Reader<'a> {
    root: &'a Value,
    /// The parts that are being read, outermost first.
    open: Vec<&'a Value>,
    parts: usize,
}

impl<'a> Reader<'a> {
    fn read(&mut self, schema: &'a Value) -> Result<Shape, String> {
        self.parts += 1;
        if self.parts > MAX_PARTS || self.open.len() > MAX_DEPTH {
            return Err("it is too large".to_owned());
        }
        // No column's type holds itself.
        if self.open.iter().any(|outer| std::ptr::eq(*outer, schema)) {
            return Ok(Shape::default());
        }
        self.open.push(schema);
        let shape = match (schema["$ref"].as_str(), list(&schema["allOf"])) {
            (Some(reference), _) => {
                let target = reference.strip_prefix('#').and_then(|it| self.root.pointer(it));
                self.read(target.ok_or_else(|| format!("it has no `{reference}`"))?)
            }
            (_, [only]) if schema.get("type").is_none() => self.read(only),
            _ => self.read_own(schema),
        };
        self.open.pop();
        shape
    }

    fn read_own(&mut self, schema: &'a Value) -> Result<Shape, String> {
        if !schema.is_object() && !schema.is_boolean() {
            return Err(format!("{schema} is not a schema, such as {{\"type\": \"string\"}}"));
        }
        let known = |name: &Value| {
            let known = TYPES.into_iter().find(|known| name == known);
            known.ok_or_else(|| format!("{name} is not one of the types {}", TYPES.join(", ")))
        };
        let mut types = list(&schema["type"]).iter().map(known).collect::<Result<Vec<_>, _>>()?;
        let constant = || schema.get("const").map(|only| vec![only.clone()]);
        let choices = schema["enum"].as_array().cloned().or_else(constant);
        if types.is_empty() {
            types.extend(choices.iter().flatten().map(type_of));
            types.extend(schema.get("properties").map(|_| "object"));
            types.extend(schema.get("items").map(|_| "array"));
        }
        types.sort_unstable();
        types.dedup();
        let required = list(&schema["required"]).iter().filter_map(Value::as_str);
        let required = required.map(str::to_owned).collect();
        let mut shape = Shape { types, choices, required, ..Shape::default() };
        if schema["items"].is_object() && schema.get("prefixItems").is_none() {
            shape.items = Some(self.read(&schema["items"])?.into());
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            shape.properties.push((name.clone(), self.read(property)?));
        }
        for alternative in [&schema["anyOf"], &schema["oneOf"]].into_iter().flat_map(list) {
            shape.alternatives.push(self.read(alternative)?);
        }
        Ok(shape)
    }
}

/// One value stands for a list of it.
fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        _ => std::slice::from_ref(value),
    }
}

/// JSON Schema counts `3.0` as an integer.
fn integer(value: &Value) -> Option<i64> {
    let whole = value.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < i64::MAX as f64);
    value.as_i64().or(whole.map(|it| it as i64))
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) if integer(value).is_some() => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

impl Shape {
    pub fn new(schema: &Value) -> Result<Self, String> {
        Reader { root: schema, open: Vec::new(), parts: 0 }.read(schema)
    }

    /// The shape of a value that is not null.
    fn essence(&self) -> &Self {
        let mut others = self.alternatives.iter().filter(|it| it.types != ["null"]);
        match (others.next(), others.next()) {
            (Some(only), None) if self.types.is_empty() => only.essence(),
            _ => self,
        }
    }

    /// `None` if its values have to be held as JSON.
    pub fn data_type(&self) -> Option<DataType> {
        let shape = self.essence();
        let field = |(name, shape): &(String, Self)| {
            shape.data_type().map_or_else(|| json_field(name), |it| Field::new(name, it, true))
        };
        match Vec::from_iter(shape.types.iter().copied().filter(|it| *it != "null"))[..] {
            ["string"] => Some(DataType::Utf8View),
            ["integer"] => Some(DataType::Int64),
            ["number"] | ["integer", "number"] => Some(DataType::Float64),
            ["boolean"] => Some(DataType::Boolean),
            ["array"] => Some(DataType::new_list(shape.items.as_ref()?.data_type()?, true)),
            ["object"] if !shape.properties.is_empty() => {
                Some(DataType::Struct(shape.properties.iter().map(field).collect()))
            }
            _ => None,
        }
    }

    /// Why the value at `path` breaks the types, `required` or `enum`, if it does.
    pub fn check(&self, value: &Value, path: &str) -> Result<(), String> {
        let found = type_of(value);
        let allows = |it: &&str| *it == found || (*it, found) == ("number", "integer");
        if !self.types.is_empty() && !self.types.iter().any(allows) {
            return Err(format!("`{path}` has the type {found}, not {}", self.types.join(" or ")));
        }
        let is_it = |it: &Value| it == value || it.is_number() && it.as_f64() == value.as_f64();
        if self.choices.as_ref().is_some_and(|choices| !choices.iter().any(is_it)) {
            return Err(format!("`{path}` is none of the values in its `enum`"));
        }
        let verdicts = self.alternatives.iter().map(|shape| shape.check(value, path));
        verdicts.reduce(|first, next| next.or(first)).unwrap_or(Ok(()))?;
        if let Some((shape, items)) = self.items.as_ref().zip(value.as_array()) {
            let mut items = items.iter().enumerate();
            items.try_for_each(|(index, item)| shape.check(item, &format!("{path}[{index}]")))?;
        }
        let Some(members) = value.as_object() else { return Ok(()) };
        if let Some(name) = self.required.iter().find(|name| !members.contains_key(*name)) {
            return Err(format!("`{path}.{name}` is missing"));
        }
        self.properties.iter().try_for_each(|(name, shape)| match &value[name] {
            // In a column, null and absent are the same.
            Value::Null if !self.required.contains(name) => Ok(()),
            member => shape.check(member, &format!("{path}.{name}")),
        })
    }
}

/// A value that has passed its check, with just the members and the numbers of `data_type`.
pub(crate) fn fit(value: &Value, data_type: &DataType) -> Value {
    match (data_type, value) {
        (DataType::Int64, _) => integer(value).into(),
        (DataType::Float64, _) => value.as_f64().into(),
        (DataType::List(item), Value::Array(items)) => {
            items.iter().map(|it| fit(it, item.data_type())).collect()
        }
        (DataType::Struct(fields), Value::Object(_)) => {
            fields.iter().map(|it| (it.name(), fit(&value[it.name()], it.data_type()))).collect()
        }
        _ => value.clone(),
    }
}

/// Whether OpenAI can enforce it: each object must require all its properties, and allow no others.
pub(crate) fn is_strict(schema: &Value) -> bool {
    let is_closed = || {
        let mut names = schema["properties"].as_object().into_iter().flat_map(|it| it.keys());
        schema["additionalProperties"] == false
            && names.all(|name| list(&schema["required"]).iter().any(|it| it == name))
    };
    match schema {
        Value::Object(members) => {
            let is_object = list(&schema["type"]).iter().any(|name| name == "object");
            (!is_object || is_closed()) && members.values().all(is_strict)
        }
        Value::Array(items) => items.iter().all(is_strict),
        _ => true,
    }
}
