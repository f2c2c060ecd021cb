"""Writes seeded random checkpoints, as folders that transformers and dj-sql both load.

The files are laid out here and drawn with numpy's RandomState, whose numbers never change, so they
are the same beside any version of torch or transformers. Nothing is downloaded.
"""

import argparse
import json
import math
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy
import safetensors.numpy
from checkpoint_tokenizers import byte_level, clip_pieces, unigram, word_pieces

Config = dict[str, Any]
Shapes = dict[str, tuple[int, ...]]

# Width, layers, heads and inner width.
TINY, BASE, LARGE = (32, 2, 4, 48), (768, 12, 12, 3072), (1024, 24, 16, 4096)

# An encoder layer's query, key, value, output, two dense layers and two norms.
BERT_LAYER = """attention.self.query attention.self.key attention.self.value attention.output.dense
    intermediate.dense output.dense attention.output.LayerNorm output.LayerNorm"""
DISTILBERT_LAYER = """attention.q_lin attention.k_lin attention.v_lin attention.out_lin
    ffn.lin1 ffn.lin2 sa_layer_norm output_layer_norm"""
VIT_LAYER = """attention.attention.query attention.attention.key attention.attention.value
    attention.output.dense intermediate.dense output.dense layernorm_before layernorm_after"""
CLIP_LAYER = """self_attn.q_proj self_attn.k_proj self_attn.v_proj self_attn.out_proj
    mlp.fc1 mlp.fc2 layer_norm1 layer_norm2"""


def draw(name: str, shape: tuple[int, ...]) -> Any:
    """Unlike a fresh model's, no bias is 0 and no norm is 1, and no layer is close to nothing."""
    noise = numpy.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    if name == "logit_scale":
        mean, deviation = 4.4, 0.0
    elif name.endswith("bias"):
        mean, deviation = 0.0, 0.1
    elif not name.endswith("weight"):
        mean, deviation = 0.0, 0.5
    elif len(shape) == 1:
        mean, deviation = 1.0, 0.2
    else:
        mean, deviation = 0.0, 1 / math.sqrt(math.prod(shape[1:]))
    return numpy.asarray(noise * deviation + mean, dtype=numpy.float32)


def draw_all(shapes: Shapes) -> dict[str, Any]:
    return {name: draw(name, shape) for name, shape in shapes.items()}


def save(folder: Path, config: Config, tensors: dict[str, Any]) -> None:
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def part(name: str, *shape: int) -> Shapes:
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def encoder(prefix: str, parts: str, size: tuple[int, ...]) -> Shapes:
    width, layers, _, inner = size
    sizes = [*[(width, width)] * 4, (inner, width), (width, inner), (width,), (width,)]
    shapes: Shapes = {}
    for layer in range(layers):
        for name, shape in zip(parts.split(), sizes, strict=True):
            shapes |= part(f"{prefix}.{layer}.{name}", *shape)
    return shapes


def size_config(size: tuple[int, ...]) -> Config:
    keys = ["hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size"]
    return dict(zip(keys, size, strict=True))


def identity(model_type: str, architecture: str, labels: str = "") -> Config:
    config: Config = {"model_type": model_type, "architectures": [architecture]}
    if labels:
        config["id2label"] = dict(enumerate(labels.split()))
        config["label2id"] = {label: index for index, label in config["id2label"].items()}
    return config


