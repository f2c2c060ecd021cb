//! Image operators in SQL and recipes: their inputs, bad files, new files and limits.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::scratch::{Outcome, Scratch, column, lines, repository};

/// A folder with the synthetic `images/`, and an `in.jsonl` with a row for each of `images`.
pub fn scratch_of(images: impl IntoIterator<Item = Value>) -> Scratch {
    let row = |(images, id)| json!({"id": id, "text": "<__dj__image>", "images": images});
    let scratch = Scratch::with("in.jsonl", lines(images.into_iter().zip(0..).map(row)));
    symlink(repository("tests/conformance/inputs/images"), scratch.path("images")).unwrap();
    scratch
}

pub fn image(name: &str) -> Vec<u8> {
    fs::read(repository("tests/conformance/inputs/images").join(name)).unwrap()
}

/// Why each row of the last recipe was rejected.
pub fn reasons(scratch: &Scratch) -> Vec<String> {
    scratch.rows("out/_o.run/rejected.jsonl").iter().map(|it| it["reason"].to_string()).collect()
}

fn hex(bytes: &[u8]) -> String {
    format!("X'{}'", String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))))
}

#[test]
fn one_broken_file_costs_one_row_at_any_thread_count() {
    let path = |row| json!([if row == 5 { "in.jsonl" } else { "images/scene_baseline.jpg" }]);
    let (scratch, mut outputs) = (scratch_of((0..1200).map(path)), Vec::new());
    for threads in ["1", "2", "7"] {
        let steps = "process: [image_aspect_ratio_filter, image_shape_filter, image_size_filter]";
        scratch.recipe(steps, &["--threads", threads]).ok();
        assert_eq!(scratch.totals(), [1200, 1199, 0, 1]);
        outputs.push((scratch.read("out/o.jsonl"), reasons(&scratch)));
    }
    assert!(outputs.iter().all(|it| *it == outputs[0]));
    assert!(outputs[0].1[0].contains("in.jsonl: it is not a JPEG"), "{:?}", outputs[0].1);
}

#[test]
fn a_bad_image_is_rejected_alike_by_its_header_and_by_decoding() {
    let whole =
        ["scene_baseline.jpg", "progressive.jpg", "scene.png", "lossy.webp", "scene_copy.bmp"];
    let names = whole.iter().chain(&[
        "empty.jpg",
        "absent.jpg",
        "images",
        "trailer.jpg",
        "images/png_named.jpg",
    ]);
    let scratch = scratch_of(names.map(|name| json!([name])));
    whole.iter().for_each(|name| scratch.write(name, &image(name)[..image(name).len() * 3 / 4]));
    scratch.write("empty.jpg", "");
    scratch.write("trailer.jpg", [image("scene_baseline.jpg"), b"more data".to_vec()].concat());
    for step in ["image_shape_filter", "image_deduplicator", "image_blur_mapper"] {
        scratch.recipe(&format!("process: [{step}]"), &[]).ok();
        assert_eq!(column(&scratch.rows("out/o.jsonl"), "id"), json!([8, 9]), "{step}");
        let reasons = reasons(&scratch);
        for (row, words) in [(0, "cut short"), (6, "No such file"), (7, "not a regular file")] {
            assert!(reasons[row].contains(words), "{}", reasons[row]);
        }
    }
}

#[test]
fn an_image_past_a_limit_is_refused_from_its_header() {
    let mut huge = image("scene_baseline.jpg");
    let frame = huge.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    huge[frame + 5..frame + 9].copy_from_slice(&[0x30, 0, 0x30, 0]);
    let scratch = scratch_of([json!(["huge.jpg"]), json!(["images/pixel.png"])]);
    scratch.write("huge.jpg", huge);
    scratch.recipe("process: [image_deduplicator]", &["--memory-limit", "256M"]).ok();
    assert!(reasons(&scratch)[0].contains("needs 432.0 MiB, over the memory limit"));
    let mut command = scratch.command(&["process", "--config", "recipe.yaml"]);
    Outcome::of(command.env("DJ_SQL_MAX_PIXELS", "1000000")).ok();
    assert!(reasons(&scratch)[0].contains("12288x12288, over the limit of 1000000 pixels"));
}

#[test]
fn an_image_is_a_path_bytes_a_struct_or_a_list() {
    let (scratch, bytes) = (scratch_of([]), hex(&image("scene_exif6.jpg")));
    let measure = |value: &str| {
        let sql = format!(
            "SELECT image_width(it) AS width, image_sizes(it) AS size FROM (SELECT {value} AS it)"
        );
        scratch.query(&sql).remove(0)
    };
    let size = image("scene_exif6.jpg").len();
    for value in [
        "'images/scene_exif6.jpg'",
        "['images/scene_exif6.jpg']",
        &format!("{{bytes: {bytes}, path: 'other.jpg'}}"),
        "[{bytes: NULL, path: 'images/scene_exif6.jpg'}]",
    ] {
        assert_eq!(measure(value), json!({"width": [96], "size": [size]}));
    }
    // As in Data-Juicer, EXIF does not turn plain bytes.
    assert_eq!(measure(&bytes), json!({"width": [64], "size": [size]}));
    assert_eq!(measure("CAST(NULL AS TEXT)"), json!({"width": null, "size": null}));
    scratch.sql("SELECT image_width(1)").fails(1, &["must be an image"]);
}

