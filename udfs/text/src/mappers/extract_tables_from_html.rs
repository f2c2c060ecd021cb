use arrow_schema::{DataType, Field};
use dj_sql_core::{Analyzer, Document, Effect, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::html::soup::{self, Row, Tree};

/// The result may take this many bytes, and `GROWTH` for each byte of the text. A table or a cell
/// repeats all that is nested in it, so without a limit a small text could fill the memory.
const ALLOWANCE: usize = 32 << 20;
const GROWTH: usize = 16;

/// Lists the tables of an HTML text, each as rows of cells. A table includes the rows of those
/// nested in it, and a cell without an end tag includes the cells that follow it.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExtractTablesFromHtml {
    /// The name under which the tables are given.
    tables_field_name: String,
    /// Give each table as HTML, not as rows.
    retain_html_tags: bool,
    /// Whether rows that have a `th` are included. Tables given as HTML are always whole.
    include_header: bool,
}

impl Default for ExtractTablesFromHtml {
    fn default() -> Self {
        let tables_field_name = "html_tables".to_owned();
        Self { tables_field_name, retain_html_tags: false, include_header: true }
    }
}

impl Analyzer for ExtractTablesFromHtml {
    const NAME: &str = "extract_tables_from_html_mapper";
    const EFFECT: Effect = Effect::Label;

    fn output_type(&self) -> DataType {
        let depth = if self.retain_html_tags { 1 } else { 3 };
        let tables = (0..depth).fold(DataType::Utf8View, |item, _| DataType::new_list(item, true));
        DataType::Struct(vec![Field::new(&self.tables_field_name, tables, true)].into())
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let html = document.text();
        let tree = soup::tables(html, self.retain_html_tags).map_err(|cause| {
            OperatorError::new(format!("cannot read the text as HTML: {cause}"))
        })?;
        let tables = self.tables(&tree, ALLOWANCE + GROWTH * html.len()).ok_or_else(|| {
            OperatorError::new(
                "its tables are too large, because they or their cells nest deeply. \
                 Are end tags missing?",
            )
        })?;
        Ok(Value::from_iter([(&self.tables_field_name, tables)]))
    }
}

impl ExtractTablesFromHtml {
    /// The tables, unless they take more than `room` bytes.
    fn tables(&self, tree: &Tree, mut room: usize) -> Option<Value> {
        let mut copy = |range: &std::ops::Range<usize>| {
            room = room.checked_sub(size_of::<Value>() + range.len())?;
            Some(Value::from(&tree.content[range.clone()]))
        };
        if self.retain_html_tags {
            return tree.tables.iter().map(|table| copy(&table.content)).collect();
        }
        let is_wanted =
            |row: &Row| !row.cells.is_empty() && (self.include_header || !row.has_header);
        let rows: Vec<_> = tree.rows.iter().enumerate().filter(|(_, row)| is_wanted(row)).collect();
        let before = |index| rows.partition_point(|(at, _)| *at < index);
        let tables = tree.tables.iter().map(|it| &rows[before(it.rows.start)..before(it.rows.end)]);
        let mut cells =
            |(_, row): &(_, &Row)| row.cells.iter().map(&mut copy).collect::<Option<Value>>();
        tables
            .filter(|rows| !rows.is_empty())
            .map(|rows| rows.iter().map(&mut cells).collect::<Option<Value>>())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::analyze;

    fn tables(arguments: Value, html: &str) -> Value {
        analyze::<ExtractTablesFromHtml>(arguments, html).0["html_tables"].take()
    }

    fn rejection(html: &str) -> String {
        ExtractTablesFromHtml::default().analyze(&Document::new(html)).unwrap_err().to_string()
    }

    #[test]
    fn lists_rows_with_or_without_headers() {
        let html = "<TABLE><tr><th>Name</th></tr><tr><td> a <b>b</b> </td><td>&lt;<rt>x</rt></td>";
        assert_eq!(tables(json!({}), html), json!([[["Name"], ["ab", "<"]]]));
        let arguments = json!({"include_header": false, "tables_field_name": "t"});
        let (result, _) = analyze::<ExtractTablesFromHtml>(arguments, html);
        assert_eq!(result, json!({"t": [[["ab", "<"]]]}));
        assert_eq!(tables(json!({}), "<table></table> <td>a</td>"), json!([]));
    }

    #[test]
    fn what_is_nested_or_not_closed_is_repeated() {
        let nested = "<table><tr><td>a<table><tr><td>b</td></tr></table></td></tr></table>";
        assert_eq!(tables(json!({}), nested), json!([[["ab"], ["b"]], [["b"]]]));
        let unclosed = "<table><tr><td>a<td>b<tr><td>c</table>";
        assert_eq!(tables(json!({}), unclosed), json!([[["abc"], ["c"]]]));
    }

    #[test]
    fn writes_html_as_beautiful_soup_does() {
        let html = "<table ID=t class=' a  b' x='\"' id=u hidden>  \n <tr><td/><br>&nbsp;&x; &\
                    <!----><script>1<2</script><meta charset=latin1>";
        let expected = "<table class=\"a b\" hidden=\"\" id=\"u\" x='\"'>\n<tr><td></td><br/>\u{a0}\
                        &amp;x &amp;<!-- --><script>1<2</script><meta charset=\"utf-8\"/></tr></table>";
        assert_eq!(tables(json!({"retain_html_tags": true}), html), json!([expected]));
    }

    #[test]
    fn broken_markup_becomes_text_as_in_python() {
        let cell = |html| tables(json!({}), &format!("<table><tr><td>{html}"))[0][0][0].take();
        assert_eq!(cell("a <!-- b > <i>c"), "a <!-- b >c");
        assert_eq!(cell("&#; <i>a</i> &#; <i>b</i>"), "&#;a&#; <i>b</i>");
        assert_eq!(cell("<a b='>c<![CDATA[ d ]]><style>e"), "<a b='>cd");
    }

    #[test]
    fn rejects_what_python_rejects_and_what_would_not_end() {
        assert!(rejection("<![x] ").contains("`<![` starts neither"));
        assert!(rejection(&"<table><tr><td>text".repeat(2000)).contains("too large"));
        let endless = format!("<table>{}", "<a b='>' ".repeat(2000));
        assert!(rejection(&endless).contains("never end"));
    }

    #[test]
    fn the_type_follows_the_arguments() {
        let operator = ExtractTablesFromHtml { retain_html_tags: true, ..Default::default() };
        let field = Field::new("html_tables", DataType::new_list(DataType::Utf8View, true), true);
        assert_eq!(operator.output_type(), DataType::Struct(vec![field].into()));
    }
}
