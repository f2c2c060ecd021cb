//! What a filter has measured of each row, and the bounds that it has.

use arrow::datatypes::DataType;
use dj_sql_core::{Bounds, Kernel, Scale, Scales};
use dj_sql_report::{End, Range, Statistic, Values};
use serde_json::Value;

use super::Rows;
use crate::exec::dropped::{Gauge, Measured};
use crate::exec::probe::{Part, Seen};

pub fn of(parts: &[Part], rows: Rows) -> Vec<Statistic> {
    let Some((part, gauge)) =
        parts.iter().find_map(|part| Some((part, part.step.gauge.as_deref()?)))
    else {
        return Vec::new();
    };
    let mut all = vec![&Measured::Nothing; rows.count];
    for (row, seen) in rows.seen(std::slice::from_ref(part)) {
        if let Seen::Judged { measured, .. } = seen {
            all[row] = measured;
        }
    }
    let (name, kernel) =
        (gauge.statistic.clone().unwrap_or_default(), gauge.call.as_ref().map(|call| &call.kernel));
    if let Some(scales) = gauge.scales() {
        return of_files(&all, scales, gauge);
    }
    if all.iter().any(|it| matches!(it, Measured::Json(_))) {
        return of_results(&all, gauge);
    }
    let values = match all.iter().any(|it| matches!(it, Measured::List(_))) {
        true => Values::Lists(
            all.iter()
                .map(|it| if let Measured::List(list) = it { Some(list.to_vec()) } else { None })
                .collect(),
        ),
        false => Values::Numbers(
            all.iter()
                .map(|it| if let Measured::Number(number) = it { Some(*number) } else { None })
                .collect(),
        ),
    };
    let is_count =
        matches!(kernel, Some(Kernel::Measure(it)) if it.output_type() == DataType::Int64);
    vec![Statistic { name, values, is_count, range: own_range(gauge, Vec::new()) }]
}

fn parsed(measured: &Measured) -> Option<Value> {
    if let Measured::Json(text) = measured { serde_json::from_str(text).ok() } else { None }
}

/// For a filter that has values for each of a row's files.
fn of_files(all: &[&Measured], scales: &Scales, gauge: &Gauge) -> Vec<Statistic> {
    let results: Vec<Option<Value>> = all.iter().map(|it| parsed(it)).collect();
    let statistic = |scale: &Scale| {
        let lists: Vec<_> = results.iter().map(|it| Some(scale.values(it.as_ref()?))).collect();
        let items = results.iter().flatten().filter_map(|it| it[scale.statistic].as_array());
        let arguments = scale.arguments.map(|it| Some(it.to_owned()));
        Statistic {
            name: scale.statistic.to_owned(),
            is_count: items.flatten().all(Value::is_i64),
            values: Values::Lists(lists),
            range: range(gauge, scale.bounds, &arguments, Vec::new()),
        }
    };
    scales.each.iter().map(statistic).collect()
}

/// For a filter whose result is an object of statistics, or the value of a field.
fn of_results(all: &[&Measured], gauge: &Gauge) -> Vec<Statistic> {
    let keys = gauge.call.iter().flat_map(|call| call.statistics());
    let (mut columns, mut ranged, mut fail_anyway) =
        (Vec::from_iter(keys.map(|key| (key, Vec::new()))), Vec::new(), Vec::new());
    for (measured, row) in all.iter().zip(0..) {
        let mut result = parsed(measured);
        for (key, column) in &mut columns {
            column.push(
                result
                    .as_mut()
                    .and_then(|it: &mut Value| it.get_mut(*key))
                    .map(Value::take)
                    .unwrap_or_default(),
            );
        }
        if gauge.bounds.is_some() {
            let grounds = gauge.grounds(measured);
            ranged.push(grounds.value);
            fail_anyway.extend(grounds.rule.map(|_| row));
        }
    }
    let statistic = |(key, column): (&str, Vec<Value>)| {
        let is_count = column.iter().all(|it| it.is_null() || it.is_i64());
        let label = |value: Value| {
            (!value.is_null())
                .then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        };
        let values = match column.iter().any(Value::is_number) {
            true => Values::Numbers(column.iter().map(Value::as_f64).collect()),
            false => Values::Labels(column.into_iter().map(label).collect()),
        };
        Statistic { name: key.to_owned(), values, is_count, range: None }
    };
    let mut statistics: Vec<_> = columns.into_iter().map(statistic).collect();
    if let (Some(range), Some(name)) = (own_range(gauge, fail_anyway), gauge.statistic.clone()) {
        statistics.retain(|other| other.name != name);
        let is_count = range.min.is_integer && ranged.iter().flatten().all(|it| it.fract() == 0.0);
        statistics.push(Statistic {
            name,
            values: Values::Numbers(ranged),
            is_count,
            range: Some(range),
        });
    }
    statistics
}

fn own_range(gauge: &Gauge, fail_anyway: Vec<u32>) -> Option<Range> {
    range(gauge, gauge.bounds?, &gauge.rules, fail_anyway)
}

/// `names` are the arguments that set its ends.
fn range(
    gauge: &Gauge,
    bounds: Bounds,
    names: &[Option<String>; 2],
    fail_anyway: Vec<u32>,
) -> Option<Range> {
    let arguments = &gauge.call.as_ref()?.function.definition.arguments;
    let [min, max] = [0, 1].map(|end| {
        let ((value, is_closed), argument) = (bounds.ends()[end], names[end].clone());
        let is_integer = arguments
            .iter()
            .any(|it| Some(&it.name) == argument.as_ref() && it.type_name.starts_with("integer"));
        End { argument, is_integer, value, is_closed }
    });
    Some(Range {
        min,
        max,
        is_reversed: bounds.is_reversed(),
        needs_all: bounds.needs_all(),
        fail_anyway,
    })
}
