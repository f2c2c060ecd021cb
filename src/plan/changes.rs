//! The functions by which an operator's edits become columns. No query can name them.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, ListBuilder, StringViewArray, StringViewBuilder,
    StructArray, make_array, new_null_array,
};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{CastOptions, cast, cast_with_options, interleave, is_not_null};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use dj_sql_core::json_field;

use crate::io::json::{self, Changes, FIELDS, Scanner, Shape, holds_json};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Work {
    Items,
    OrElse,
    Apply(Fields),
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Hidden {
    work: Work,
    /// DataFusion takes two functions with one name for the same.
    name: String,
    signature: Signature,
}

fn call(name: String, work: Work, args: Vec<Expr>) -> Expr {
    let signature = Signature::variadic_any(Volatility::Immutable);
    ScalarUDF::from(Hidden { work, name, signature }).call(args)
}

/// The items of a JSON list, each as JSON text.
pub fn items(list: Expr) -> Expr {
    call("items".to_owned(), Work::Items, vec![list])
}

/// `new`, or `old` where that is null. If the two are of different kinds, it is JSON text.
pub fn or_else(new: Expr, old: Expr) -> Expr {
    call("or_else".to_owned(), Work::OrElse, vec![new, old])
}

/// A struct with the columns `wanted` and with [`FIELDS`], once the [`Changes`] are made. `old` has
/// a value for each of them, in that order, which may be a plain null.
pub fn apply(name: String, changes: Expr, wanted: Fields, old: Vec<Expr>) -> Expr {
    call(name, Work::Apply(wanted), [vec![changes], old].concat())
}

fn common(new: &Field, old: &Field) -> Field {
    let is_alike = old.data_type().is_null() || Shape::of_field(new) == Shape::of_field(old);
    if is_alike && !is_opaque(old.data_type()) { new.clone() } else { json_field(new.name()) }
}

/// Whether its values are of no kind that an operator writes.
fn is_opaque(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | FixedSizeList(item, _) => is_opaque(item.data_type()),
        Struct(fields) => fields.iter().any(|it| is_opaque(it.data_type())),
        other => other.is_binary() || other.is_nested(),
    }
}

/// `column` as one of `wanted`, which is JSON text or of its own kind.
fn converted(field: &FieldRef, column: &ArrayRef, wanted: &Field) -> Result<ArrayRef> {
    if holds_json(wanted) && !holds_json(field) {
        let texts = json::as_json(field, column)?;
        let texts = texts.iter().map(|text| text.filter(|it| *it != "null"));
        return Ok(Arc::new(texts.collect::<StringViewArray>()));
    }
    Ok(cast(column, wanted.data_type())?)
}

/// `column` with the bytes that its data URLs stand for, wherever it has bytes.
fn decoded(column: ArrayRef) -> Option<ArrayRef> {
    if column.data_type().is_binary() {
        let bytes = |url: &[u8]| {
            let (_, data) =
                str::from_utf8(url).ok()?.strip_prefix("data:")?.split_once(";base64,")?;
            STANDARD.decode(data).ok()
        };
        let urls = cast(&column, &DataType::BinaryView).ok()?;
        let all = urls
            .as_binary_view()
            .iter()
            .map(|url| url.map_or(Some(None), |it| bytes(it).map(Some)));
        return cast(&all.collect::<Option<BinaryViewArray>>()?, column.data_type()).ok();
    }
    let data = column.to_data();
    let children =
        data.child_data().iter().map(|it| Some(decoded(make_array(it.clone()))?.to_data()));
    let children = children.collect::<Option<_>>()?;
    data.into_builder().child_data(children).build().ok().map(make_array)
}

/// A column of these JSON values, if all of them fit `field`.
fn fitted(values: &[&str], field: &Field) -> Option<ArrayRef> {
    let column = json::column(&Shape::of_field(field), values).ok()?;
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    decoded(cast_with_options(&column, field.data_type(), &strictly).ok()?)
}

