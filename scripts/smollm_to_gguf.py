"""Downloads a SmolLM2 model and writes it as a GGUF file: smollm_to_gguf.py MODEL FILE.

conda-forge's llama.cpp comes without its converter, and the tests need only this one model.
"""

import json
import struct
import sys
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from transformers import utils

ALIGNMENT = 32
NORMAL_TOKEN, CONTROL_TOKEN = 1, 3
TYPES = {int: 4, float: 6, bool: 7, str: 8, list: 9}
SIGNED = 5
NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in "qkv"},
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}


def pack(value: Any) -> bytes:
    if isinstance(value, str):
        return struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, list):
        kind = TYPES[str] if isinstance(value[0], str) else SIGNED
        return struct.pack("<IQ", kind, len(value)) + b"".join(map(pack, value))
    return struct.pack({int: "<I", float: "<f", bool: "<?"}[type(value)], value)


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % ALIGNMENT)


def metadata(config: Any, tokenizer: Any, template: str) -> dict[str, Any]:
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    return {
        "general.architecture": "llama",
        "llama.block_count": config["num_hidden_layers"],
        "llama.context_length": config["max_position_embeddings"],
        "llama.embedding_length": config["hidden_size"],
        "llama.feed_forward_length": config["intermediate_size"],
        "llama.attention.head_count": config["num_attention_heads"],
        "llama.attention.head_count_kv": config["num_key_value_heads"],
        "llama.attention.layer_norm_rms_epsilon": config["rms_norm_eps"],
        "llama.rope.freq_base": float(config["rope_theta"]),
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "smollm",
        "tokenizer.ggml.tokens": sorted(vocabulary, key=vocabulary.get),
        "tokenizer.ggml.token_type": [
            CONTROL_TOKEN if token in special else NORMAL_TOKEN for token in range(len(vocabulary))
        ],
        "tokenizer.ggml.merges": tokenizer["model"]["merges"],
        "tokenizer.ggml.bos_token_id": config["bos_token_id"],
        "tokenizer.ggml.eos_token_id": config["eos_token_id"],
        "tokenizer.ggml.add_bos_token": False,
        "tokenizer.chat_template": template,
    }


def converted(name: str, tensor: torch.Tensor, head_size: int) -> tuple[str, torch.Tensor]:
    for theirs, ours in NAMES.items():
        name = name.replace(theirs, ours)
    if name.endswith(("attn_q.weight", "attn_k.weight")):
        # transformers rotates the two halves of a head, and llama.cpp its neighbouring pairs.
        halves = tensor.reshape(-1, 2, head_size // 2, tensor.shape[1])
        tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
    return name, tensor.float() if tensor.dim() == 1 else tensor.half()


def main(model: str, output: str) -> None:
    def read(name: str) -> Any:
        return json.loads(Path(utils.cached_file(model, name)).read_bytes())

    config = read("config.json")
    facts = metadata(config, read("tokenizer.json"), read("tokenizer_config.json")["chat_template"])
    weights = load_file(utils.cached_file(model, "model.safetensors"))
    head = b"GGUF" + struct.pack("<IQQ", 3, len(weights), len(facts))
    for key, value in facts.items():
        head += pack(key) + pack(TYPES[type(value)]) + pack(value)
    data = bytearray()
    for key, weight in weights.items():
        name, tensor = converted(
            key, weight, config["hidden_size"] // config["num_attention_heads"]
        )
        shape, is_half = tensor.shape[::-1], tensor.dtype == torch.float16
        head += pack(name) + struct.pack(
            f"<I{len(shape)}QIQ", len(shape), *shape, is_half, len(data)
        )
        data += padded(tensor.numpy().tobytes())
    with Path(output).open("wb") as file:
        file.writelines([padded(head), data])


if __name__ == "__main__":
    main(*sys.argv[1:])
