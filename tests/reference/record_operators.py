"""Records what Data-Juicer's model operators give, in operators.json. Run it beside Data-Juicer.

A case is an `operator`, its `arguments` as in a recipe, some `rows`, and what is `expected` of
each: a filter's `value` and whether the row is `kept`, a mapper's `value`, or that it is
`rejected`, where Data-Juicer raises. `stat` is the key of a filter's value. Image paths start from
images/.
"""

import inspect
import os
from typing import Any
from unittest import mock

import data_juicer
import torch
import transformers
from data_juicer.ops import OPERATORS, Filter
from data_juicer.utils import model_utils
from data_juicer.utils.constant import Fields
from recording import CHECKPOINTS, HERE, IMAGES, checkpoints, located, plain, write
from torch import nn

Row = dict[str, Any]
MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
SMOL_LM = "HuggingFaceTB/SmolLM2-135M-Instruct"
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
IMAGE, END = "<__dj__image>", "<|__dj__eoc|>"


def pictured(*pairs: tuple[str, list[str]]) -> list[Row]:
    return [{"text": text, "images": images} for text, images in pairs]


def chat(*contents: str) -> Row:
    roles = ["user", "assistant"] * len(contents)
    messages = [{"role": role, "content": content} for role, content in zip(roles, contents)]
    return {"text": "unread", "messages": messages}


PHOTO, TALL, GREY, SMALL = "photo.jpg", "turned.jpg", "grey.jpg", "palette.gif"
ALBUMS = pictured(
    *(("a", images) for images in ([PHOTO], [], [TALL, GREY, TALL], [PHOTO, "absent.jpg"], IMAGES))
)
PAIRS = pictured(
    *(("a", images) for images in ([PHOTO, TALL], [GREY], [SMALL, GREY], [GREY, GREY], IMAGES[:3]))
)
CAPTIONED = pictured(
    (f"{IMAGE} A hill under the sun. {END}", [PHOTO]),
    (f"{IMAGE}{IMAGE} two {END} none {END} then{IMAGE}ONE <__dj__audio>", [TALL, GREY, SMALL]),
    (f"{IMAGE * 3} the same twice", [PHOTO, GREY, PHOTO]),
    (f"{IMAGE * 3} too few", [GREY, TALL]),
    (f"{IMAGE} one {END}{IMAGE} and none left", [GREY]),
    (f"{IMAGE} one is unused", [GREY, TALL]),
    (f"{IMAGE} one is unreadable", [GREY, "absent.jpg"]),
    (IMAGE, [SMALL]),
    (IMAGE + " a long caption" * 30, [TALL]),
    ("no mark", [PHOTO]),
    (f"{IMAGE} no image", []),
)
SENTENCES = [
    "The cat sat on the mat.",
    "  What a dull, dreadful film!\n",
    "Crème brûlée 今天 🙂 <mask> [SEP]",
    "Salt marshes store carbon and soften storms. " * 4,
    "a",
    "",
]
TEXTS = [{"text": text} for text in SENTENCES]
QUERIES = [{"text": "unread", "query": text} for text in SENTENCES]
TEXT_PAIRS = [
    {"text": first, "other": second}
    for first, second in [SENTENCES[:2], SENTENCES[1:3], ("a", ""), ("", "a"), (" ", "a cat")]
]
ANSWERS = [
    {"question": question, "text": text}
    for question, text in [
        ("What colour is the sky?", "The sky is blue."),
        (" Count. ", " one two three four five six seven eight nine ten\n"),
        ("", "Nobody asked."),
        ("Pick a letter.", "a"),
        ("Say nothing.", " "),
    ]
]
CHATS = [chat("Hello.", "Hi!", "Is it raining?", "Yes, it is raining."), chat("Only me."), chat()]
EXAMPLES = [{"text": "A kitten naps on a rug."}, {"text": "Wetlands shelter fish. " * 12}]


def local(name: str) -> str:
    return f"{CHECKPOINTS}/{name}"


def image_cases() -> list[tuple[str, Row, list[Row]]]:
    vit, clip, later = local("vit"), {"hf_clip": local("clip")}, {"hf_clip": local("clip-eos")}
    heads = [local(f"aesthetics-predictor-{head}") for head in ("v1", "v2-linear", "v2-relu")]
    fit = "image_text_similarity_filter"
    return [
        ("image_nsfw_filter", {"hf_nsfw_model": vit}, ALBUMS),
        ("image_nsfw_filter", {"hf_nsfw_model": "google/vit-base-patch16-224"}, ALBUMS[:2]),
        ("image_watermark_filter", {"hf_watermark_model": vit, "any_or_all": "all"}, ALBUMS),
        ("image_watermark_filter", {"hf_watermark_model": vit, "prob_threshold": 0.3}, ALBUMS),
        *(("image_aesthetics_filter", {"hf_scorer_model": head}, ALBUMS) for head in heads),
        ("image_pair_similarity_filter", clip, PAIRS),
        ("image_pair_similarity_filter", later | {"min_score": 0.85}, PAIRS),
        (fit, clip, CAPTIONED),
        (fit, clip | {"horizontal_flip": True, "reduce_mode": "max"}, CAPTIONED),
        (fit, later | {"vertical_flip": True, "reduce_mode": "min", "min_score": -0.1}, CAPTIONED),
    ]


