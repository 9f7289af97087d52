"""Torch is told of GPUs that it then cannot use, as with an old driver or a busy card."""

import pytest
import torch

from lowfold.devices import settle_device
from lowfold.errors import InvalidInput, LowfoldWarning

BUSY = "CUDA error: CUDA-capable device(s) is/are busy or unavailable"


@pytest.fixture
def broken(monkeypatch):
    """Return the set of those among two GPUs that fail. The others compute on the CPU."""
    failing, ones = set(), torch.ones

    def on_gpu(*shape, device):
        if device in failing:
            raise RuntimeError(f"{BUSY}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")
        return ones(*shape)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "ones", on_gpu)
    return failing


def test_auto_passes_over_each_unusable_gpu_and_says_why(broken):
    assert settle_device("auto") == "cuda:0"
    broken.add("cuda:0")
    with pytest.warns(LowfoldWarning, match="cuda:0 cannot be used"):
        assert settle_device("auto") == "cuda:1"
    broken.add("cuda:1")
    with pytest.warns(LowfoldWarning) as heard:
        assert settle_device("auto") == "cpu"
    assert str(heard[-1].message).endswith(f"{BUSY}. Using the CPU.")


def test_a_gpu_asked_for_by_name_is_refused_with_the_cause(broken):
    broken.add("cuda:0")
    with pytest.raises(InvalidInput, match="busy or unavailable") as refusal:
        settle_device("cuda")
    assert refusal.value.code == "gpu_unusable"
