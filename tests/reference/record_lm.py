"""Trains tiny KenLM and fastText models into lm/, and records what the libraries make of them.

It also records Data-Juicer's statistics, for which lm/ is a folder of stand-in models. Run it with
py-data-juicer, kenlm, sentencepiece and fasttext-numpy2 installed, and KenLM's `build_binary` on
the PATH.
"""

import ctypes
import importlib
import math
import os
import random
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import fasttext
import kenlm
import sentencepiece
from recording import HERE, write

FOLDER = HERE / "lm"
CORPUS = {
    "en": [
        "the tide turns and the boats sail",
        "the boats sail when the tide turns",
        "when the wind turns the boats stay",
        "the boats stay and the wind drops",
    ],
    "fr": ["la marée tourne et les bateaux partent", "les bateaux restent", "le vent tombe"],
    "de": ["die flut kommt und die boote fahren", "der wind dreht"],
    "zh": ["潮水 转向 船 出海", "风 停了 船 不走"],
    "el": ["η οδος και ο ανεμος"],
}
TEXTS = [
    *(lines[0] for lines in CORPUS.values()),
    "",
    " \t ",
    "and the wind turns the tide turns and the boats stay when the wind drops",
    "boats sail when the whale turns <unk> the boats <s> the tide",
    "The Boats SAIL\nΗ ΟΔΟΣ\r\n\nthe\x0btide\x0cturns\x1cand\x1fthe\x85wind\u2028drops\u2029",
    "the\u00a0boats\u3000sail \0 when the tide\0turns\nthe wind",
    "le vent __label__fr __label__no tombe </s> the boats sail",
    "a seventeen_letters and sixteen_letters_ \x01 😀 " + "marée" * 8,
]
LAYOUTS = {
    "probing": ["-p", "1.2", "probing"],
    "rest": ["-r", "LOWER", "probing"],
    "trie": ["-v", "trie"],
    "quantised": ["-q", "4", "-b", "3", "trie"],
    "array": ["-a", "64", "trie"],
    "quantised-array": ["-q", "5", "-a", "1", "-v", "trie"],
}
SUBWORDS = {"minn": 2, "maxn": 4, "bucket": 300}
CLASSIFIERS: dict[str, tuple[dict[str, Any], dict[str, Any] | None]] = {
    "lid.176.bin": ({"loss": "hs", "dim": 4, **SUBWORDS}, None),
    "softmax.bin": ({"loss": "softmax", "dim": 21}, None),
    "ova.bin": ({"loss": "ova", "dim": 2, "wordNgrams": 3, "bucket": 50}, None),
    "ns.ftz": ({"loss": "ns", "dim": 2, **SUBWORDS, "minn": 1}, {"dsub": 1}),
    "pruned.ftz": ({"dim": 3, "wordNgrams": 2, **SUBWORDS}, {"cutoff": 280, "qnorm": True}),
}
Ngram = tuple[str, ...]


def arpa(
    sentences: Iterable[list[str]], order: int, keeps: Callable[[Ngram], bool] = lambda _: True
) -> str:
    """A model with absolute discounting. An n-gram stays if `keeps` says so or it is a context."""
    counts: list[Counter[Ngram]] = [Counter() for _ in range(order)]
    for sentence in sentences:
        words = ["<s>", *sentence, "</s>"]
        for length, count in enumerate(counts, 1):
            count.update(zip(*(words[start:] for start in range(length)), strict=False))
    counts[0]["<unk>",] += 1
    chances: dict[Ngram, float] = {(): 1 / len(counts[0])}
    backoffs: dict[Ngram, float] = {}
    for count in counts:
        totals: Counter[Ngram] = Counter()
        for ngram, times in count.items():
            totals[ngram[:-1]] += times
        for context, kinds in Counter(ngram[:-1] for ngram in count).items():
            backoffs[context] = 0.75 * kinds / totals[context]
        for ngram, times in count.items():
            lower = backoffs[ngram[:-1]] * chances[ngram[1:]]
            chances[ngram] = (times - 0.75) / totals[ngram[:-1]] + lower
    sections: list[list[str]] = []
    contexts: set[Ngram] = set()
    for count in reversed(counts):
        kept = [ngram for ngram in count if len(ngram) == 1 or ngram in contexts or keeps(ngram)]
        lines = [f"{math.log10(chances[ngram]):.6g}\t{' '.join(ngram)}" for ngram in kept]
        for index, ngram in enumerate(kept):
            if ngram in contexts:
                lines[index] += f"\t{math.log10(backoffs[ngram]):.6g}"
        sections.insert(0, lines)
        contexts = {ngram[:-1] for ngram in kept}
    head = [f"ngram {length}={len(lines)}" for length, lines in enumerate(sections, 1)]
    parts = [["\\data\\", *head]]
    parts += [[f"\\{length}-grams:", *lines] for length, lines in enumerate(sections, 1)]
    return "\n\n".join("\n".join(part) for part in [*parts, ["\\end\\\n"]])


