"""Trains a tiny tokenizer of each kind into tokenizers/, and records transformers' ids.

A case starts from one `folder`, goes `without` some of its files, and has `changes` to the keys of
others. Run it with transformers, sentencepiece and protobuf installed.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import sentencepiece
import tokenizers
import transformers
from recording import HERE, write
from tokenizers import models, pre_tokenizers, trainers

CORPUS = [
    "the tide turns, and then the other boats sail. it's the 111th Time  that 1111 1111 went"
] * 3
CORPUS += ["  \n \n   \n The Thé é 中 b B  111 11 \n\n"] * 3
TEXTS = [
    "the tide turns",
    " The  Thé's 11111\n\n中山 😀 e\u0301 ",
    "a [MASK] <mask> </s>[SEP]<|endoftext|> <s>the <new> <NEW>!",
    "",
]
LIMIT = 40
OPTIONS, ROLES, FAST = "tokenizer_config.json", "special_tokens_map.json", "tokenizer.json"
DIGITS = r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def trained(model: Any, splitter: Any, trainer: Any) -> tokenizers.Tokenizer:
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = splitter
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


def byte_pairs(special: str, splitter: Any = None, **options: Any) -> tokenizers.Tokenizer:
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=320, special_tokens=special.split(), initial_alphabet=alphabet, **options
    )
    splitter = splitter or pre_tokenizers.ByteLevel(add_prefix_space=False)
    return trained(models.BPE(), splitter, trainer)


def make(kind: str, folder: Path) -> Any:
    """A tokenizer, from the files that it leaves in `folder`."""
    if kind == "bert":
        trainer = trainers.WordPieceTrainer(
            special_tokens=["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        )
        trained(models.WordPiece(), pre_tokenizers.BertPreTokenizer(), trainer).model.save(
            str(folder)
        )
        return transformers.BertTokenizerFast.from_pretrained(folder)
    if kind == "llama":
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(CORPUS),
            model_prefix=str(folder / "tokenizer"),
            model_type="bpe",
            vocab_size=320,
            byte_fallback=True,
            normalization_rule_name="identity",
            minloglevel=2,
        )
        (folder / "tokenizer.vocab").unlink()
        return transformers.LlamaTokenizerFast.from_pretrained(folder)
    if kind == "llama3":
        words = pre_tokenizers.Split(tokenizers.Regex(DIGITS), "isolated")
        as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer = byte_pairs("<s>", pre_tokenizers.Sequence([words, as_bytes]))
        tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
            "<s> $A", special_tokens=[("<s>", 0)]
        )
        return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>")
    if kind == "xlm-roberta":
        special = ["<s>", "<pad>", "</s>", "<unk>"]
        trainer = trainers.UnigramTrainer(special_tokens=special, unk_token="<unk>")
        tokenizer = trained(models.Unigram(), pre_tokenizers.Metaspace(), trainer)
        tokenizer.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
        return transformers.XLMRobertaTokenizerFast(tokenizer_object=tokenizer)
    family, special, options = {
        "roberta": ("Roberta", "<s> <pad> </s> <unk> <mask>", {}),
        "qwen2": ("Qwen2", "<|endoftext|>", {}),
        "clip": ("CLIP", "<|startoftext|> <|endoftext|>", {"end_of_word_suffix": "</w>"}),
    }[kind]
    byte_pairs(special, **options).model.save(str(folder))
    return getattr(transformers, f"{family}TokenizerFast").from_pretrained(folder)


def variations() -> list[tuple[str, list[str], dict[str, Any]]]:
    kinds = ["bert", "roberta", "clip", "qwen2", "llama", "llama3", "xlm-roberta"]
    new = {"added_tokens_decoder": {"900": {"content": "<new>", "lstrip": True, "special": False}}}
    with_or_without = [
        ("bert", {"do_lower_case": False, "tokenize_chinese_chars": False}),
        ("bert", {"strip_accents": False, "truncation_side": "left"}),
        ("bert", {"additional_special_tokens": ["<new>"], "split_special_tokens": True}),
        ("bert", new),
        ("roberta", {"add_prefix_space": True}),
        ("roberta", {"tokenizer_class": "GPT2Tokenizer", "add_bos_token": True}),
        ("qwen2", {"add_bos_token": True, "additional_special_tokens": ["<new>"]}),
        ("clip", {"pad_token": "!"}),
    ]
    llama = [
        {"add_bos_token": False, "add_eos_token": True},
        *({"add_prefix_space": a, "legacy": b} for a in (True, False) for b in (True, False)),
    ]
    by_type = {kind: {"config.json": {"model_type": kind}} for kind in kinds[:4]}
    # As klue/roberta-small has it.
    korean = {"config.json": {"model_type": "roberta", "tokenizer_class": "BertTokenizer"}}
    older = {ROLES: {"cls_token": "[MASK]"}, "added_tokens.json": {"<new>": 900}}
    return [
        *((kind, [], {}) for kind in kinds),
        *((kind, [FAST], {}) for kind in by_type),
        *((kind, [FAST, OPTIONS], config) for kind, config in by_type.items()),
        *((kind, gone, {OPTIONS: it}) for kind, it in with_or_without for gone in ([], [FAST])),
        *(("llama", [], {OPTIONS: options}) for options in llama),
        ("bert", [FAST, OPTIONS], korean),
        ("bert", [FAST, OPTIONS], by_type["bert"] | older),
    ]


def record(source: Path, without: list[str], changes: dict[str, Any]) -> list[list[int]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(source, folder, ignore=lambda *_: without, dirs_exist_ok=True)
        for path, keys in ((folder / file, keys) for file, keys in changes.items()):
            old = json.loads(path.read_text()) if path.exists() else {}
            path.write_text(json.dumps(old | keys))
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        return tokenizer(TEXTS, truncation=True, max_length=LIMIT).input_ids


def main() -> None:
    root, cases = HERE / "tokenizers", []
    shutil.rmtree(root, ignore_errors=True)
    for kind, without, changes in variations():
        if not (folder := root / kind).exists():
            folder.mkdir(parents=True)
            make(kind, folder).save_pretrained(folder)
            (folder / ROLES).unlink()
            for path in folder.glob("*.json"):
                path.write_text(json.dumps(json.loads(path.read_text()), ensure_ascii=False) + "\n")
        ids = record(folder, without, changes)
        cases.append({"folder": kind, "without": without, "changes": changes, "ids": ids})
    # Only transformers reads this.
    (root / "llama/tokenizer.model").unlink()
    write("tokenizers.json", [tokenizers, transformers], cases, texts=TEXTS, limit=LIMIT)


if __name__ == "__main__":
    main()