/// `old` with the values that `rows` have for it. Those that fit are taken out of `rows`; for the
/// others the column is null.
fn changed(field: &Field, old: ArrayRef, rows: &mut [Changes<'_>]) -> Result<ArrayRef> {
    let name = field.name().as_str();
    let values = rows.iter().enumerate().filter_map(|(row, it)| Some((row, (*it.0.get(name)?)?)));
    let (places, values): (Vec<usize>, Vec<&str>) = values.unzip();
    let mut arrays = vec![old, new_null_array(field.data_type(), 1)];
    let source = |(row, changes): (usize, &Changes<'_>)| match changes.0.contains_key(name) {
        true => (1, 0),
        false => (0, row),
    };
    let mut sources = Vec::from_iter(rows.iter().enumerate().map(source));
    if sources.iter().all(|(array, _)| *array == 0) {
        return Ok(arrays.swap_remove(0));
    }
    let all = fitted(&values, field).map(|all| arrays.push(all));
    for (index, (row, value)) in places.into_iter().zip(values).enumerate() {
        let alone = || fitted(&[value], field).map(|it| (arrays.push(it), 0).1);
        if let Some(index) = all.map(|()| index).or_else(alone) {
            sources[row] = (arrays.len() - 1, index);
            rows[row].0.shift_remove(name);
        }
    }
    Ok(interleave(&Vec::from_iter(arrays.iter().map(|it| it.as_ref() as &dyn Array)), &sources)?)
}

fn applied(wanted: &Fields, fields: &[FieldRef], columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
    let texts = |column| cast(column, &DataType::Utf8View);
    let (new, earlier) = (texts(&columns[0])?, texts(&columns[columns.len() - 1])?);
    let both = new.as_string_view().iter().zip(earlier.as_string_view()).map(|(new, earlier)| {
        let [new, mut all] = [new, earlier].map(|it| it.map(Changes::read).unwrap_or_default());
        all.0.extend(new.0);
        all
    });
    let (mut rows, mut made) = (Vec::from_iter(both), Vec::new());
    for ((wanted, field), column) in wanted.iter().zip(&fields[1..]).zip(&columns[1..]) {
        made.push(changed(wanted, converted(field, column, wanted)?, &mut rows)?);
    }
    made.push(Arc::new(rows.iter().map(Changes::json).collect::<StringViewArray>()));
    Ok(made)
}

impl ScalarUDFImpl for Hidden {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} depends on its fields", self.name)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let data_type = match &self.work {
            Work::OrElse => return Ok(Arc::new(common(&args.arg_fields[0], &args.arg_fields[1]))),
            Work::Items => DataType::new_list(DataType::Utf8View, true),
            Work::Apply(wanted) => DataType::Struct(
                wanted.iter().cloned().chain([json_field(FIELDS).into()]).collect(),
            ),
        };
        Ok(Arc::new(Field::new(&self.name, data_type, true)))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let columns = args.args.iter().map(|it| it.to_array(args.number_rows));
        let (columns, fields) = (columns.collect::<Result<Vec<_>>>()?, &args.arg_fields);
        Ok(ColumnarValue::Array(match (&self.work, args.return_field.data_type()) {
            (Work::Apply(wanted), DataType::Struct(all)) => Arc::new(StructArray::try_new(
                all.clone(),
                applied(wanted, fields, &columns)?,
                None,
            )?),
            (Work::OrElse, _) => {
                let [new, old] =
                    [0, 1].map(|it| converted(&fields[it], &columns[it], &args.return_field));
                let (new, old) = (new?, old?);
                zip(&is_not_null(&new)?, &new, &old)?
            }
            _ => {
                let mut lists = ListBuilder::new(StringViewBuilder::new());
                for list in columns[0].as_string_view() {
                    let mut items = Vec::new();
                    if Scanner::new(list.unwrap_or("[null]")).elements(&mut items).is_err() {
                        return internal_err!("an operator's rows are not a JSON list");
                    }
                    lists.append_value(items.into_iter().map(Some));
                }
                Arc::new(lists.finish())
            }
        }))
    }
}