#[test]
fn a_recipe_takes_data_juicer_s_column_of_bytes_where_a_row_has_them() {
    let (scratch, banner) = (scratch_of([]), hex(&image("banner.png")));
    scratch.query(&format!(
        "COPY (SELECT * FROM (VALUES (0, '', ['absent.png'], [{banner}]), (1, '', ['images/banner.png'], NULL), \
         (2, '', ['images/scene.png'], [])) AS t(id, text, images, image_bytes)) TO 'in.parquet'"
    ));
    let steps = "process: [image_shape_filter: {min_width: 200}, image_deduplicator, image_blur_mapper: {p: 1}]";
    let rows = scratch.recipe_and_its_sql(&format!("dataset_path: in.parquet\n{steps}"));
    assert_eq!((column(&rows, "id"), scratch.totals()), (json!([0]), [3, 1, 2, 0]));
    assert_eq!(image::image_dimensions(rows[0]["images"][0].as_str().unwrap()).unwrap().0, 210);
}

#[test]
fn a_row_without_images_passes_every_step_untouched() {
    let scratch = scratch_of([json!([]), json!(null), json!(["images/scene.png"]), json!([])]);
    let steps =
        "process: [image_subplot_filter, image_shape_filter: {min_width: 999}, image_deduplicator]";
    let rows = scratch.recipe_and_its_sql(&format!("keep_stats_in_res_ds: true\n{steps}"));
    assert_eq!(column(&rows, "images"), json!([[], null, []]));
    let stats = &rows[1]["__dj__stats__"];
    assert_eq!([&stats["image_width"], &stats["subplot_detected"]], [&json!([]), &json!(false)]);
    let dropped =
        scratch.query("SELECT statistic, value, bound, rule FROM 'out/_o.run/dropped.parquet'");
    assert_eq!(
        dropped,
        [json!({"statistic": "image_width", "value": 96.0, "bound": 999.0, "rule": "min_width"})]
    );
}

#[test]
fn near_duplicates_go_by_their_distance() {
    let names = ["scene.png", "scene_brighter.png", "scene_mirrored.png", "scene_copy.bmp"];
    let scratch = scratch_of(names.map(|name| json!([format!("images/{name}")])));
    let kept = |distance: u32| {
        let sql = format!(
            "SELECT id FROM image_deduplicator('in.jsonl', hamming_distance => {distance})"
        );
        column(&scratch.query(&sql), "id")
    };
    // The first two hashes are f3d84478a3c3dc3c and f3d8447823c7dc3c.
    assert_eq!([0, 1, 2].map(kept), [json!([0, 1, 2]), json!([0, 1, 2]), json!([0, 2])]);
    assert_eq!(scratch.steps(), ["image_deduplicator 4>2"]);
}

#[test]
fn new_files_have_stable_names_in_the_folder_that_comes_first() {
    let scratch = scratch_of([json!(["a/0.png"]), json!(["b/0.png"])]);
    scratch.write("a/0.png", image("scene.png"));
    scratch.write("b/0.png", image("banner.png"));
    let made = |argument: &str, variable: &str| {
        scratch
            .recipe(
                &format!("process: [image_blur_mapper: {{p: 1, {argument}}}]"),
                &["--print-sql"],
            )
            .ok();
        let mut command = scratch.command(&["process", "--config", "recipe.yaml"]);
        Outcome::of(command.env("DJ_PRODUCED_DATA_DIR", variable)).ok();
        let path = |row: &Value| std::path::PathBuf::from(row["images"][0].as_str().unwrap());
        Vec::from_iter(scratch.rows("out/o.jsonl").iter().map(path))
    };
    let first = made("", "");
    assert_ne!(first[0], first[1]);
    for (argument, variable, folder) in [
        ("", "", "out/__dj__produced_data__/image_blur_mapper"),
        ("", "chosen", "chosen/image_blur_mapper"),
        ("save_dir: own", "chosen", "own"),
    ] {
        let expected = first
            .iter()
            .map(|it| scratch.path(folder).canonicalize().unwrap().join(it.file_name().unwrap()));
        assert_eq!(made(argument, variable), Vec::from_iter(expected));
        assert_eq!(scratch.names_in(folder).len(), 2);
    }
    assert_ne!(made("radius: 3", "")[0], first[0]);
}

#[test]
fn a_later_step_reads_the_new_file_and_the_row_remembers_the_old() {
    let scratch = scratch_of([json!(["images/scene.png"])]);
    let steps =
        "process: [image_blur_mapper: {p: 1}, image_blur_mapper: {p: 0}, image_size_filter]";
    let row = scratch.recipe_and_its_sql(&format!("keep_stats_in_res_ds: true\n{steps}")).remove(0);
    let size = fs::metadata(row["images"][0].as_str().unwrap()).unwrap().len();
    assert_eq!(row["__dj__stats__"]["image_sizes"], json!([size]));
    assert!(
        row["__dj__source_file__"][0].as_str().unwrap().ends_with("/images/scene.png"),
        "{row}"
    );
}

#[test]
fn a_recipe_s_special_tokens_reach_its_steps() {
    let scratch = scratch_of([json!(["images/scene.png"])]);
    let step = format!(
        "image_text_similarity_filter: {{hf_clip: {}/clip, min_score: -1}}",
        *crate::model_recipes::CHECKPOINTS
    );
    let scores = |keys: &str| {
        scratch.recipe(&format!("keep_stats_in_res_ds: true\n{keys}\nprocess: [{step}]"), &[]).ok();
        scratch.rows("out/o.jsonl")[0]["__dj__stats__"]["image_text_similarity"].clone()
    };
    let usual = scores("");
    assert_eq!(
        (usual.as_array().unwrap().len(), scores("image_special_token: <image>")),
        (1, json!([]))
    );
    scratch.write("in.jsonl", scratch.read("in.jsonl").replace("<__dj__image>", "<image>"));
    assert_eq!(scores("image_special_token: <image>"), usual);
}
