//! Builds Arrow columns from JSON values.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, ListArray, PrimitiveArray, StringViewArray, StringViewBuilder,
    StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, FieldRef, Fields, Float64Type, Int64Type, UInt64Type,
};

use super::shape::{Fits, Members};
use super::{Scanner, Shape, unescape};

/// The value with this index does not have the column's shape.
#[derive(Debug, PartialEq, Eq)]
pub struct Misfit(pub usize);

type Built = Result<ArrayRef, Misfit>;

/// The column of `values`, each of which is valid JSON. A missing one is given as `null`.
pub fn column(shape: &Shape, values: &[&str]) -> Built {
    match (shape, shape.data_type()) {
        (_, None) => {
            let texts = values.iter().map(|value| present(value));
            Ok(Arc::new(texts.collect::<StringViewArray>()))
        }
        (Shape::List(item), Some(DataType::List(field))) => list(item, field, values),
        (Shape::Object(shapes), Some(DataType::Struct(fields))) => object(shapes, fields, values),
        (_, Some(DataType::Boolean)) => {
            Ok(Arc::new(BooleanArray::from(parsed(values, |value| value.parse().ok())?)))
        }
        (_, Some(DataType::Int64)) => numbers::<Int64Type>(values, |value| value.parse().ok()),
        (_, Some(DataType::UInt64)) => {
            numbers::<UInt64Type>(values, |value| value.parse::<i128>().ok()?.try_into().ok())
        }
        (_, Some(DataType::Float64)) => numbers::<Float64Type>(values, |value| {
            value.parse().ok().filter(|_| Fits::of(value).float())
        }),
        _ => texts(values),
    }
}

fn present(value: &str) -> Option<&str> {
    (value != "null").then_some(value)
}

fn nulls(values: &[&str]) -> Option<NullBuffer> {
    Some(values.iter().map(|value| present(value).is_some()).collect())
}

fn parsed<T>(values: &[&str], parse: impl Fn(&str) -> Option<T>) -> Result<Vec<Option<T>>, Misfit> {
    let one =
        |(index, value)| present(value).map(|value| parse(value).ok_or(Misfit(index))).transpose();
    values.iter().copied().enumerate().map(one).collect()
}

fn numbers<T: ArrowPrimitiveType>(
    values: &[&str],
    parse: impl Fn(&str) -> Option<T::Native>,
) -> Built {
    Ok(Arc::new(parsed(values, parse)?.into_iter().collect::<PrimitiveArray<T>>()))
}

fn texts(values: &[&str]) -> Built {
    let bytes: usize = values.iter().map(|value| value.len()).sum();
    let block = u32::try_from(bytes.max(1)).unwrap_or(u32::MAX);
    let mut builder = StringViewBuilder::with_capacity(values.len()).with_fixed_block_size(block);
    let mut buffer = String::new();
    for (index, value) in values.iter().enumerate() {
        match present(value) {
            None => builder.append_null(),
            Some(value) if value.starts_with('"') => {
                builder.append_value(unescape(value, &mut buffer))
            }
            Some(_) => return Err(Misfit(index)),
        }
    }
    Ok(Arc::new(builder.finish()))
}

fn list(item: &Shape, field: FieldRef, values: &[&str]) -> Built {
    let (mut elements, mut offsets) = (Vec::new(), vec![0]);
    for (index, value) in values.iter().enumerate() {
        if let Some(value) = present(value) {
            Scanner::new(value).elements(&mut elements).map_err(|_| Misfit(index))?;
        }
        offsets.push(i32::try_from(elements.len()).map_err(|_| Misfit(index))?);
    }
    let owner =
        |Misfit(element)| Misfit(offsets.partition_point(|start| *start as usize <= element) - 1);
    let elements = column(item, &elements).map_err(owner)?;
    Ok(Arc::new(ListArray::new(field, OffsetBuffer::new(offsets.into()), elements, nulls(values))))
}

fn object(shapes: &Members, fields: Fields, values: &[&str]) -> Built {
    let mut children = vec![vec!["null"; values.len()]; shapes.len()];
    let mut members = Vec::new();
    for (index, value) in values.iter().enumerate() {
        let Some(value) = present(value) else { continue };
        Scanner::new(value).members(&mut members).map_err(|_| Misfit(index))?;
        for member in &members {
            children[shapes.get_index_of(&*member.key).ok_or(Misfit(index))?][index] = member.value;
        }
    }
    let columns = shapes.values().zip(&children).map(|(shape, values)| column(shape, values));
    Ok(Arc::new(StructArray::new(fields, columns.collect::<Result<_, _>>()?, nulls(values))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misfit_deep_in_a_value_names_its_row() {
        let shape = Shape::List(Box::new(Shape::Number(Fits::of("1"))));
        assert_eq!(column(&shape, &["[1, 2]", "null", "[]", "[3]"]).unwrap().len(), 4);
        assert_eq!(column(&shape, &["[1, 2]", "null", "[]", "[1.9]"]).unwrap_err(), Misfit(3));
    }
}
