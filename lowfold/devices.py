"""Which device a fit runs on."""

import torch

from lowfold.errors import InvalidInput, Notice, warn


def settle_device(wanted: str) -> str:
    """Turn `auto`, `cpu`, `cuda` or `cuda:N` into a device that works.

    `auto` is the first GPU that does, or else the CPU. It warns of each one that it passes over.
    """
    if wanted == "cpu":
        return wanted
    n_gpus = torch.cuda.device_count()  # Listed by the driver, even one too old for this torch.
    if wanted == "auto":
        for index in range(n_gpus):
            try:
                return _tried(f"cuda:{index}")
            except InvalidInput as error:
                instead = "the CPU" if index == n_gpus - 1 else "another GPU"
                warn([Notice(error.code, f"{error.detail} Using {instead}.")])
        return "cpu"
    index = torch.device(wanted).index or 0
    if index >= n_gpus:
        raise InvalidInput(
            "no_such_device",
            f'There is no {wanted}: torch sees {n_gpus} GPUs. Try the device "auto".',
        )
    return _tried(f"cuda:{index}")


def unusable_gpu(device: str, error: Exception) -> InvalidInput:
    # After its first line, a CUDA error is advice on debugging kernels.
    reason = str(error).strip().partition("\n")[0].removesuffix(".")
    return InvalidInput(
        "gpu_unusable",
        f"The GPU {device} cannot be used by torch {torch.__version__}: {reason}.",
    )


def _tried(device: str) -> str:
    """Return the device if it can multiply, which takes a driver, a context, memory and kernels."""
    try:
        square = torch.ones(2, 2, device=device)
        (square @ square).sum().item()
    except Exception as error:  # Torch has no one class for these.
        raise unusable_gpu(device, error) from None
    return device
