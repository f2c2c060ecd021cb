"""Whether dj-sql sees the devices that PyTorch does, and its worker can use them."""

import json

from .report import Report, require
from .rig import Rig

# NVML's total includes what the driver reserves, and CUDA's does not.
MEMORY_TOLERANCE = 0.05


def run(rig: Rig, report: Report) -> None:
    import torch

    with report.check("the same as PyTorch's") as figures:
        lines = rig.output_of(rig.program, "devices", "--format", "jsonl").splitlines()
        listed = [json.loads(line) for line in lines]
        found = [device for device in listed if device["ordinal"] is not None]
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        figures["gpus"] = [device["name"] for device in found]
        require(len(listed) == len(found) + 1, "the CPU is not listed once")
        require(len(found) == count, f"dj-sql finds {len(found)} GPUs, and PyTorch {count}")
        require(found or rig.device == "cpu", "there is no GPU")
        for ordinal, device in enumerate(found):
            card = torch.cuda.get_device_properties(ordinal)
            # PyTorch leaves out the `GPU-` or `MIG-` in front.
            is_same = device["ordinal"] == ordinal and device["uuid"][4:] == str(card.uuid)
            require(is_same, f"PyTorch's cuda:{ordinal} is {card.uuid}, but dj-sql has {device}")
            gap = abs((device["total_bytes"] or 0) / card.total_memory - 1)
            require(gap <= MEMORY_TOLERANCE, f"PyTorch finds {card.total_memory} bytes in {device}")
    with report.check(f"the worker's self-test on {rig.device}"):
        rig.output_of(rig.worker, "--self-test", rig.device)
