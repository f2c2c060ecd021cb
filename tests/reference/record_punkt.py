"""Records NLTK's sentences with made-up Punkt parameters, for the tests in udfs/text.

Run it with NLTK installed. It downloads nothing, and rewrites punkt/ and punkt.json.
"""

import pickle
import random
from pathlib import Path

import nltk
from nltk.tabdata import TabEncoder
from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer
from recording import HERE, write

TEXTS = [
    "Dr. Okafor left at 5. The ferry was late. It sank etc. However, nobody swam.",
    'She said "Stop." Then (we all did.) Really?! Yes... The end. \n',
    "See fig. 3. May was wet. On 3. June it rained. J. Bach met J. The rest.",
    "An ex-Dr. came. « Él dijo. » Y se fue.” --Not so.\n\n\nNo period here",
]
PIECES = [
    *["Dr.", "dr.", "etc.", "ex-dr.", "J.", "é.", "3.", "-1,5."],
    *["The", "the", "However", "Bach", "May", "june", "Él", "x"],
    *[".", ".", "?", "!", "...", ",", ":", '"', "'", ")", "(", "”", "--", ";"],
    *[" "] * 14,
    *["\n", "\u00a0", "\x1c", ". . ."],
]


def parameters() -> PunktParameters:
    made = PunktParameters()
    made.abbrev_types = {"dr", "etc", "fig", "é", "т.е", "a\\b"}
    made.sent_starters = {"however", "él"}
    made.collocations = {("##number##", "may"), ("##number##", "june"), ("etc", "the")}
    # One word is also the name of a table.
    made.ortho_context.update(
        {"the": 0b0110010, "may": 0b0100100, "x": 0b10000, "ortho_context": 2}
    )
    return made


def write_tables(made: PunktParameters, folder: Path) -> None:
    encoder = TabEncoder()
    for name, text in {
        "abbrev_types.txt": encoder.set2txt(sorted(made.abbrev_types)),
        "sent_starters.txt": encoder.set2txt(sorted(made.sent_starters)),
        "collocations.tab": encoder.tups2tab(sorted(made.collocations)),
        "ortho_context.tab": encoder.ivdict2tab(made.ortho_context),
    }.items():
        (folder / name).write_text(text, encoding="utf-8")


def main() -> None:
    folder = HERE / "punkt"
    folder.mkdir(exist_ok=True)
    write_tables(parameters(), folder)
    tokenizer = PunktSentenceTokenizer(parameters())
    # NLTK publishes protocols 0 and 2, and Python now writes 4.
    for protocol in (0, 2, 4):
        (folder / f"{protocol}.pickle").write_bytes(pickle.dumps(tokenizer, protocol))
    chance = random.Random(0)
    texts = TEXTS + ["".join(chance.choices(PIECES, k=24)) for _ in range(150)]
    write("punkt.json", [nltk], [[text, tokenizer.tokenize(text)] for text in texts])


if __name__ == "__main__":
    main()
