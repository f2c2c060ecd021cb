"""Classifies a file's rows as someone who knows PyTorch well would.

DataLoader's workers decode and tokenise into pinned memory, texts are sorted by length, images
cross as bytes, and results stay on the device until the end.
"""

import json
import os
from pathlib import Path
from typing import Any

import numpy
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer

from .rig import cores

Row = dict[str, Any]

IMAGES_IN_BATCH = 128
# About 32,000 tokens.
CHARACTERS_IN_BATCH = 90_000
MOST_TEXTS_IN_BATCH = 1024


def prepare_loader(_: int) -> None:
    # Each core has a loader already.
    os.environ["TOKENIZERS_PARALLELISM"] = "false"


class Loop:
    def __init__(self, loader: Any, folder: Path, device: str, dtype: str) -> None:
        # dj-sql's float32 is not TF32 either.
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        self.device, self.dtype = device, getattr(torch, dtype)
        transformers.logging.disable_progress_bar()
        model = loader.from_pretrained(folder, attn_implementation="sdpa")
        self.model = model.to(device, self.dtype).eval()

    def batches(self, rows: list[Row]) -> list[list[int]]:
        raise NotImplementedError

    def collate(self, rows: list[Row]) -> list[torch.Tensor]:
        raise NotImplementedError

    def logits(self, tensors: list[torch.Tensor]) -> torch.Tensor:
        raise NotImplementedError

    def run(self, source: Path, label: str, target: Path) -> list[float]:
        """Writes and gives each row's logit for `label`."""
        with source.open() as lines:
            rows = [json.loads(line) for line in lines]
        batches = self.batches(rows)
        loader = torch.utils.data.DataLoader(
            rows,
            batch_sampler=batches,
            collate_fn=self.collate,
            num_workers=cores(),
            pin_memory=self.device == "cuda",
            worker_init_fn=prepare_loader,
            multiprocessing_context="fork",
        )
        column, parts = self.model.config.label2id[label], []
        with torch.inference_mode():
            for tensors in loader:
                moved = [tensor.to(self.device, non_blocking=True) for tensor in tensors]
                parts.append(self.logits(moved)[:, column])
            order = torch.tensor([row for batch in batches for row in batch])
            scores: list[float] = torch.cat(parts).float().cpu()[order.argsort()].tolist()
        with target.open("w") as file:
            for row, score in zip(rows, scores, strict=True):
                file.write(json.dumps({"id": row["id"], "label": label, "score": score}) + "\n")
        return scores


class ImageLoop(Loop):
    def __init__(self, folder: Path, device: str, dtype: str) -> None:
        super().__init__(transformers.ViTForImageClassification, folder, device, dtype)
        torch.backends.cuda.enable_cudnn_sdp(True)
        settings = json.loads((folder / "preprocessor_config.json").read_text())
        self.size = settings["size"]["width"], settings["size"]["height"]
        self.resample = settings["resample"]
        self.mean, self.deviation = (
            255 * torch.tensor(settings[key], device=device) for key in ("image_mean", "image_std")
        )

    def batches(self, rows: list[Row]) -> list[list[int]]:
        return [part.tolist() for part in torch.arange(len(rows)).split(IMAGES_IN_BATCH)]

    def collate(self, rows: list[Row]) -> list[torch.Tensor]:
        images = (Image.open(row["images"][0]).convert("RGB") for row in rows)
        pixels = [numpy.asarray(image.resize(self.size, self.resample)) for image in images]
        return [torch.from_numpy(numpy.stack(pixels))]

    def logits(self, tensors: list[torch.Tensor]) -> torch.Tensor:
        pixels = ((tensors[0] - self.mean) / self.deviation).to(self.dtype)
        return self.model(pixel_values=pixels.permute(0, 3, 1, 2)).logits


class TextLoop(Loop):
    def __init__(self, folder: Path, device: str, dtype: str) -> None:
        super().__init__(transformers.BertForSequenceClassification, folder, device, dtype)
        # cuDNN's attention would build a plan for each new length.
        torch.backends.cuda.enable_cudnn_sdp(False)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_truncation(self.model.config.max_position_embeddings)
        self.tokenizer.enable_padding()

    def batches(self, rows: list[Row]) -> list[list[int]]:
        order = sorted(range(len(rows)), key=lambda row: -len(rows[row]["text"]))
        batches, start = [], 0
        while start < len(order):
            size = min(CHARACTERS_IN_BATCH // len(rows[order[start]]["text"]), MOST_TEXTS_IN_BATCH)
            batches.append(order[start : start + size])
            start += size
        return batches

    def collate(self, rows: list[Row]) -> list[torch.Tensor]:
        encodings = self.tokenizer.encode_batch_fast([row["text"] for row in rows])
        columns = [it.ids for it in encodings], [it.attention_mask for it in encodings]
        return [torch.from_numpy(numpy.array(column)) for column in columns]

    def logits(self, tensors: list[torch.Tensor]) -> torch.Tensor:
        return self.model(input_ids=tensors[0], attention_mask=tensors[1]).logits
