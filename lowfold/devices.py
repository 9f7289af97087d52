"""Which device a fit runs on."""

import torch

from lowfold.errors import InvalidInput


def settle_device(wanted: str) -> str:
    """Turn `auto`, `cpu`, `cuda` or `cuda:N` into a device that is there."""
    if wanted == "cpu":
        return wanted
    n_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if wanted == "auto":
        return "cuda:0" if n_gpus else "cpu"
    index = torch.device(wanted).index or 0
    if index >= n_gpus:
        raise InvalidInput(
            "no_such_device",
            f'There is no {wanted}: torch sees {n_gpus} GPUs. Try the device "auto".',
        )
    return f"cuda:{index}"
