"""Write the character tables in udfs/text/src/tables from the libraries that define them.

Run it with the Python 3.11 of a Data-Juicer 1.6.1 installation:

    python scripts/generate-text-tables.py
"""

import importlib
import re
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable
from html.entities import html5
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

TABLES = Path(__file__).resolve().parent.parent / "udfs/text/src/tables"
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF]
VERSIONS = {"py-data-juicer": "1.6.1", "emoji": "2.2.0", "ftfy": "6.3.1"}
IMPORT_CHAR_SET = "use crate::char_set::CharSet;\n"


def escaped(text: str) -> str:
    """The inside of a Rust literal. Spaces are escaped too, so that wrapping spares them."""
    return "".join(
        c if "!" <= c <= "~" and c not in "\\'\"" else f"\\u{{{ord(c):x}}}" for c in text
    )


def wrapped(items: Iterable[str]) -> str:
    body = " ".join(f"{item}," for item in items)
    return textwrap.fill(
        body, 100, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False
    )


def char_set(name: str, doc: str, contains: Callable[[str], object]) -> str:
    codes = [ord(character) for character in CHARACTERS if contains(character)]
    runs = [
        [code for _, code in run] for _, run in groupby(enumerate(codes), lambda p: p[1] - p[0])
    ]
    ranges = wrapped(f"({run[0]:#x},{run[-1]:#x})" for run in runs)
    return f"/// {doc}\npub static {name}: CharSet = CharSet::new(&[\n{ranges}\n]);\n"


def write(name: str, doc: str, items: Iterable[str]) -> None:
    head = f"//! {doc}\n//!\n//! Written by `scripts/generate-text-tables.py`. Do not edit.\n"
    (TABLES / name).write_text("\n".join([head, *items]), encoding="utf-8")


def write_unicode() -> None:
    # Python does not expose these two properties, but its final sigma depends on nothing else.
    def ends_word(before: str) -> bool:
        return f"{before}\N{GREEK CAPITAL LETTER SIGMA}".lower().endswith("\u03c2")

    def is_case_ignorable(character: str) -> bool:
        return ends_word(f"a{character}") and not ends_word(character)

    def is_assigned(character: str) -> bool:
        return unicodedata.category(character) != "Cn"

    sets = [
        char_set("ALPHANUMERIC", "`str.isalnum`.", str.isalnum),
        char_set("DECIMAL", "`str.isdecimal`, and `\\d` in the `re` module.", str.isdecimal),
        char_set("HAS_LOWERCASE", "What `str.lower` changes.", lambda c: c.lower() != c),
        char_set("CASED", "Cased and not case-ignorable.", ends_word),
        char_set("CASE_IGNORABLE", "What the final sigma rule looks past.", is_case_ignorable),
        char_set("ASSIGNED", "Every category but Cn.", is_assigned),
    ]
    write(
        "unicode.rs", "Classes of Unicode 14.0, as Python 3.11 has them.", [IMPORT_CHAR_SET, *sets]
    )


def write_regex() -> None:
    regex = importlib.import_module("regex")
    sets = [
        char_set("WORD", "`\\w`.", regex.compile(r"\w").match),
        char_set("DIGIT", "`\\d`.", regex.compile(r"\d").match),
        char_set("PUNCTUATION", "`\\p{P}`.", regex.compile(r"\p{P}").match),
    ]
    doc = f"Classes of Python's `regex` module {version('regex')}, which has its own Unicode data."
    write("regex_module.rs", doc, [IMPORT_CHAR_SET, *sets])


def write_special() -> None:
    module = importlib.import_module("data_juicer.ops.common.special_characters")
    doc = "ASCII punctuation, digits and whitespace, emoji, and assorted symbols and letters."
    special = char_set("SPECIAL", doc, module.SPECIAL_CHARACTERS.__contains__)
    credit = "The special characters of Data-Juicer 1.6.1 (Apache-2.0), with emoji 2.2.0 (BSD)."
    write("special.rs", credit, [IMPORT_CHAR_SET, special])


def mark(entity: str) -> str:
    """The last column of a named reference, if it has one."""
    if f"{entity};" not in html5:
        return "\tftfy"
    return "\tbare" if entity in html5 else ""


def write_ftfy() -> None:
    chardata = importlib.import_module("ftfy.chardata")
    fixes = importlib.import_module("ftfy.fixes")

    def replacement(text: str) -> str:
        text = fixes.fix_latin_ligatures(fixes.fix_c1_controls(text))
        return str(fixes.fix_line_breaks(fixes.uncurl_quotes(fixes.fix_character_width(text))))

    pairs = wrapped(
        f"('{escaped(old)}',\"{escaped(new)}\")"
        for old in CHARACTERS
        if (new := replacement(old)) != old
    )
    doc = "C1 controls, ligatures, wide and narrow forms, curly quotes and line breaks. Sorted."
    items = [
        IMPORT_CHAR_SET,
        f"/// {doc}\npub static REPLACEMENTS: &[(char, &str)] = &[\n{pairs}\n];\n",
        char_set("CONTROLS", "What is removed.", lambda c: ord(c) in chardata.CONTROL_CHARS),
    ]
    # Each sequence that ftfy finds bad has one of these, so ordinary Greek and Cyrillic are spared.
    categories = importlib.import_module("ftfy.badness").MOJIBAKE_CATEGORIES
    rare = "".join(members for name, members in categories.items() if "common" not in name)
    signs = re.compile(f"[{rare}\N{CYRILLIC CAPITAL LETTER DJE}]")
    items.append(char_set("SIGNS_OF_MOJIBAKE", "A text with none of these is sound.", signs.match))
    for name, clue, role in [
        ("LEADS_TWO", "first_of_2", "the first of two UTF-8 bytes"),
        ("LEADS_THREE", "first_of_3", "the first of three UTF-8 bytes"),
        ("LEADS_FOUR", "first_of_4", "the first of four UTF-8 bytes"),
        ("CONTINUES", "continuation", "a later UTF-8 byte"),
        ("SURELY_CONTINUES", "continuation_strict", "a later UTF-8 byte, and is rare otherwise"),
    ]:
        members = re.compile(f"[{chardata.UTF8_CLUES[f'utf8_{clue}']}]")
        items.append(char_set(name, f"What a code page makes of {role}.", members.match))
    for encoding in chardata.CHARMAP_ENCODINGS:
        name = encoding.removeprefix("sloppy-").replace("-", "_").upper()
        upper_half = bytes(range(0x80, 0x100)).decode(encoding)
        table = wrapped(f"'{escaped(character)}'" for character in upper_half)
        items.append(
            f"/// The bytes from 0x80 up in `{encoding}`.\n"
            f"pub static {name}: [char; 128] = [\n{table}\n];\n"
        )
    write("ftfy.rs", "The tables of ftfy 6.3.1 (Apache-2.0), by Robyn Speer.", items)

    lines = [
        f"{entity[1:-1]}\t{' '.join(f'{ord(c):x}' for c in text)}{mark(entity[1:-1])}\n"
        for entity, text in sorted(chardata.HTML_ENTITIES.items())
    ]
    (TABLES / "entities.tsv").write_text("".join(lines), encoding="utf-8")


def main() -> None:
    if unicodedata.unidata_version != "14.0.0":
        sys.exit(f"needs Python 3.11 for Unicode 14.0.0, found {unicodedata.unidata_version}")
    for package, wanted in VERSIONS.items():
        if version(package) != wanted:
            sys.exit(f"needs {package} {wanted}, found {version(package)}")
    write_unicode()
    write_regex()
    write_special()
    write_ftfy()


if __name__ == "__main__":
    main()
