//! `member` and `with_members`, which read and set the parts of structs and of JSON text alike.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, StringViewArray, StructArray};
use arrow::compute::{cast, is_null, nullif, take};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use datafusion::common::{Result, ScalarValue, internal_err, plan_datafusion_err, plan_err};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, create_udf,
};
use dj_sql_core::{Input, did_you_mean};

use crate::io::json::{Scanner, Shape, ValueEncoder, escape, holds_json, unescape};

/// `member(value, 'key', ...)`. A key of digits is a place in a list, from 0.
pub const MEMBER: &str = "member";
/// `with_members(value, 'key', member, ...)`.
pub const WITH_MEMBERS: &str = "with_members";

/// `json_text(value)`: the string that JSON text is, or null.
pub const JSON_TEXT: &str = "json_text";

pub fn json_text_udf() -> ScalarUDF {
    let text = |args: &[ColumnarValue]| {
        let (values, mut buffer) = (ColumnarValue::values_to_arrays(args)?, String::new());
        let texts = values[0].as_string_view().iter().map(|json| {
            let json = json?.trim();
            let is_string = json.starts_with('"') && Scanner::new(json).check().is_ok();
            is_string.then(|| unescape(json, &mut buffer).to_owned())
        });
        Ok(ColumnarValue::Array(Arc::new(texts.collect::<StringViewArray>())))
    };
    let (input, output) = (vec![DataType::Utf8View], DataType::Utf8View);
    create_udf(JSON_TEXT, input, output, Volatility::Immutable, Arc::new(text))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Members {
    name: &'static str,
    signature: Signature,
}

pub fn members_udf(name: &'static str) -> ScalarUDF {
    Members { name, signature: Signature::variadic_any(Volatility::Immutable) }.into()
}

/// What `key` leads to in the values of `field`.
pub fn member_field(field: &Field, key: &str) -> Result<Field> {
    let json = Shape::Mixed { has_text: true }.field("");
    let found = match field.data_type() {
        text if Input::Text.accepts(text) => Some(&json),
        DataType::Struct(fields) => fields.find(key).map(|(_, found)| found.as_ref()),
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            key.parse::<u32>().ok().map(|_| item.as_ref())
        }
        DataType::Map(entries, _) => members_of(entries).last().map(AsRef::as_ref),
        _ => None,
    };
    let found = found.ok_or_else(|| {
        let names = members_of(field).iter().map(|it| it.name().as_str());
        plan_datafusion_err!(
            "`{}` has no member `{key}`.{}",
            field.name(),
            did_you_mean(key, names)
        )
    })?;
    Ok(found.clone().with_name(format!("{}.{key}", field.name())).with_nullable(true))
}

fn members_of(field: &Field) -> &[FieldRef] {
    if let DataType::Struct(fields) = field.data_type() { fields } else { &[] }
}

fn member(column: &ArrayRef, key: &str) -> Result<ArrayRef> {
    let pick = |values: &ArrayRef, place: &dyn Fn(usize) -> Option<i32>| {
        let places = (0..column.len()).map(|row| place(row).filter(|_| column.is_valid(row)));
        Ok(take(values, &places.collect::<Int32Array>(), None)?)
    };
    match column.data_type() {
        text if Input::Text.accepts(text) => {
            let texts = cast(column, &DataType::Utf8View)?;
            let members = texts.as_string_view().iter().map(|text| json_member(text?, key));
            Ok(Arc::new(members.collect::<StringViewArray>()))
        }
        DataType::Struct(_) => match column.as_struct().column_by_name(key) {
            Some(child) if child.data_type().is_null() => Ok(child.clone()),
            Some(child) => Ok(nullif(child, &is_null(column)?)?),
            None => internal_err!("there is no member {key}"),
        },
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            let lists = cast(column, &DataType::List(item.clone()))?;
            let (lists, place) = (lists.as_list::<i32>(), key.parse::<i32>().ok());
            pick(lists.values(), &|row| {
                Some(lists.offsets()[row] + place.filter(|it| *it < lists.value_length(row))?)
            })
        }
        DataType::Map(..) => {
            let (maps, keys) =
                (column.as_map(), cast(column.as_map().keys(), &DataType::Utf8View)?);
            pick(maps.values(), &|row| {
                let mut places = maps.offsets()[row]..maps.offsets()[row + 1];
                places.find(|place| keys.as_string_view().value(*place as usize) == key)
            })
        }
        other => internal_err!("{other} has no members"),
    }
}

fn json_member<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let (mut members, mut items) = (Vec::new(), Vec::new());
    let found = match Scanner::new(text).members(&mut members) {
        Ok(()) => members.iter().rfind(|member| member.key == key)?.value,
        Err(_) => {
            Scanner::new(text).elements(&mut items).ok()?;
            items.get(key.parse::<usize>().ok()?)?
        }
    };
    (found != "null").then_some(found)
}

/// The members of `field`, with each of `new` in the place of its namesake or else at the end.
fn merged<T: Clone>(old: impl Iterator<Item = (String, T)>, new: &[(&str, T)]) -> Vec<(String, T)> {
    let new = new.iter().map(|(key, value)| ((*key).to_owned(), value.clone()));
    old.chain(new).collect::<indexmap::IndexMap<_, _>>().into_iter().collect()
}

