"""Trains the tiny SentencePiece models in pieces/, and records how SentencePiece splits with them.

Run it with sentencepiece 0.2.3 and protobuf installed.
"""

import io
import itertools
import json
import tempfile
from pathlib import Path
from typing import Any

import sentencepiece
from recording import HERE
from sentencepiece import sentencepiece_model_pb2 as proto

FOLDER = HERE / "pieces"

LINES = [
    "The tide turns at the old sea wall, and the boats sit on the sand.",
    "She sets the nets out to dry; the rest of the fleet sails east at seven.",
    "These stones were the first that the settlers set, in 1000 or so.",
    "A fine mist settles on the estate.  The tide sees to the rest.",
    "See http://www.sea.com for the times of the tides: 10, 100, 1000.",
    "潮水上来了，小船回到港口。海边的风很大，海水很冷。",
]

# A few rules of each kind, since the built-in sets take 240 kB.
RULES = {
    "\n": " ",
    "\t": " ",
    "\r\n": " ",
    "\u00a0": " ",
    "\u200b": "",
    "\ufb01": "fi",
    "\u00a8": " \u0308",
    "e\u0301": "\u00e9",
    "\uff0c": ",",
    "A": "a",
}

MODELS: dict[str, dict[str, Any]] = {
    "unigram": {"user_defined_symbols": ["<sep>", "At"]},
    "unigram-raw": {
        "normalization_rule_tsv": "",
        "normalization_rule_name": "identity",
        "add_dummy_prefix": False,
        "remove_extra_whitespaces": False,
        "split_by_whitespace": False,
    },
    "bpe": {
        "model_type": "bpe",
        "byte_fallback": True,
        "vocab_size": 390,
        "remove_extra_whitespaces": False,
        "allow_whitespace_only_pieces": True,
        "user_defined_symbols": ["<sep>"],
    },
    "bpe-suffix": {"model_type": "bpe", "treat_whitespace_as_suffix": True},
    "word": {"model_type": "word", "vocab_size": 30},
    "char": {"model_type": "char", "user_defined_symbols": ["<sep>"]},
}

TEXTS = [
    "",
    " \n\u00a0",
    "\u200b",
    "  The tide  turns\r\nat the sea\twall. \n",
    "At A \ufb01ne cafe\u0301 \u00a8 \u00a8x <sep><se <unk> <s>",
    "zq😀 😀the \u2581 sea\u2581\0",
    "海水很冷，山很高。 1000000",
]

# `000` is `0` and `00` in either order, so only rounding decides.
LONG = {"text": "the 1000 tides 000 settle 00000 😀 seesee ", "times": 3000}


def train(rules: Path, options: dict[str, Any]) -> bytes:
    written = io.BytesIO()
    usual = {"vocab_size": 120, "normalization_rule_tsv": str(rules)}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LINES),
        model_writer=written,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
        **{key: value for key, value in (usual | options).items() if value != ""},
    )
    model = proto.ModelProto.FromString(written.getvalue())
    model.normalizer_spec.ClearField("normalization_rule_tsv")
    for piece in model.pieces:
        if piece.piece in ("\u2581th", "\u2581se", "es", "v"):
            piece.type = piece.UNUSED
    return model.SerializeToString()


def code_points(text: str) -> str:
    return " ".join(f"{ord(character):X}" for character in text)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        rules = Path(folder) / "rules.tsv"
        rules.write_text("".join(f"{code_points(a)}\t{code_points(b)}\n" for a, b in RULES.items()))
        models = {name: train(rules, options) for name, options in MODELS.items()}
    pieces = {}
    for name, model in models.items():
        (FOLDER / f"{name}.sp.model").write_bytes(model)
        processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        pieces[name] = ["|".join(processor.encode_as_pieces(text)) for text in TEXTS]
    unigram = sentencepiece.SentencePieceProcessor(model_proto=models["unigram"])
    long = unigram.encode_as_pieces(LONG["text"] * LONG["times"])
    ends = itertools.accumulate(len(piece.encode()) for piece in long)
    recorded = {
        "texts": TEXTS,
        "pieces": pieces,
        "long": LONG | {"count_and_sum_of_ends": [len(long), sum(ends)]},
    }
    (FOLDER / "recorded.json").write_text(json.dumps(recorded, ensure_ascii=False, indent=1) + "\n")


if __name__ == "__main__":
    main()
