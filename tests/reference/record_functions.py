"""Records what transformers gives for the functions that only SQL has, in functions.json.

It also has what the filters should give for a text that is too long for Data-Juicer. The cases are
laid out as record_operators.py says. Run it with torch, transformers and Pillow installed.
"""

from typing import Any

import numpy
import torch
import transformers
from PIL import Image
from record import load
from recording import CHECKPOINTS, HERE, checkpoints, located, plain, write
from torch.nn.functional import normalize
from transformers import AutoImageProcessor, AutoModel, AutoModelForCausalLM, AutoTokenizer

LONG = "Each tide redraws the shore a little, and the maps are never right. " * 50
TEXTS = ["A kettle sings before it boils.", " Crème brûlée, 今天 🙂 and <mask>!\n", "", LONG]
ALBUMS = [["photo.jpg"], [], ["turned.jpg", "palette.gif", "turned.jpg"]]
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SMOL_LM = "HuggingFaceTB/SmolLM2-135M-Instruct"
VIT = "google/vit-base-patch16-224"


def tokens(model: str, text: str, limit: int, **options: Any) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(model, **options)
    return tokenizer(text, truncation=True, max_length=limit, return_tensors="pt")


def embed(texts: list[str], model: str) -> list[Any]:
    """None of these has sentence-transformers' files, so it would strip, and take the mean."""
    network = AutoModel.from_pretrained(model)
    if network.config.model_type == "clip":
        return [normalize(network.get_text_features(**tokens(model, it, 77)))[0] for it in texts]
    limit = 2048 if network.config.model_type in ("llama", "qwen2") else 512
    states = (network(**tokens(model, it.strip(), limit)).last_hidden_state for it in texts)
    return [each[0].mean(0) for each in states]


def choose(scores: list[dict[str, Any]], label: str | None) -> dict[str, Any]:
    return next(each for each in scores if label in (None, each["label"]))


def classify(texts: list[str], model: str, label: Any = None, activation: Any = None) -> list[Any]:
    classifier = transformers.pipeline("text-classification", model, function_to_apply=activation)
    return [choose(it, label) for it in classifier(texts, top_k=None, truncation=True)]


def classify_image(
    images: list[Any], model: str, label: Any = None, activation: Any = None
) -> list[Any]:
    processor = AutoImageProcessor.from_pretrained(model, use_fast=False)
    classifier = transformers.pipeline("image-classification", model, image_processor=processor)
    return [
        choose(classifier(it, top_k=1000, function_to_apply=activation), label) for it in images
    ]


def pixels(images: list[Any], model: str) -> torch.Tensor:
    processor = AutoImageProcessor.from_pretrained(model, use_fast=False)
    return processor(images, return_tensors="pt").pixel_values


def embed_image(images: list[Any], model: str, normalize: bool = True) -> torch.Tensor:
    network, inputs = AutoModel.from_pretrained(model), pixels(images, model)
    if network.config.model_type == "clip":
        vectors = network.get_image_features(inputs)
    else:
        vectors = network(inputs).last_hidden_state[:, 0]
    return vectors / vectors.norm(dim=1, keepdim=True) if normalize else vectors


def torchscript(texts: list[str], model: str, tokenizer: str, max_length: int = 512) -> list[Any]:
    module, inputs = (
        torch.jit.load(model).eval(),
        [tokens(tokenizer, it, max_length) for it in texts],
    )
    return [module(each.input_ids, each.attention_mask) for each in inputs]


def torchscript_image(
    images: list[Any], model: str, preprocessor: str = "", size: int = 224, **scale: Any
) -> torch.Tensor:
    if preprocessor:
        return torch.jit.load(model).eval()(pixels(images, preprocessor))
    squares = numpy.stack([it.resize((size, size), Image.Resampling.BILINEAR) for it in images])
    inputs = (squares / 255 - scale.get("mean", 0)) / scale.get("std", 1)
    return torch.jit.load(model).eval()(torch.tensor(inputs).float().permute(0, 3, 1, 2))


def llm_perplexity_filter(texts: list[str], hf_model: str, model_params: Any) -> list[Any]:
    """The end of the text, up to the model's context, whatever `max_length` asks for."""
    network = AutoModelForCausalLM.from_pretrained(hf_model)
    limit = min(model_params["max_length"], network.config.max_position_embeddings)
    ends = (tokens(hf_model, it.strip(), limit, truncation_side="left").input_ids for it in texts)
    return [network(ids, labels=ids).loss.exp() for ids in ends]


