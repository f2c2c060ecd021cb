"""Write the character tables of the Gopher, C4 and FineWeb filters from spaCy and datatrove.

Run it with a Python 3.11 that has both:

    python scripts/generate-web-tables.py
"""

import importlib
import re
import sys
import unicodedata
from importlib.metadata import version

VERSIONS = {"spacy": "3.8.21", "datatrove": "0.10.1"}
tables = importlib.import_module("generate-text-tables")


def write(name: str, doc: str, items: list[str]) -> None:
    head = f"//! {doc}\n//!\n//! Written by `scripts/generate-web-tables.py`. Do not edit.\n"
    text = "\n".join([head, tables.IMPORT_CHAR_SET, *items])
    (tables.TABLES / name).write_text(text, encoding="utf-8")


def write_spacy() -> None:
    classes = importlib.import_module("spacy.lang.char_classes")
    is_punct = importlib.import_module("spacy.lang.lex_attrs").is_punct
    english = importlib.import_module("spacy").blank("en")
    tokenizer, ends = english.tokenizer, english.add_pipe("sentencizer").punct_chars

    def sheds_full_stop(character: str) -> bool:
        return character != "." and bool(tokenizer.find_suffix(f"{character}."))

    sets = [
        ("LETTER", "Letters of the scripts that it knows.", re.compile(f"[{classes.ALPHA}]").match),
        ("LOWER", "Lower-case and uncased letters.", re.compile(f"[{classes.ALPHA_LOWER}]").match),
        ("UPPER", "Upper-case and uncased letters.", re.compile(f"[{classes.ALPHA_UPPER}]").match),
        ("ICON", "Dingbats, emoji and the like.", re.compile(f"[{classes.ICONS}]").match),
        ("QUOTE", "Quotation marks.", re.compile(f"[{classes.CONCAT_QUOTES}]").match),
        ("PREFIX", "What comes off the start of a word.", tokenizer.find_prefix),
        ("SUFFIX", "What comes off the end of any word.", tokenizer.find_suffix),
        ("BEFORE_FULL_STOP", "What a final full stop comes off.", sheds_full_stop),
        ("SENTENCE_END", "What ends a sentence.", ends.__contains__),
        ("PUNCTUATION", "The categories P of Unicode 14.0.", is_punct),
    ]
    names = {name.replace("\\", "") for name in [*classes.LIST_UNITS, *classes.LIST_CURRENCY, "+"]}
    units = tables.wrapped(f'"{tables.escaped(name)}"' for name in sorted(names))
    doc = "What comes off a number: units, currencies and the plus sign. Sorted."
    items = [tables.char_set(*arguments) for arguments in sets]
    items.append(f"/// {doc}\npub static UNITS: &[&str] = &[\n{units}\n];\n")
    write("spacy.rs", "The classes of the English tokenizer of spaCy 3.8 (MIT).", items)


def write_datatrove() -> None:
    text = importlib.import_module("datatrove.utils.text")
    sets = [
        ("SYMBOL", "A word made only of these does not count.", text.PUNCTUATION_SET.__contains__),
        ("TERMINAL", "What ends a sentence.", text.TERMINAL_PUNCTUATION.__contains__),
        ("ALPHABETIC", "`str.isalpha`.", str.isalpha),
    ]
    items = [tables.char_set(*arguments) for arguments in sets]
    write("datatrove.rs", "The classes that datatrove 0.10 (Apache-2.0) uses.", items)


def main() -> None:
    if unicodedata.unidata_version != "14.0.0":
        sys.exit(f"needs Python 3.11 for Unicode 14.0.0, found {unicodedata.unidata_version}")
    for package, wanted in VERSIONS.items():
        if version(package) != wanted:
            sys.exit(f"needs {package} {wanted}, found {version(package)}")
    write_spacy()
    write_datatrove()


if __name__ == "__main__":
    main()
