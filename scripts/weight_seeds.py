"""Saves a few small tensors in each kind of file that weights come in, into the folder given."""

import sys
from collections import OrderedDict
from pathlib import Path

import torch
from safetensors.torch import save_file


def main(folder: Path) -> None:
    numbers = torch.arange(8.0)
    state = OrderedDict(
        view=numbers[1:7].view(2, 3).t(),
        bias=torch.nn.Parameter(numbers[:2].half()),
        scale=torch.tensor(2.0, dtype=torch.float64),
        ids=torch.arange(2).expand(3, -1),
    )
    save_file({name: it.contiguous() for name, it in state.items()}, folder / "model.safetensors")
    torch.save(state, folder / "zip.bin")
    torch.save(state, folder / "protocol-4.bin", pickle_protocol=4)
    torch.save(state, folder / "legacy.bin", _use_new_zipfile_serialization=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