def text_pair_similarity_filter(texts: list[str], hf_clip: str, text_key_second: str) -> list[Any]:
    other, *vectors = embed([TEXTS[0], *texts], hf_clip)
    return [[other @ vector] for vector in vectors]


def query_topic_detection_mapper(texts: list[str], hf_model: str, **_: Any) -> list[Any]:
    key = "query_topic_label"
    return [{key: it["label"], f"{key}_score": it["score"]} for it in classify(texts, hf_model)]


def cases() -> list[tuple[Any, dict[str, Any], list[Any]]]:
    def local(names: str) -> list[str]:
        return [f"{CHECKPOINTS}/{name}" for name in names.split()]

    encoders = local("bert roberta-classifier xlm-roberta distilbert")
    clip, later, vit, llama, qwen2 = local("clip clip-eos vit llama qwen2")
    words, pictures = ({"model": it} for it in local("text-scorer.pt image-scorer.pt"))
    published = ["FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base", SST2, SMOL_LM]
    untranslated = {"hf_model": encoders[1], "zh_to_en_hf_model": None, "query_key": "text"}
    return [
        *((embed, {"model": it}, TEXTS) for it in [*encoders, clip, later, llama]),
        *((embed, {"model": it}, TEXTS[:2]) for it in [qwen2, *published]),
        *((classify, {"model": it}, TEXTS) for it in [*encoders, SST2]),
        (classify, {"model": encoders[0], "label": "neutral", "activation": "sigmoid"}, TEXTS[:2]),
        (classify, {"model": encoders[2], "label": "rude", "activation": "softmax"}, TEXTS[:2]),
        (classify, {"model": encoders[3], "activation": "none"}, TEXTS[:2]),
        (classify_image, {"model": VIT}, ALBUMS[:2]),
        (classify_image, {"model": vit}, ALBUMS),
        (classify_image, {"model": vit, "label": "nsfw", "activation": "none"}, ALBUMS),
        (embed_image, {"model": VIT}, ALBUMS[:2]),
        (embed_image, {"model": clip}, ALBUMS),
        *((embed_image, {"model": it, "normalize": False}, ALBUMS) for it in (later, vit)),
        (torchscript, words | {"tokenizer": encoders[0]}, TEXTS),
        (torchscript, words | {"tokenizer": encoders[0], "max_length": 6}, TEXTS[:2]),
        (torchscript_image, pictures, ALBUMS),
        (torchscript_image, pictures | {"preprocessor": clip}, ALBUMS),
        (torchscript_image, pictures | {"size": 40, "mean": [0.2, 0.4, 0.6], "std": 0.3}, ALBUMS),
        (
            llm_perplexity_filter,
            {"hf_model": llama, "model_params": {"max_length": 9999}},
            [LONG * 2],
        ),
        (llm_perplexity_filter, {"hf_model": SMOL_LM, "model_params": {"max_length": 64}}, [LONG]),
        (text_pair_similarity_filter, {"hf_clip": clip, "text_key_second": "other"}, [LONG]),
        (query_topic_detection_mapper, untranslated, [LONG]),
    ]


def record(function: Any, arguments: dict[str, Any], inputs: list[Any], folder: str) -> Any:
    given = located(arguments, folder)
    if isinstance(inputs[0], str):
        other = {"other": TEXTS[0]} if "text_key_second" in arguments else {}
        rows, values = [{"text": it} | other for it in inputs], function(inputs, **given)
    else:
        albums = ([load(HERE / "images" / name) for name in names] for names in inputs)
        rows = [{"images": names} for names in inputs]
        values = [function(album, **given) if album else [] for album in albums]
    expected = [{"value": plain(value)} for value in values]
    return {
        "operator": function.__name__,
        "arguments": arguments,
        "rows": rows,
        "expected": expected,
    }


def main() -> None:
    torch.set_grad_enabled(False)
    with checkpoints() as folder:
        write("functions.json", [torch, transformers], [record(*it, folder) for it in cases()])


if __name__ == "__main__":
    main()
