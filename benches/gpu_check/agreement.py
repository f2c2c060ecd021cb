"""Whether each family and task gives on the device what it gives on the CPU.

The CPU takes one row at a time, in float32. The device takes its usual mixed batches, in each
precision, so that this compares two different computations even when the device is the CPU.
"""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from . import inputs
from .closeness import TOLERANCES, require_close
from .report import Report, require
from .rig import Rig
from .session import Session, quoted


@dataclass(frozen=True)
class Case:
    model: str
    # In this, `{model}` and `{bert}` stand for checkpoints, and `{tuning}` for the last arguments.
    call: str

    def name(self) -> str:
        return f"{self.call.removeprefix('ln(').split('(')[0]} {self.model}"

    def sql(self, models: dict[str, Path], tuning: str) -> str:
        model, bert = quoted(models[self.model]), quoted(models["bert"])
        return self.call.format(model=model, bert=bert, tuning=tuning)


def logit(function: str, column: str, label: str) -> str:
    """A named class's, because rounding may change which class is the top one."""
    choice = f"label => '{label}', activation => 'none'"
    return f"{function}({column}, model => {{model}}, {choice}, {{tuning}})"


EMBED = "embed(text, model => {model}, {tuning})"
EMBED_IMAGE = "embed_image(images, model => {model}, {tuning})"
LOSS = "ln(llm_perplexity(text, hf_model => {model}, {tuning}))"
CASES = [
    Case("bert", EMBED),
    Case("bert", logit("classify", "text", "neutral")),
    Case("roberta-classifier", logit("classify", "text", "law")),
    Case("xlm-roberta", EMBED),
    Case("xlm-roberta", logit("classify", "text", "rude")),
    Case("distilbert", logit("classify", "text", "yes")),
    Case("vit", EMBED_IMAGE),
    Case("vit", logit("classify_image", "images", "nsfw")),
    Case("clip", EMBED),
    Case("clip", EMBED_IMAGE),
    Case("clip", "image_text_similarity(images, caption, hf_clip => {model}, {tuning})"),
    Case(
        "aesthetics-predictor-v2-linear",
        "image_aesthetics_scores(images, hf_scorer_model => {model}, {tuning})",
    ),
    Case("llama", EMBED),
    Case("llama", LOSS),
    Case("qwen2", LOSS),
    Case("text-scorer.pt", "torchscript(text, model => {model}, tokenizer => {bert}, {tuning})"),
    Case("image-scorer.pt", "torchscript_image(images, model => {model}, {tuning})"),
]


def compare(
    case: Case, models: dict[str, Path], source: Path, device: Session, cpu: Session, report: Report
) -> None:
    expected, earlier = None, []
    for dtype, tolerance in TOLERANCES.items():
        with report.check(f"{case.name()} {dtype}") as figures:
            result = device.query(case.sql(models, f"dtype => '{dtype}'"), source)
            expected = expected or cpu.query(case.sql(models, "batch_size => 1"), source)
            require_close(result.values, expected.values, tolerance, figures)
            require(result.usage["max_batch_size"] > 1, "no rows shared a batch")
            require(result.usage["retries"] == 0, f"batches failed: {result.usage}")
            require(result.values not in earlier, "the precision made no difference")
            earlier.append(result.values)


def run(rig: Rig, report: Report) -> None:
    models = inputs.models(rig, *(case.model for case in CASES))
    texts = inputs.texts(rig, rig.amount(gpu=24, cpu=4, tiny=12))
    pictures = inputs.pictures(rig, rig.amount(gpu=12, cpu=2, tiny=4))
    # A session keeps every model that fits, and all of these at full size would take 20 GB.
    for _, cases in groupby(CASES, lambda case: case.model if rig.is_full_size else None):
        with Session(rig) as device, Session(rig, "cpu") as cpu:
            for case in cases:
                source = pictures if "(images" in case.call else texts
                compare(case, models, source, device, cpu, report)
