"""transcribe.py CASES

Prints what transformers' greedy search writes for each file of each case, as JSON. CASES is a JSON
list of objects with `files`, which are 16-bit mono WAV at 16 kHz, and `arguments`, which are those
of `transcribe`. Each file runs alone. Run it with the Python that scripts/install-reference installs.
"""

import json
import sys
import wave
from functools import cache
from typing import Any

import numpy
import torch
import transformers


@cache
def load(name: str) -> tuple[Any, Any]:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    return model, transformers.WhisperProcessor.from_pretrained(name)


def transcribe(file: str, model: str, **options: Any) -> dict[str, Any]:
    network, processor = load(model)
    with wave.open(file) as sound:
        samples = numpy.frombuffer(sound.readframes(sound.getnframes()), "<i2") / 32768
    features = processor(samples, sampling_rate=16000, return_tensors="pt").input_features
    tokens = network.generate(features, do_sample=False, num_beams=1, **options)[0].tolist()
    return {"tokens": tokens, "text": processor.decode(tokens, skip_special_tokens=True).strip()}


def main() -> None:
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(1)
    cases = json.loads(sys.argv[1])
    results = [[transcribe(file, **case["arguments"]) for file in case["files"]] for case in cases]
    print(json.dumps(results))


if __name__ == "__main__":
    main()