fn with_fields(field: &Field, new: &[(&str, FieldRef)]) -> Result<Field> {
    if holds_json(field) {
        return Ok(field.clone().with_data_type(DataType::Utf8View));
    }
    if !matches!(field.data_type(), DataType::Struct(_) | DataType::Null) {
        let (name, found) = (field.name(), field.data_type());
        return plan_err!("{WITH_MEMBERS}: `{name}` must be a struct, but is of type {found}");
    }
    // A text keeps the type of the one that it replaces, so that old and new values fit in one list.
    let new = new.iter().map(|(key, new)| {
        let is_text = |it: &Field| it.data_type().is_string() && !holds_json(it);
        let old =
            members_of(field).iter().find(|old| old.name() == key && is_text(old) && is_text(new));
        (*key, old.unwrap_or(new).clone())
    });
    let all = merged(
        members_of(field).iter().map(|it| (it.name().clone(), it.clone())),
        &new.collect::<Vec<_>>(),
    );
    let all =
        all.into_iter().map(|(key, it)| it.as_ref().clone().with_name(key).with_nullable(true));
    Ok(Field::new(field.name(), DataType::Struct(all.collect::<Fields>()), true))
}

fn with_json(column: &ArrayRef, new: &[(&str, ArrayRef)], fields: &[FieldRef]) -> Result<ArrayRef> {
    let encoders =
        new.iter().zip(fields).map(|((_, column), field)| ValueEncoder::new(field, column));
    let (mut encoders, texts) =
        (encoders.collect::<Result<Vec<_>>>()?, cast(column, &DataType::Utf8View)?);
    let objects = texts.as_string_view().iter().enumerate().map(|(row, text)| {
        let mut members = Vec::new();
        if Scanner::new(text.unwrap_or("{}")).members(&mut members).is_err() {
            return text.map(str::to_owned);
        }
        let values = new.iter().zip(&mut encoders).map(|((key, _), encoder)| {
            let mut value = Vec::new();
            encoder.encode(row, &mut value);
            (*key, value)
        });
        let old = members.iter().map(|it| (it.key.to_string(), it.value.as_bytes().to_vec()));
        let mut out = Vec::new();
        for (key, value) in merged(old, &values.collect::<Vec<_>>()) {
            out.push(if out.is_empty() { b'{' } else { b',' });
            escape(&key, &mut out);
            out.extend([b':'].into_iter().chain(value));
        }
        Some(format!("{}}}", String::from_utf8_lossy(&out)))
    });
    Ok(Arc::new(objects.collect::<StringViewArray>()))
}

impl Members {
    /// The keys among the arguments, each of which is given if it is a constant.
    fn keys<'a>(&self, constants: &[Option<&'a ScalarValue>]) -> Result<Vec<&'a str>> {
        let (step, example) = if self.name == MEMBER { (1, "") } else { (2, ", member") };
        let keys = constants.iter().skip(1).step_by(step).map(|it| (*it)?.try_as_str().flatten());
        let is_whole = constants.len() > 1 && (constants.len() - 1).is_multiple_of(step);
        keys.collect::<Option<_>>().filter(|_| is_whole).ok_or_else(|| {
            plan_datafusion_err!(
                "expected {}(value, 'key'{example}, ...), with each key in quotes",
                self.name
            )
        })
    }
}

impl ScalarUDFImpl for Members {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} depends on its keys", self.name)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let (keys, first) =
            (self.keys(args.scalar_arguments)?, args.arg_fields[0].as_ref().clone());
        let values = args.arg_fields.iter().skip(2).step_by(2).cloned();
        Ok(Arc::new(match self.name {
            MEMBER => keys.iter().try_fold(first, |field, key| member_field(&field, key))?,
            _ => with_fields(&first, &keys.into_iter().zip(values).collect::<Vec<_>>())?,
        }))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let constants = args.args.iter().map(|arg| match arg {
            ColumnarValue::Scalar(constant) => Some(constant),
            ColumnarValue::Array(_) => None,
        });
        let keys = self.keys(&constants.collect::<Vec<_>>())?;

        let mut column = args.args[0].to_array(args.number_rows)?;
        if self.name == MEMBER {
            for key in keys {
                column = member(&column, key)?;
            }
            return Ok(ColumnarValue::Array(column));
        }
        let values = args.args.iter().skip(2).step_by(2).map(|it| it.to_array(args.number_rows));
        let new = keys.into_iter().zip(values).map(|(key, value)| Ok((key, value?)));
        let new = new.collect::<Result<Vec<_>>>()?;
        let DataType::Struct(fields) = args.return_field.data_type() else {
            let fields: Vec<_> = args.arg_fields.iter().skip(2).step_by(2).cloned().collect();
            return with_json(&column, &new, &fields).map(ColumnarValue::Array);
        };
        let old = members_of(&args.arg_fields[0]).iter().map(|it| it.name());
        let old = old.map(|key| Ok((key.clone(), member(&column, key)?)));
        let all = merged(old.collect::<Result<Vec<_>>>()?.into_iter(), &new);
        let columns = all.iter().zip(fields).map(|((_, column), it)| cast(column, it.data_type()));
        let columns = columns.collect::<Result<_, _>>()?;
        Ok(ColumnarValue::Array(Arc::new(StructArray::try_new(fields.clone(), columns, None)?)))
    }
}