def text_classifier(model_type: str, folder: Path, full_size: bool) -> None:
    """BERT, RoBERTa, XLM-R or DistilBERT, with its head for sequence classification."""
    family, tokenizer, labels, rows = {
        "bert": ("Bert", word_pieces, "negative neutral positive", 30522),
        "distilbert": ("DistilBert", word_pieces, "no yes", 30522),
        "roberta": ("Roberta", byte_level, "art law sport", 50265),
        "xlm-roberta": ("XLMRoberta", unigram, "spam rude dull long", 250002),
    }[model_type]
    tokens = len(tokenizer(folder, family))
    size = BASE if full_size else TINY
    width, classes, is_roberta = size[0], len(labels.split()), "roberta" in model_type
    base, positions = ("roberta", 514) if is_roberta else (model_type, 512)
    config = identity(model_type, f"{family}ForSequenceClassification", labels)
    config |= {"vocab_size": rows if full_size else tokens, "max_position_embeddings": positions}
    shapes: Shapes = {
        f"{base}.embeddings.word_embeddings.weight": (config["vocab_size"], width),
        f"{base}.embeddings.position_embeddings.weight": (positions, width),
    } | part(f"{base}.embeddings.LayerNorm", width)
    if model_type == "distilbert":
        size = (width, min(size[1], 6), *size[2:])
        config |= dict(zip(["dim", "n_layers", "n_heads", "hidden_dim"], size, strict=True))
        shapes |= encoder("distilbert.transformer.layer", DISTILBERT_LAYER, size)
    else:
        segments = 1 if is_roberta else 2
        config |= size_config(size) | {"type_vocab_size": segments}
        shapes[f"{base}.embeddings.token_type_embeddings.weight"] = (segments, width)
        shapes |= encoder(f"{base}.encoder.layer", BERT_LAYER, size)
    if is_roberta:
        config |= {"layer_norm_eps": 1e-5, "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    if model_type == "xlm-roberta":
        config["problem_type"] = "multi_label_classification"
    hidden = {"bert": "bert.pooler.dense", "distilbert": "pre_classifier"}
    shapes |= part(hidden.get(model_type, "classifier.dense"), width, width)
    shapes |= part("classifier.out_proj" if is_roberta else "classifier", classes, width)
    save(folder, config, draw_all(shapes))


def write_preprocessor(folder: Path, settings: Config) -> None:
    steps = dict.fromkeys(["do_resize", "do_rescale", "do_normalize"], True)
    settings = steps | {"rescale_factor": 1 / 255} | settings
    (folder / "preprocessor_config.json").write_text(json.dumps(settings, indent=2))


def vit(folder: Path, full_size: bool) -> None:
    size, side = (BASE, 224) if full_size else (TINY, 64)
    width = size[0]
    config = identity("vit", "ViTForImageClassification", "normal nsfw") | size_config(size)
    shapes: Shapes = {
        "vit.embeddings.cls_token": (1, 1, width),
        "vit.embeddings.position_embeddings": (1, (side // 16) ** 2 + 1, width),
    } | part("vit.embeddings.patch_embeddings.projection", width, 3, 16, 16)
    shapes |= encoder("vit.encoder.layer", VIT_LAYER, size)
    shapes |= part("vit.layernorm", width) | part("classifier", 2, width)
    save(folder, config | {"image_size": side, "patch_size": 16}, draw_all(shapes))
    settings = {"image_processor_type": "ViTImageProcessor", "resample": 2}
    settings |= {"size": {"height": side, "width": side}}
    write_preprocessor(folder, settings | {"image_mean": [0.5] * 3, "image_std": [0.5] * 3})


def clip_vision(
    folder: Path, size: tuple[int, ...], side: int, patch: int, features: int
) -> tuple[Config, Shapes]:
    settings = {
        "image_processor_type": "CLIPImageProcessor",
        "processor_class": "CLIPProcessor",
        "size": {"shortest_edge": side},
        "resample": 3,
        "do_center_crop": True,
        "crop_size": {"height": side, "width": side},
        "image_mean": [0.48145466, 0.4578275, 0.40821073],
        "image_std": [0.26862954, 0.26130258, 0.27577711],
    }
    write_preprocessor(folder, settings)
    width = size[0]
    shapes: Shapes = {
        "vision_model.embeddings.class_embedding": (width,),
        "vision_model.embeddings.patch_embedding.weight": (width, 3, patch, patch),
        "vision_model.embeddings.position_embedding.weight": ((side // patch) ** 2 + 1, width),
        "visual_projection.weight": (features, width),
    } | encoder("vision_model.encoder.layers", CLIP_LAYER, size)
    shapes |= part("vision_model.pre_layrnorm", width) | part("vision_model.post_layernorm", width)
    return size_config(size) | {"image_size": side, "patch_size": patch}, shapes


def clip(folder: Path, full_size: bool, names_eos: bool) -> None:
    """OpenAI's checkpoints give 2 as `eos_token_id`, and mean the largest id. Later ones do not."""
    vocabulary = clip_pieces(folder, specials_first=names_eos)
    size, features = ((512, 12, 8, 2048), 512) if full_size else ((40, 2, 5, 56), 24)
    tower = (BASE, 224, 32) if full_size else (TINY, 56, 14)
    vision, shapes = clip_vision(folder, *tower, features)
    text = size_config(size) | {"vocab_size": 49408 if full_size else len(vocabulary)}
    text |= {"bos_token_id": 0, "pad_token_id": 1}
    text["eos_token_id"] = vocabulary["<|endoftext|>"] if names_eos else 2
    if names_eos:
        text["hidden_act"] = vision["hidden_act"] = "gelu"
    shapes |= {
        "logit_scale": (),
        "text_model.embeddings.token_embedding.weight": (text["vocab_size"], size[0]),
        "text_model.embeddings.position_embedding.weight": (77, size[0]),
        "text_projection.weight": (features, size[0]),
    }
    shapes |= encoder("text_model.encoder.layers", CLIP_LAYER, size)
    shapes |= part("text_model.final_layer_norm", size[0])
    config = {"projection_dim": features, "text_config": text, "vision_config": vision}
    save(folder, identity("clip", "CLIPModel") | config, draw_all(shapes))


def aesthetics(version: str, names: list[str], folder: Path, full_size: bool) -> None:
    clip_pieces(folder, specials_first=False)
    size, side, features = (LARGE, 224, 768) if full_size else (TINY, 56, 24)
    config, shapes = clip_vision(folder, size, side, 14, features)
    widths = [features, 1] if len(names) == 1 else [features, 1024, 128, 64, 16, 1]
    for index, name in enumerate(names):
        shapes |= part(name, widths[index + 1], widths[index])
    tensors = draw_all(shapes)
    # The head's input has length 1. These spread its scores around 5, as a trained one's are.
    tensors[f"{names[0]}.weight"] *= numpy.float32(2 * math.sqrt(features))
    tensors[f"{names[-1]}.bias"] += numpy.float32(5)
    config |= identity("clip_vision_model", f"AestheticsPredictor{version}")
    save(folder, config | {"projection_dim": features}, tensors)


def decoder(family: str, folder: Path, full_size: bool) -> None:
    """At full size, Qwen2.5-0.5B or SmolLM2-135M. Only Qwen2's embeddings are tied."""
    vocabulary, is_qwen = byte_level(folder, family), family == "Qwen2"
    size, shared_heads, tokens = TINY, 2, len(vocabulary)
    if full_size:
        size = (896, 24, 14, 4864) if is_qwen else (576, 30, 9, 1536)
        shared_heads, tokens = (2, 151936) if is_qwen else (3, 49152)
    width, layers, heads, inner = size
    shared = width // heads * shared_heads
    shapes: Shapes = {"model.embed_tokens.weight": (tokens, width), "model.norm.weight": (width,)}
    if not is_qwen:
        shapes["lm_head.weight"] = (tokens, width)
    for layer in (f"model.layers.{index}" for index in range(layers)):
        for name, outputs in {"q": width, "k": shared, "v": shared, "o": width}.items():
            shapes[f"{layer}.self_attn.{name}_proj.weight"] = (outputs, width)
            if is_qwen and name != "o":
                shapes[f"{layer}.self_attn.{name}_proj.bias"] = (outputs,)
        shapes |= {f"{layer}.mlp.{name}_proj.weight": (inner, width) for name in ("gate", "up")}
        shapes[f"{layer}.mlp.down_proj.weight"] = (width, inner)
        for name in ("input", "post_attention"):
            shapes[f"{layer}.{name}_layernorm.weight"] = (width,)
    config = identity(family.lower(), f"{family}ForCausalLM") | size_config(size)
    config |= {"vocab_size": tokens, "num_key_value_heads": shared_heads}
    config |= {"max_position_embeddings": 32768 if full_size else 2048}
    config |= {"rope_theta": 1e6 if is_qwen else 1e4, "tie_word_embeddings": is_qwen}
    config |= {"bos_token_id": 0, "eos_token_id": 0 if is_qwen else 1}
    save(folder, config, draw_all(shapes))


def scorer(path: Path) -> None:
    """A user's own TorchScript, saved in training mode. The text one takes `bert`'s tokens."""
    import torch
    from torch import nn

    class TextScorer(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.words = nn.Embedding(30522, 8)
            self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(8, 1))

        def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
            total = (self.words(input_ids) * attention_mask.unsqueeze(2)).sum(1)
            return self.head(total / attention_mask.sum(1, keepdim=True)).squeeze(1)

    module = TextScorer()
    if path.name.startswith("image"):
        features = [nn.Conv2d(3, 4, 5, stride=3), nn.Tanh(), nn.AdaptiveAvgPool2d(2), nn.Flatten()]
        module = nn.Sequential(*features, nn.Dropout(0.5), nn.Linear(16, 2))
    tensors = draw_all({name: tuple(value.shape) for name, value in module.state_dict().items()})
    module.load_state_dict({name: torch.from_numpy(value) for name, value in tensors.items()})
    torch.jit.script(module).save(str(path))


FOLDERS: dict[str, Callable[[Path, bool], None]] = {
    "clip": partial(clip, names_eos=False),
    "clip-eos": partial(clip, names_eos=True),
    "aesthetics-predictor-v1": partial(aesthetics, "V1", ["predictor"]),
    "aesthetics-predictor-v2-linear": partial(
        aesthetics, "V2Linear", [f"layers.{index}" for index in (0, 2, 4, 6, 7)]
    ),
    "aesthetics-predictor-v2-relu": partial(
        aesthetics, "V2ReLU", [f"layers.{index}" for index in (0, 3, 6, 9, 11)]
    ),
    "vit": vit,
    "bert": partial(text_classifier, "bert"),
    "roberta-classifier": partial(text_classifier, "roberta"),
    "xlm-roberta": partial(text_classifier, "xlm-roberta"),
    "distilbert": partial(text_classifier, "distilbert"),
    "llama": partial(decoder, "Llama"),
    "qwen2": partial(decoder, "Qwen2"),
}
NAMES = [*FOLDERS, "text-scorer.pt", "image-scorer.pt"]


def write(folder: Path, name: str, full_size: bool = False) -> Path:
    """Writes the checkpoint `name`, one of `NAMES`, into `folder`, and returns its path."""
    path = folder / name
    if name in FOLDERS:
        path.mkdir(parents=True, exist_ok=True)
        FOLDERS[name](path, full_size)
    elif name in NAMES:
        folder.mkdir(parents=True, exist_ok=True)
        scorer(path)
    else:
        raise ValueError(f"there is no checkpoint {name!r}")
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--full-size", action="store_true", help="the published models' shapes")
    parser.add_argument("names", nargs="*", help=f"by default all of: {', '.join(NAMES)}")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"there is no checkpoint {min(unknown)!r}")
    for name in arguments.names or NAMES:
        write(arguments.folder, name, arguments.full_size)


if __name__ == "__main__":
    main()
