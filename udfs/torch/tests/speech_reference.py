"""speech_reference.py FOLDER

Writes a random Whisper with 128 bands into FOLDER, and into its reference.safetensors some sounds
and what transformers makes of them.
"""

import sys
from pathlib import Path
from typing import Any

import numpy
import torch
import transformers
from safetensors.torch import save_file

sys.path.append(str(Path(__file__).parents[3] / "scripts"))
import checkpoints

RATE = 16000
PROMPT = [90, 91, 95, 97]
TEXT = [5, 17, 17, 60, 3, 44]


def sounds() -> list[Any]:
    """Sweeps over faint noise: loud for a whole window, quiet and short, and silent."""
    random = numpy.random.RandomState(7)
    made = []
    for samples, gain in [(30 * RATE, 0.9), (20011, 0.002), (RATE, 0.0)]:
        seconds = numpy.arange(samples) / RATE
        sweep = numpy.sin(2 * numpy.pi * (50 + 130 * seconds) * seconds)
        made.append((gain * (sweep + random.normal(0, 0.01, samples))).astype(numpy.float32))
    return made


def network(folder: Path) -> Any:
    """Its halves differ in every size that they can."""
    encoder = {"encoder_layers": 2, "encoder_attention_heads": 4, "encoder_ffn_dim": 48}
    decoder = {"decoder_layers": 3, "decoder_attention_heads": 2, "decoder_ffn_dim": 40}
    config = checkpoints.identity("whisper", "WhisperForConditionalGeneration") | encoder | decoder
    config |= {"d_model": 32, "num_mel_bins": 128, "max_target_positions": 24, "vocab_size": 100}
    config |= {"pad_token_id": 89, "tie_word_embeddings": False}
    model_class = transformers.WhisperForConditionalGeneration
    fresh = model_class(transformers.WhisperConfig(**config))
    shapes = {name: tuple(value.shape) for name, value in fresh.state_dict().items()}
    checkpoints.save(folder, config, checkpoints.draw_all(shapes))
    return model_class.from_pretrained(folder)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    made = sounds()
    padded = numpy.stack([numpy.pad(sound, (0, 30 * RATE - len(sound))) for sound in made])
    tensors = {"samples": torch.from_numpy(padded), "tokens": torch.tensor(PROMPT + TEXT)}
    for bands in (80, 128):
        extract = transformers.WhisperFeatureExtractor(feature_size=bands)
        features = extract(made, sampling_rate=RATE, return_tensors="pt").input_features
        tensors[f"spectrogram{bands}"] = features.transpose(1, 2).contiguous()
    tokens = tensors["tokens"].expand(len(made), -1)
    tensors["logits"] = network(folder)(features, decoder_input_ids=tokens).logits
    save_file(tensors, folder / "reference.safetensors")


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(1)
    with torch.no_grad():
        main(Path(sys.argv[1]))
