//! A result in a frame that fits the terminal, or a field to a line.

use crate::style::{Palette, Style};
use crate::text::{beginning, padded, paragraphs, shortened, width, wrapped};

/// Text is squeezed no further than this before columns are left out.
const LEAST_WIDTH: usize = 14;
/// A result with few rows may wrap its cells to fill so many lines.
const WRAPPED_LINES: usize = 20;
/// A rule and a space on each side of a cell.
const FRAME: usize = 3;

/// The head of a column.
pub struct Column {
    /// Its name.
    pub name: String,
    /// Its type, in a word.
    pub kind: String,
    /// Whether it is flush right, and must not lose digits.
    pub is_number: bool,
}

/// A value.
pub enum Cell {
    /// None.
    Null,
    /// Any value, as text.
    Text(String),
    /// The start of a long value, and its length, which is the last to be cut.
    Abridged(String, String),
}

impl Cell {
    fn text(&self, room: usize) -> String {
        match self {
            Self::Null => "NULL".to_owned(),
            Self::Text(text) => beginning(text, room),
            Self::Abridged(start, length) => beginning(&format!("{start} {length}"), room),
        }
    }

    fn lines(&self, room: usize, most: usize) -> Vec<String> {
        match self {
            Self::Abridged(start, length) if room > width(length) + 1 => {
                vec![format!("{} {length}", shortened(start, room - width(length) - 1))]
            }
            _ => wrapped(&self.text(room * most), room, most),
        }
    }
}

/// Rows, and how to draw them.
pub struct Grid<'a> {
    /// The columns.
    pub columns: &'a [Column],
    /// The rows, each with a cell for each column.
    pub rows: &'a [Vec<Cell>],
    /// The terminal's width.
    pub room: usize,
    /// Its colours.
    pub palette: Palette,
}

/// The index of a column and its width. One without an index stands for those that are left out.
type Slot = (Option<usize>, usize);

