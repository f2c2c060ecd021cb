//! Drives pages in Chromium, and checks what they count. Run `scripts/install-browser` first.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use dj_sql_report::{Analysis, Texts, Work};
use serde_json::{Value, json};

use crate::samples::{awkward, large, ordinary, split};
use crate::steps::verdicts;

/// What the page should show with these bounds, worked out row by row from the values themselves.
fn expected(analysis: &Analysis, bounds: &Value) -> Value {
    let section = &analysis.sections[0];
    let mut sound: HashSet<u32> = (0..section.bytes.len() as u32).collect();
    sound.retain(|row| !section.rejected.contains(row));
    let (mut rows, mut sizes) = (sound.clone(), &section.bytes);
    let (mut here, mut drops) = (Vec::new(), Vec::<HashSet<u32>>::new());
    let (mut has_moved, mut is_estimate) = (false, false);
    for step in &section.steps {
        sound.retain(|row| !step.rejected.contains(row));
        rows.retain(|row| sound.contains(row));
        match &step.work {
            Work::Maps { bytes, .. } => sizes = bytes,
            Work::Filters { statistics, passes } => {
                let mut passes = passes.clone();
                if let Some(arguments) = bounds.get(step.number.to_string()) {
                    let statistic = statistics.last().unwrap();
                    let mut range = statistic.range.clone().unwrap();
                    for end in [&mut range.min, &mut range.max] {
                        let Some(text) =
                            end.argument.as_ref().and_then(|name| arguments[name].as_str())
                        else {
                            continue;
                        };
                        assert!(!end.is_integer || text.parse::<u64>().is_ok(), "{bounds}");
                        end.value = text.parse().unwrap();
                    }
                    passes = verdicts(&statistic.values, &range);
                    has_moved = true;
                }
                rows.retain(|row| passes[*row as usize]);
                drops.push(sound.iter().copied().filter(|row| !passes[*row as usize]).collect());
                here.push([step.number, rows.len()]);
            }
            Work::Chooses { removed } => {
                let mut clusters = rows.clone();
                for (row, stayed) in removed {
                    if rows.contains(row) && !clusters.insert(stayed.unwrap()) {
                        rows.remove(row);
                    }
                }
                is_estimate |= has_moved;
                here.push([step.number, rows.len()]);
            }
            Work::Reshapes => unreachable!(),
        }
    }
    let overlap = |(index, own): (usize, &HashSet<u32>)| {
        let others =
            || drops.iter().enumerate().filter(|(other, _)| *other != index).map(|(_, rows)| rows);
        let only = own.iter().filter(|row| others().all(|other| !other.contains(row))).count();
        [own.len(), only]
            .into_iter()
            .chain(others().map(|other| own.intersection(other).count()))
            .collect()
    };
    let overlap: Vec<Vec<usize>> = drops.iter().enumerate().map(overlap).collect();
    let bytes: u32 = rows.iter().map(|row| sizes[*row as usize]).sum();
    json!({"kept": rows.len(), "is_estimate": is_estimate, "here": here, "overlap": overlap, "bytes": bytes})
}

#[test]
fn pages_draw_and_count_exactly_in_a_browser() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pages");
    std::fs::create_dir_all(&folder).unwrap();
    let bare = |analysis| (analysis, Texts::default());
    let pages = [
        ("ordinary", ordinary(3000)),
        ("awkward", awkward()),
        ("split", bare(split())),
        ("thinned", bare(large(250_000, 30))),
        ("empty", ordinary(0)),
        ("nothing", bare(Analysis::default())),
    ];
    for (name, (analysis, texts)) in &pages {
        std::fs::write(folder.join(format!("{name}.html")), analysis.page(texts)).unwrap();
    }
    let script = r#"cd ../.. && source scripts/env.sh &&
        "$DJ_SQL_HOME/browser/bin/python" -B tests/browser/synthetic.py "$0""#;
    let output = Command::new("bash").args(["-c", script]).arg(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let mut counts = HashSet::new();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let shown: Value = serde_json::from_str(line).unwrap();
        let (_, (analysis, _)) = pages.iter().find(|(name, _)| shown["page"] == *name).unwrap();
        let expected = expected(analysis, &shown["bounds"]);
        for key in ["kept", "is_estimate", "here", "overlap"] {
            assert_eq!(shown[key], expected[key], "{key} with {}", shown["bounds"]);
        }
        let (size, unit) = shown["text"].as_str().unwrap().split_once(' ').unwrap();
        let unit =
            1000f64.powi(["B", "kB", "MB"].iter().position(|name| *name == unit).unwrap() as i32);
        let error = size.parse::<f64>().unwrap() - expected["bytes"].as_f64().unwrap() / unit;
        assert!(error.abs() < 0.051, "{line}");
        counts.insert(shown["kept"].as_u64());
    }
    assert!(counts.len() > 25, "the moves gave only {} different counts", counts.len());
}