def build(source: Path, options: list[str], name: str) -> None:
    subprocess.run(["build_binary", *options, source, FOLDER / name], check=True)


def ngram_cases(scratch: Path) -> list[dict[str, Any]]:
    # With over 64 trigrams, the pointers to them are worth compressing.
    chance = random.Random(1)
    sentences = [line.split() for line in CORPUS["en"]]
    sentences += [chance.sample(line, len(line)) for line in sentences * 4]

    def pruned(order: int) -> str:
        return arpa(sentences, order, lambda ngram: len(ngram) == 3 or chance.random() < 0.5)

    source = FOLDER / "pruned.arpa"
    source.write_text(pruned(4).replace("\t-0.124939\n", "\t0\n", 3), encoding="utf-8")
    lower = [scratch / f"{order}.arpa" for order in (1, 2, 3)]
    for order, path in enumerate(lower, 1):
        path.write_text(arpa(sentences, order), encoding="utf-8")
    for name, options in LAYOUTS.items():
        options = [" ".join(map(str, lower)) if it == "LOWER" else it for it in options]
        build(source, options, f"{name}.klm")
    (FOLDER / "no-unknown.arpa").write_text(
        "\\data\\\nngram 1=4\nngram 2=2\n\n\\1-grams:\n-99\t<s>\t-0.5\n-1\t</s>\n0\tthe\t-0\n"
        "-1.5\ttide\t0.25\n\n\\2-grams:\n-0.25\t<s> the\n-0.125\tthe tide\n\n\\end\\\n"
    )
    build(FOLDER / "no-unknown.arpa", ["trie"], "no-unknown.klm")
    models = sorted([*FOLDER.glob("*.arpa"), *FOLDER.glob("*.klm")])
    scorers = {path.name: kenlm.Model(str(path)) for path in models}
    return [{"kenlm": name, "scores": list(map(it.score, TEXTS))} for name, it in scorers.items()]


def classifier_cases(scratch: Path) -> list[dict[str, Any]]:
    # On one thread fastText leaves most of a new matrix unset, so glibc is told to zero it.
    ctypes.CDLL(None).mallopt(-6, 255)
    rows = [f"__label__{label} {line}\n" for label, lines in CORPUS.items() for line in lines]
    (scratch / "rows").write_text("".join(rows), encoding="utf-8")
    cases = []
    for name, (training, quantising) in CLASSIFIERS.items():
        model = fasttext.train_supervised(
            str(scratch / "rows"), epoch=300, lr=0.5, thread=1, verbose=0, **training
        )
        if quantising:
            model.quantize(**quantising)
        model.save_model(str(FOLDER / name))
        predict = fasttext.load_model(str(FOLDER / name)).f.predict
        lines = [text.replace("\n", " ") + "\n" for text in TEXTS]
        best = [predict(line, 1, 0.0, "strict")[0] for line in lines]
        every = [{it: score for score, it in predict(line, -1, 0.0, "strict")} for line in lines]
        french = [scores.get("__label__fr") for scores in every]
        cases.append({"fasttext": name, "best": best, "__label__fr": french})
    return cases


def operator_cases(scratch: Path) -> list[dict[str, Any]]:
    with (FOLDER / "en.sp.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(CORPUS["en"]),
            model_writer=file,
            vocab_size=26,
            normalization_rule_name="identity",
        )
    pieces = sentencepiece.SentencePieceProcessor(str(FOLDER / "en.sp.model")).encode_as_pieces
    (scratch / "en.arpa").write_text(arpa(map(pieces, CORPUS["en"]), 3), encoding="utf-8")
    build(scratch / "en.arpa", ["probing"], "en.arpa.bin")
    os.environ["DATA_JUICER_MODELS_CACHE"] = str(FOLDER)
    filters = importlib.import_module("data_juicer.ops.filter")
    cases = []
    for operator in (filters.PerplexityFilter(), filters.LanguageIDScoreFilter()):
        rows = {"text": TEXTS, "__dj__stats__": [{} for _ in TEXTS]}
        stats = operator.compute_stats_batched(rows)["__dj__stats__"]
        cases.append({"operator": operator._name, "stats": stats})
    return cases


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        kinds = (ngram_cases, classifier_cases, operator_cases)
        cases = [case for kind in kinds for case in kind(Path(folder))]
    write("lm.json", [importlib.import_module("data_juicer"), sentencepiece], cases, texts=TEXTS)


if __name__ == "__main__":
    main()