def text_cases() -> list[tuple[str, Row, list[Row]]]:
    cases = [
        ("text_pair_similarity_filter", {"hf_clip": clip, "text_key_second": "other"}, TEXT_PAIRS)
        for clip in (local("clip"), local("clip-eos"))
    ]
    for model, more, rows in [
        (MINI_LM, {"pooling": "mean"}, TEXTS),
        (local("xlm-roberta"), {"pooling": "weighted_mean"}, TEXTS),
        (local("qwen2"), {}, TEXTS),
        (local("distilbert"), {"input_template": "On this: {text}"}, TEXTS),
    ]:
        arguments = {"api_or_hf_model": model, "is_hf_model": True, "valid_dataset": EXAMPLES}
        cases.append(("text_embd_similarity_filter", arguments | more, rows))
    asked = {"query_template": "Q: {question}", "response_template": "{text}"}
    for operator in ("llm_perplexity_filter", "instruction_following_difficulty_filter"):
        for model in (SMOL_LM, local("llama"), local("qwen2")):
            cases += [
                (operator, {"hf_model": model}, TEXTS),
                (operator, {"hf_model": model} | asked, ANSWERS),
                (operator, {"hf_model": model, "model_params": {"max_length": 8}} | asked, ANSWERS),
                (operator, {"hf_model": model, "query_template": "unread"}, CHATS),
            ]
    for subject, model, more in [
        ("sentiment", SST2, {}),
        ("sentiment", local("bert"), {"label_key": "mood", "score_key": "certainty"}),
        ("topic", local("roberta-classifier"), {}),
        ("intent", local("xlm-roberta"), {}),
    ]:
        arguments = {"hf_model": model, "zh_to_en_hf_model": None} | more
        cases.append((f"query_{subject}_detection_mapper", arguments, QUERIES))
    return cases


class Predictor(transformers.CLIPVisionModelWithProjection):
    """Stands in for the aesthetics package, which Data-Juicer would install by itself."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        version = config.architectures[0].removeprefix("AestheticsPredictor")
        if version == "V1":
            self.predictor = nn.Linear(config.projection_dim, 1)
            return
        widths, steps = [config.projection_dim, 1024, 128, 64, 16, 1], []
        for index in range(5):
            steps.append(nn.Linear(*widths[index : index + 2]))
            steps += [nn.ReLU()] * (version == "V2ReLU" and index < 4)
            steps += [nn.Dropout()] * (index < 3)
        self.layers = nn.Sequential(*steps)

    def forward(self, pixel_values: torch.Tensor) -> Any:
        features = nn.functional.normalize(super().forward(pixel_values).image_embeds)
        head = self.layers if hasattr(self, "layers") else self.predictor
        return transformers.modeling_outputs.ImageClassifierOutput(logits=head(features))


def outcome(operator: Any, row: Row) -> Row:
    try:
        if isinstance(operator, Filter):
            sample = operator.compute_stats_single(row | {Fields.stats: {}})
            ((key, value),) = sample[Fields.stats].items()
            kept = bool(operator.process_single(sample))
            return {"stat": key, "value": plain(value), "kept": kept}
        batch = {key: [value] for key, value in (row | {Fields.meta: {}}).items()}
        return {"value": plain(operator.process_batched(batch)[Fields.meta][0])}
    except Exception as error:  # noqa: BLE001
        return {"rejected": type(error).__name__}


def defaults(name: str) -> Row:
    parameters = inspect.signature(OPERATORS.modules[name].__init__).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def main() -> None:
    torch.set_grad_enabled(False)
    os.chdir(HERE / "images")
    versions = ("V1", "V2Linear", "V2ReLU")
    model_utils.aes_pred = mock.Mock(**{f"AestheticsPredictor{it}": Predictor for it in versions})
    cases = []
    with checkpoints() as folder:
        for name, arguments, rows in image_cases() + text_cases():
            operator = OPERATORS.modules[name](**located(arguments, folder))
            expected = [outcome(operator, row) for row in rows]
            (stat,) = {each.pop("stat", None) for each in expected if "value" in each}
            step = {"operator": name, "arguments": arguments, "stat": stat}
            cases.append(step | {"rows": rows, "expected": expected})
            model_utils.MODEL_ZOO.clear()
    signatures = {case["operator"]: defaults(case["operator"]) for case in cases}
    write("operators.json", [data_juicer, torch, transformers], cases, defaults=signatures)


if __name__ == "__main__":
    main()
