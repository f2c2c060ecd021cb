"""Records what transformers and Pillow compute, for the tests in udfs/models to compare with.

Run it with torch, transformers and Pillow installed. It redraws images/ and rewrites the JSON.
"""

import zlib
from pathlib import Path

import PIL
import torch
import transformers
from PIL import ExifTags, Image, ImageDraw, ImageOps
from recording import HERE, write

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
CLASSIFIER = "google/vit-base-patch16-224"

# Each text is a piece, and how many times it is repeated.
TEXTS = [
    ("", 1),
    ("cat", 1),
    ("dog", 1),
    ("  A kettle sings\tbefore it boils.\n", 1),
    (
        "The ferry leaves at 6:45, unless the fog is thicker than the captain's patience.",
        1,
    ),
    ("今天的雨下得很大。图书馆里却很安静。", 1),
    ("駅の近くに小さなパン屋があります。 오늘은 날씨가 맑다.", 1),
    ("Shipped it 🚀🎉 and nothing broke 🙂", 1),
    ("Crème brûlée, ÅNGSTRÖM and Straße; привет, мир", 1),
    ('fn main() { println!("[SEP] {}", 1 << 10); }\x00\u200b', 1),
    ("x", 300),
    ("Salt marshes store carbon, shelter young fish and soften storms. ", 8),
    ("A long report repeats its unremarkable conclusions in every paragraph. ", 500),
    ("山高水长", 400),
]


def draw(width: int, height: int) -> Image.Image:
    """A landscape with gradients, sharp edges and no symmetry."""
    sky = Image.linear_gradient("L").resize((width, height))
    image = ImageOps.colorize(sky, "navy", "orange")
    pen = ImageDraw.Draw(image)
    pen.ellipse((width * 0.1, height * 0.1, width * 0.3, height * 0.35), "gold")
    pen.polygon(
        [(width * 0.3, height), (width * 0.7, height * 0.4), (width, height)], "green"
    )
    pen.line((0, height * 0.8, width, height * 0.6), "white", 2)
    return image


def draw_images(folder: Path) -> None:
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    alpha = draw(120, 90)
    alpha.putalpha(Image.linear_gradient("L").resize(alpha.size))

    draw(403, 301).save(folder / "photo.jpg", quality=60, optimize=True)
    draw(150, 99).save(folder / "turned.jpg", exif=turned, optimize=True)
    draw(230, 330).convert("L").save(folder / "grey.jpg", progressive=True)
    draw(64, 48).convert("CMYK").save(folder / "cmyk.jpg", optimize=True)
    alpha.save(folder / "alpha.png")
    draw(64, 48).quantize(16).save(folder / "palette.gif", transparency=1)
    draw(96, 64).save(folder / "turned.webp", exif=turned)


def load(path: Path) -> Image.Image:
    """As Data-Juicer loads a path."""
    return ImageOps.exif_transpose(Image.open(path)).convert("RGB")


def record_embeddings() -> list[dict[str, object]]:
    """The model's sentence-transformers configuration: 256 tokens, the mean, length 1."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(EMBEDDER)
    model = transformers.AutoModel.from_pretrained(EMBEDDER)
    cases: list[dict[str, object]] = []
    for piece, repeats in TEXTS:
        tokens = tokenizer(
            piece * repeats, truncation=True, max_length=256, return_tensors="pt"
        )
        mean = model(**tokens).last_hidden_state[0].mean(dim=0)
        vector = [round(value, 6) for value in (mean / mean.norm()).tolist()]
        cases.append({"piece": piece, "repeats": repeats, "vector": vector})
    return cases


def record_images(folder: Path) -> list[dict[str, object]]:
    """Class 1 is what Data-Juicer's image_nsfw_filter takes as the score."""
    processor = transformers.AutoImageProcessor.from_pretrained(
        CLASSIFIER, use_fast=False
    )
    model = transformers.AutoModelForImageClassification.from_pretrained(CLASSIFIER)
    cases: list[dict[str, object]] = []
    for path in sorted(folder.iterdir()):
        image = load(path)
        logits = model(**processor(images=[image], return_tensors="pt")).logits
        resized = [
            [width, height, resample.name, zlib.adler32(pixels.tobytes())]
            for width, height in (image.size, (224, 224), (50, 20), (20, 50))
            for resample in (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC)
            for pixels in [image.resize((width, height), resample)]
        ]
        score = float(logits.softmax(dim=-1)[0, 1])
        cases.append({"file": path.name, "score": score, "adler32": resized})
    return cases


def main() -> None:
    torch.set_grad_enabled(False)
    draw_images(HERE / "images")
    modules = [PIL, torch, transformers]
    write("embeddings.json", modules, record_embeddings(), model=EMBEDDER)
    write("images.json", modules, record_images(HERE / "images"), model=CLASSIFIER)


if __name__ == "__main__":
    main()
