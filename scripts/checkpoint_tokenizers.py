"""Tokenizers for checkpoints.py: each family's real pipeline, over a few hundred tokens."""

import json
import string
from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

Vocabulary = dict[str, int]

WORDS = ["the", "and", "of", "on", "in", "is", "it", "cat", "dog", "sat", "mat", "photo", "good"]
CHARACTERS = string.ascii_lowercase + string.digits + string.punctuation
CONTRACTIONS = "'s|'t|'re|'ve|'m|'ll|'d"


def numbered(tokens: list[str]) -> Vocabulary:
    return {token: index for index, token in enumerate(dict.fromkeys(tokens))}


def save(folder: Path, tokenizer: Any, name: str, length: int, **roles: str | None) -> Vocabulary:
    tokenizer.add_special_tokens([token for token in dict.fromkeys(roles.values()) if token])
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": name, "model_max_length": length}
    config |= {f"{role}_token": token for role, token in roles.items()}
    (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2))
    return dict(tokenizer.get_vocab())


def merges(words: list[list[str]]) -> list[tuple[str, str]]:
    """The merges that build each word from the left."""
    pairs = [("".join(word[:end]), word[end]) for word in words for end in range(1, len(word))]
    return list(dict.fromkeys(pairs))


def word_pieces(folder: Path, family: str) -> Vocabulary:
    roles = {role: f"[{role.upper()}]" for role in ("pad", "unk", "cls", "sep", "mask")}
    vocabulary = numbered([*roles.values(), *CHARACTERS, *(f"##{c}" for c in CHARACTERS), *WORDS])
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
    return save(folder, tokenizer, f"{family}Tokenizer", 512, **roles)


ROBERTA_ROLES = {"bos": "<s>", "pad": "<pad>", "eos": "</s>", "unk": "<unk>", "mask": "<mask>"}


def unigram(folder: Path, family: str) -> Vocabulary:
    pieces = [(token, 0.0) for token in ROBERTA_ROLES.values()]
    pieces += [(piece, -5.0) for piece in ["▁", *CHARACTERS, *string.ascii_uppercase]]
    pieces += [(f"▁{word}", -3.0) for word in WORDS]
    tokenizer = Tokenizer(models.Unigram(pieces, unk_id=3))
    steps = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> </s> $B </s>", [("<s>", 0), ("</s>", 2)]
    )
    return save(folder, tokenizer, f"{family}Tokenizer", 512, **ROBERTA_ROLES)


def byte_level(folder: Path, family: str) -> Vocabulary:
    """Roberta's, Llama's, which starts each text with a token, or Qwen2's, which adds none."""
    llama = {"bos": "<s>", "eos": "</s>"}
    qwen = dict.fromkeys(["eos", "pad", "unk"], "<|endoftext|>")
    roles = {"Roberta": ROBERTA_ROLES, "Llama": llama, "Qwen2": qwen}[family]
    pairs = merges([list(f"Ġ{word}") for word in WORDS])
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    vocabulary = numbered([*roles.values(), *alphabet, *map("".join, pairs)])
    tokenizer = Tokenizer(models.BPE(vocabulary, pairs))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    if family == "Roberta":
        ends = ("</s>", 2), ("<s>", 0)
        tokenizer.post_processor = processors.RobertaProcessing(*ends, add_prefix_space=False)
        return save(folder, tokenizer, "RobertaTokenizer", 512, **roles)
    if family == "Llama":
        template = processors.TemplateProcessing("<s> $A", "<s> $A <s> $B", [("<s>", 0)])
        tokenizer.post_processor = template
        return save(folder, tokenizer, "PreTrainedTokenizerFast", 2048, **roles)
    words = r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    split = pre_tokenizers.Split(Regex(f"(?i:{CONTRACTIONS})|{words}"), "isolated")
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, to_bytes])
    return save(folder, tokenizer, "Qwen2Tokenizer", 2048, bos=None, **roles)


def clip_pieces(folder: Path, specials_first: bool) -> Vocabulary:
    start, end = "<|startoftext|>", "<|endoftext|>"
    pairs = merges([[*word[:-1], f"{word[-1]}</w>"] for word in WORDS])
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens = [*alphabet, *(f"{byte}</w>" for byte in alphabet), *map("".join, pairs)]
    vocabulary = numbered([start, end, *tokens] if specials_first else [*tokens, start, end])
    affixes = {"continuing_subword_prefix": "", "end_of_word_suffix": "</w>"}
    tokenizer = Tokenizer(models.BPE(vocabulary, pairs, unk_token=end, **affixes))
    steps = [normalizers.NFC(), normalizers.Replace(Regex(r"\s+"), " "), normalizers.Lowercase()]
    tokenizer.normalizer = normalizers.Sequence(steps)
    words = Regex(CONTRACTIONS + r"|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+")
    split = pre_tokenizers.Split(words, "removed", invert=True)
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, to_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.RobertaProcessing(
        (end, vocabulary[end]), (start, vocabulary[start]), False, False
    )
    return save(folder, tokenizer, "CLIPTokenizer", 77, bos=start, eos=end, pad=end, unk=end)
