"""reference.py FOLDER [--full-size]

Writes random checkpoints into FOLDER, and into its cases.json what transformers computes with them.
"""

import json
import math
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch import nn

sys.path.append(str(Path(__file__).parents[3] / "scripts"))
import checkpoints

FOLDER = Path(sys.argv[1])
POOLING = ["First", "Max", "Mean", "Last"]
PIXELS = {"factor": 1 / 255, "mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4]}
CASES = []


def config_of(name):
    return json.loads((FOLDER / name / "config.json").read_text())


def record(name, task, items, rows, **more):
    expected = torch.stack([row.reshape(-1) for row in rows]).tolist()
    CASES.append({"name": name, "task": task, "items": items, "expected": expected} | more)


def load(name, loader):
    model, report = loader.from_pretrained(FOLDER / name, output_loading_info=True)
    assert not [key for key in report["missing_keys"] if "pooler" not in key], (name, report)
    return model


def variant(name, base, changes, drop=()):
    """`base` with another configuration, and all the weights that transformers then wants."""
    config = {key: value for key, value in config_of(base).items() if key not in drop} | changes
    (FOLDER / name).mkdir()
    (FOLDER / name / "config.json").write_text(json.dumps(config))
    model_class = getattr(transformers, config["architectures"][0])
    model = model_class(transformers.AutoConfig.from_pretrained(FOLDER / name))
    shapes = {key: tuple(value.shape) for key, value in model.named_parameters()}
    checkpoints.save(FOLDER / name, config, checkpoints.draw_all(shapes))
    return name


def texts(vocabulary, lengths):
    """The third has the id 1, which is RoBERTa's padding and may be CLIP's end, twice inside."""
    random = numpy.random.RandomState(7)
    drawn = [random.randint(2, vocabulary, length).tolist() for length in lengths]
    drawn[2][3] = drawn[2][6] = 1
    return drawn


def images(side, count=6):
    """Noise over gradients that differ. Gives the samples, and the input of a network."""
    random = numpy.random.RandomState(7)
    ramp = numpy.linspace(0, 1, side)[:, None, None] * random.uniform(0, 170, (count, 1, 1, 3))
    samples = (ramp + random.uniform(0, 80, (count, side, side, 3))).astype(numpy.uint8)
    mean, std = torch.tensor(PIXELS["mean"]), torch.tensor(PIXELS["std"])
    pixels = (torch.from_numpy(samples) / 255 - mean) / std
    return samples.reshape(count, -1).tolist(), pixels.permute(0, 3, 1, 2), PIXELS | {"side": side}


def embeddings(name, model, items):
    states = [model(torch.tensor([ids])).last_hidden_state[0] for ids in items]
    rows = [torch.cat([it[0], it.amax(0), it.mean(0), it[-1]]) for it in states]
    record(name, {"EmbedText": {"pooling": POOLING, "length": "Raw"}}, items, rows)
    rows = [it[0] / it[0].norm() for it in states]
    record(name, {"EmbedText": {"pooling": ["First"], "length": "Unit"}}, items, rows)


def encoder(name):
    items = texts(config_of(name)["vocab_size"], [3, 3, 17, 512, 400, 399, 2, 1])
    embeddings(name, load(name, transformers.AutoModel), items)
    if config_of(name)["architectures"][0].endswith("ForSequenceClassification"):
        model = load(name, transformers.AutoModelForSequenceClassification)
        record(name, "ClassifyText", items, [model(torch.tensor([ids])).logits for ids in items])


def decoder(name, lengths=(2, 2, 17, 700, 400, 5), scored=(1, 1, 16, 600, 3, 2)):
    items = texts(config_of(name)["vocab_size"], lengths)
    model = load(name, transformers.AutoModelForCausalLM)
    embeddings(name, model.model, items)
    rows = []
    for ids, count in zip(items, scored, strict=True):
        labels = torch.tensor([[-100] * (len(ids) - count) + ids[-count:]])
        rows.append(model(torch.tensor([ids]), labels=labels).loss)
    record(name, "TextLoss", items, rows, scored=scored)


def vit(name):
    items, pixels, how = images(config_of(name)["image_size"])
    rows = load(name, transformers.AutoModel)(pixels).last_hidden_state[:, 0]
    record(name, {"EmbedImage": {"pixels": how, "length": "Raw"}}, items, rows)
    if config_of(name)["architectures"] == ["ViTForImageClassification"]:
        model = load(name, transformers.ViTForImageClassification)
        record(name, {"ClassifyImage": how}, items, model(pixels).logits)


def clip_text(name, config, features):
    items = texts(config.vocab_size, [3, 3, 17, 77, 76, 1])
    rows = [features(torch.tensor([ids])) for ids in items]
    record(name, {"EmbedText": {"pooling": ["Mean"], "length": "Raw"}}, items, rows)


def clip(name):
    model = load(name, transformers.CLIPModel)
    clip_text(name, model.config.text_config, model.get_text_features)
    items, pixels, how = images(model.config.vision_config.image_size)
    features = model.get_image_features(pixels)
    record(name, {"EmbedImage": {"pixels": how, "length": "Raw"}}, items, features)
    scaled = features / features.norm(dim=1, keepdim=True) * model.logit_scale.exp()
    record(name, {"EmbedImage": {"pixels": how, "length": "Logit"}}, items, scaled)


def aesthetics(name):
    model = load(name, transformers.CLIPVisionModelWithProjection)
    items, pixels, how = images(model.config.image_size)
    states = model(pixels).image_embeds
    record(name, {"EmbedImage": {"pixels": how, "length": "Raw"}}, items, states)
    states = nn.functional.normalize(states)
    tensors = load_file(FOLDER / name / "model.safetensors")
    layers = ["predictor", *(f"layers.{index}" for index in range(12))]
    for index, layer in enumerate(it for it in layers if f"{it}.weight" in tensors):
        states = states.relu() if index and name.endswith("relu") else states
        states = nn.functional.linear(states, tensors[f"{layer}.weight"], tensors[f"{layer}.bias"])
    record(name, {"ClassifyImage": how}, items, states)


def scorers():
    items = texts(100, [3, 3, 17, 700, 400, 1])
    module = torch.jit.load(FOLDER / "text-scorer.pt").eval()
    rows = [module(torch.tensor([ids]), torch.ones(1, len(ids), dtype=torch.long)) for ids in items]
    record("text-scorer.pt", "ClassifyText", items, rows)
    items, pixels, how = images(21)
    torch.jit.script(Tupled()).save(FOLDER / "tupled.pt")
    for name in ("image-scorer.pt", "tupled.pt"):
        output = torch.jit.load(FOLDER / name).eval()(pixels)
        record(name, {"ClassifyImage": how}, items, output[0] if name == "tupled.pt" else output)
    torch.jit.script(Faulty()).save(FOLDER / "faulty.pt")


class Tupled(nn.Module):
    """Has buffers of both kinds."""

    def __init__(self):
        super().__init__()
        self.register_buffer("channels", torch.tensor([2, 0]))
        self.register_buffer("mix", torch.tensor([[1.0, 2.0, 0.5], [-1.0, 0.25, 3.0]]))

    def forward(self, pixels):
        return pixels.index_select(1, self.channels).mean([2, 3]) @ self.mix, "more"


class Faulty(nn.Module):
    """Fails in the way that the length of its texts chooses."""

    def forward(self, input_ids, attention_mask):
        if input_ids.size(1) == 1:
            raise ValueError("too short")
        if input_ids.size(1) == 2:
            return torch.empty([input_ids.size(0) << 58])
        return attention_mask.sum()


def variants():
    base = {"architectures": ["BertModel"], "hidden_act": "gelu_new", "layer_norm_eps": 0.01}
    encoder(variant("bert-base", "bert", base))
    masked = {"architectures": ["RobertaForMaskedLM"], "hidden_act": "relu", "pad_token_id": 0}
    encoder(variant("roberta-masked", "roberta-classifier", masked))
    variant("bert-tagger", "bert", {"architectures": ["BertForTokenClassification"]})
    plain = {"architectures": ["ViTModel"], "qkv_bias": False, "image_size": 9, "patch_size": 4}
    vit(variant("vit-base", "vit", plain))

    config = config_of("clip")
    old = {"text_config_dict": config["text_config"] | {"hidden_act": "silu"}}
    clip(variant("clip-dict", "clip", old))
    tower = config["text_config"] | {"model_type": "clip_text_model"}
    tower["architectures"] = ["CLIPTextModelWithProjection"]
    name = variant("clip-text", "clip", tower, drop=["text_config", "vision_config"])
    model = load(name, transformers.CLIPTextModelWithProjection)
    clip_text(name, model.config, lambda ids: model(ids).text_embeds)
    shutil.copytree(FOLDER / "aesthetics-predictor-v2-relu", FOLDER / "unnamed-relu")
    unnamed = config_of("unnamed-relu") | {"architectures": None}
    (FOLDER / "unnamed-relu" / "config.json").write_text(json.dumps(unnamed))
    aesthetics("unnamed-relu")

    biased = {"attention_bias": True, "mlp_bias": True, "head_dim": 16, "num_key_value_heads": 1}
    decoder(variant("llama-biased", "llama", biased | {"tie_word_embeddings": True}))
    linear = {"rope_scaling": {"type": "linear", "factor": 4.0}, "num_key_value_heads": 4}
    decoder(variant("llama-linear", "llama", linear))
    rope = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    rope["original_max_position_embeddings"] = 128
    decoder(variant("llama3", "llama", {"rope_scaling": rope, "rope_theta": 5000.0}))
    # The same model, as transformers 5 would save it.
    variant("llama3-v5", "llama3", {}, drop=["rope_scaling", "rope_theta"])
    renamed = config_of("llama3-v5") | {"rope_parameters": rope | {"rope_theta": 5000.0}}
    (FOLDER / "llama3-v5" / "config.json").write_text(json.dumps(renamed))
    CASES.extend([case | {"name": "llama3-v5"} for case in CASES if case["name"] == "llama3"])
    unused = {"sliding_window": 4, "use_sliding_window": False, "max_window_layers": 0}
    decoder(variant("qwen2-untied", "qwen2", unused | {"tie_word_embeddings": False}))
    variant("llama-base", "llama", {"architectures": ["LlamaModel"]})


def formats():
    """`bert` in each kind of file, under `formats`, with values that every type holds exactly."""
    tensors = load_file(FOLDER / "bert" / "model.safetensors")
    tensors = {name: (value * 32).round() / 32 for name, value in tensors.items()}
    model = load("bert", transformers.BertForSequenceClassification)
    model.load_state_dict(tensors)

    def folder(name):
        (FOLDER / "formats" / name).mkdir(parents=True)
        shutil.copy(FOLDER / "bert" / "config.json", FOLDER / "formats" / name)
        return FOLDER / "formats" / name

    # Transposed views, at odd offsets, of one storage.
    flat = torch.cat([torch.zeros(3), *(value.t().reshape(-1) for value in tensors.values())])
    pieces = flat[3:].split([value.numel() for value in tensors.values()])
    views = {name: it.view(tensors[name].t().shape).t() for name, it in zip(tensors, pieces)}
    old = {f"module.{name}": nn.Parameter(value) for name, value in tensors.items()}
    old = {name.replace("Norm.weight", "Norm.gamma"): value for name, value in old.items()}
    old = {name.replace("Norm.bias", "Norm.beta"): value for name, value in old.items()}
    old["module.bert.embeddings.position_ids"] = torch.arange(512).expand(1, -1)
    states = {"plain": model.state_dict(), "views": views, "old-names": old}
    for kind in (torch.float16, torch.bfloat16, torch.float64):
        states[str(kind)] = {name: value.to(kind) for name, value in tensors.items()}
        save_file(states[str(kind)], folder(f"safetensors-{kind}") / "model.safetensors")
    for name, state in states.items():
        save = partial(torch.save, state, pickle_protocol=4 if name == "views" else 2)
        save(folder(f"zip-{name}") / "pytorch_model.bin")
        save(folder(f"legacy-{name}") / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    model.save_pretrained(folder("safetensors-plain"))
    model.save_pretrained(folder("safetensors-shards"), max_shard_size="30KB")
    model.save_pretrained(folder("zip-shards"), max_shard_size="30KB", safe_serialization=False)
    torch.save(tensors | {"extra": math.sqrt}, FOLDER / "with-a-global.bin")


def main():
    if "--full-size" in sys.argv:
        clip(checkpoints.write(FOLDER, "clip", full_size=True).name)
        qwen = checkpoints.write(FOLDER, "qwen2", full_size=True).name
        decoder(qwen, lengths=(2, 40, 17, 280), scored=(1, 7, 16, 279))
    else:
        for name in checkpoints.NAMES:
            checkpoints.write(FOLDER, name)
        for check, names in {
            encoder: ["bert", "roberta-classifier", "xlm-roberta", "distilbert"],
            decoder: ["llama", "qwen2"],
            vit: ["vit"],
            clip: ["clip", "clip-eos"],
            aesthetics: [name for name in checkpoints.NAMES if name.startswith("aesthetics")],
        }.items():
            for name in names:
                check(name)
        scorers()
        variants()
        formats()
    (FOLDER / "cases.json").write_text(json.dumps(CASES))


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(1)
    with torch.no_grad():
        main()