impl Grid<'_> {
    /// The least width of a column, and the width at which nothing in it is cut.
    fn needs(&self, index: usize) -> (usize, usize) {
        let Column { name, kind, is_number } = &self.columns[index];
        let cells = self.rows.iter().map(|row| width(&row[index].text(self.room)));
        let cells = cells.max().unwrap_or(0);
        let whole = cells.max(width(&beginning(name, self.room))).max(width(kind)).max(1);
        (whole.min(LEAST_WIDTH).max(if *is_number { cells } else { 0 }), whole)
    }

    fn slots(&self) -> Vec<Slot> {
        let count = self.columns.len();
        let needs: Vec<_> = (0..count).map(|index| self.needs(index)).collect();
        let cost = |index: usize| needs[index].0 + FRAME;
        let mut free = self.room.saturating_sub(1);
        let mut shown: Vec<usize> = (0..count).collect();
        if count > 1 && (0..count).map(cost).sum::<usize>() > free {
            free = free.saturating_sub(1 + FRAME);
            // From both ends in turn. The first is shown however little room there is.
            let turns = (0..count).map(|at| if at % 2 == 0 { at / 2 } else { count - 1 - at / 2 });
            let mut used = 0;
            let fits = |index: &usize| {
                used += cost(*index);
                *index == 0 || used <= free
            };
            shown = turns.take_while(fits).collect();
            shown.sort_unstable();
        }
        free = free.saturating_sub(FRAME * shown.len());
        let mut widths: Vec<usize> = shown.iter().map(|it| needs[*it].0.min(free).max(1)).collect();
        for _ in widths.iter().sum()..free {
            let wanting = (0..shown.len()).filter(|at| widths[*at] < needs[shown[*at]].1);
            let Some(narrowest) = wanting.min_by_key(|at| widths[*at]) else { break };
            widths[narrowest] += 1;
        }
        let mut slots: Vec<Slot> = shown.iter().copied().map(Some).zip(widths).collect();
        if shown.len() < count {
            slots.insert(shown.len().div_ceil(2), (None, 1));
        }
        slots
    }

    fn rule(&self, slots: &[Slot], [left, middle, right]: [&str; 3]) -> String {
        let parts: Vec<_> = slots.iter().map(|(_, room)| "─".repeat(room + 2)).collect();
        self.palette.paint(Style::Faint, &format!("{left}{}{right}", parts.join(middle))) + "\n"
    }

    /// The lines of one row. `cell` gives those of a column at a width, and their style.
    fn row(
        &self,
        slots: &[Slot],
        cell: impl Fn(usize, usize) -> (Vec<String>, Option<Style>),
    ) -> Vec<String> {
        let gap = || (vec!["…".to_owned()], Some(Style::Faint));
        let cells = slots.iter().map(|(index, room)| index.map_or_else(gap, |it| cell(it, *room)));
        let (cells, bar): (Vec<_>, _) = (cells.collect(), self.palette.paint(Style::Faint, "│"));
        let line = |number: usize| {
            let parts = slots.iter().zip(&cells).map(|((index, room), (lines, style))| {
                let is_number = index.is_some_and(|it| self.columns[it].is_number);
                let text = padded(lines.get(number).map_or("", |it| it), *room, is_number);
                let text = style.map(|it| self.palette.paint(it, &text)).unwrap_or(text);
                format!(" {text} {bar}")
            });
            format!("{bar}{}\n", parts.collect::<String>())
        };
        (0..cells.iter().map(|(lines, _)| lines.len()).max().unwrap_or(0)).map(line).collect()
    }

    /// The table, and how many of the columns it shows.
    pub fn framed(&self) -> (String, usize) {
        let (slots, most) = (self.slots(), (WRAPPED_LINES / self.rows.len().max(1)).max(1));
        let head = |text: fn(&Column) -> &String, style| {
            let cell =
                |at: usize, room| (vec![shortened(text(&self.columns[at]), room)], Some(style));
            self.row(&slots, cell).concat()
        };
        let row = |cells: &Vec<Cell>| {
            self.row(&slots, |at, room| {
                (
                    cells[at].lines(room, most),
                    matches!(cells[at], Cell::Null).then_some(Style::Faint),
                )
            })
        };
        let rows: Vec<Vec<String>> = self.rows.iter().map(row).collect();
        let rule = self.rule(&slots, ["├", "┼", "┤"]);
        let between = if rows.iter().any(|lines| lines.len() > 1) { &rule } else { "" };
        let text = [
            self.rule(&slots, ["┌", "┬", "┐"]),
            head(|column| &column.name, Style::Strong),
            head(|column| &column.kind, Style::Faint),
            if rows.is_empty() { String::new() } else { rule.clone() },
            rows.iter().map(|lines| lines.concat()).collect::<Vec<_>>().join(between),
            self.rule(&slots, ["└", "┴", "┘"]),
        ];
        (text.concat(), slots.iter().filter(|(index, _)| index.is_some()).count())
    }

    /// Each field after its name, with all of its text, and an empty line after each row.
    pub fn listed(&self) -> String {
        let names: Vec<_> =
            self.columns.iter().map(|it| shortened(&it.name, self.room / 3)).collect();
        let widest = names.iter().map(|name| width(name)).max().unwrap_or(0);
        let field = |(name, cell): (&String, &Cell)| {
            let text = match cell {
                Cell::Text(text) => paragraphs(text, widest + 2, self.room),
                other => paragraphs(&other.text(usize::MAX), widest + 2, self.room),
            };
            let name = self.palette.paint(Style::Strong, &padded(name, widest, true));
            name + text.strip_prefix(&" ".repeat(widest)).unwrap_or(&text)
        };
        let row = |row| names.iter().zip(row).map(field).collect::<String>() + "\n";
        self.rows.iter().map(row).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::escape::is_active;
    use crate::jumbles;

    fn column(name: &str, kind: &str) -> Column {
        Column { name: name.to_owned(), kind: kind.to_owned(), is_number: kind == "int" }
    }

    fn grid<'a>(columns: &'a [Column], rows: &'a [Vec<Cell>], room: usize) -> Grid<'a> {
        Grid { columns, rows, room, palette: Palette::default() }
    }

    fn text(text: &str) -> Cell {
        Cell::Text(text.to_owned())
    }

    #[test]
    fn long_text_wraps_and_a_vector_keeps_its_length() {
        let columns = [column("id", "int"), column("text", "text"), column("v", "float[]")];
        let vector = Cell::Abridged("[0.25, 0.5, 0.75, …]".to_owned(), "×384".to_owned());
        let rows = [
            vec![text("1"), text("山里的早晨很凉，雾气"), vector],
            vec![text("22"), text("short"), Cell::Null],
        ];
        let expected = "\
┌─────┬─────────────────┬────────────────┐
│  id │ text            │ v              │
│ int │ text            │ float[]        │
├─────┼─────────────────┼────────────────┤
│   1 │ 山里的早晨很凉  │ [0.25, 0… ×384 │
│     │ ，雾气          │                │
├─────┼─────────────────┼────────────────┤
│  22 │ short           │ NULL           │
└─────┴─────────────────┴────────────────┘
";
        assert_eq!(grid(&columns, &rows, 42).framed(), (expected.to_owned(), 3));
    }

    #[test]
    fn middle_columns_are_left_out_before_a_number_is_cut() {
        let columns: Vec<_> = (0..9).map(|index| column(&format!("c{index}"), "int")).collect();
        let rows = [(0..9).map(|index| text(&format!("{index}234567890123456"))).collect()];
        let (table, shown) = grid(&columns, &rows, 70).framed();
        assert!(table.contains("│ 0234567890123456 │ 1234567890123456 │ … │ 8234567890123456 │"));
        assert_eq!(shown, 3);
    }

    #[test]
    fn a_list_shows_all_of_each_field() {
        let columns = [column("id", "int"), column("text", "text")];
        let rows = [vec![Cell::Null, text("one two three four\nfive\x07")]];
        let expected = "  id  NULL\ntext  one two three\n      four\n      five\\u{7}\n\n";
        assert_eq!(grid(&columns, &rows, 20).listed(), expected);
    }

    #[test]
    fn any_table_fits_lines_up_and_is_harmless() {
        let pieces =
            ["word ", "你好", "👩‍🔬", "e\u{301}", "\x1b[2J", "\n", "\u{202e}", "\u{9b}", "لا"];
        let mut texts = jumbles(&pieces, 12);
        for room in 10..130 {
            let mut next = || texts.next().unwrap();
            let columns: Vec<_> = (0..1 + room % 11).map(|_| column(&next(), "text")).collect();
            let row = |_| columns.iter().map(|_| Cell::Text(next())).collect();
            let rows: Vec<_> = (0..room % 13).map(row).collect();
            let grid = grid(&columns, &rows, room);
            let (table, list) = (grid.framed().0, grid.listed());
            let first = width(table.lines().next().unwrap());
            assert!(first <= room && table.lines().all(|it| width(it) == first), "{table}");
            assert!(!(table + &list).replace('\n', "").contains(is_active));
        }
    }
}
