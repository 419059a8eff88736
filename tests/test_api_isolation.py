"""`inpaint()` neither changes the state of its host program nor depends on it."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import torch

from inpaint_gui import InpaintError, inpaint
from inpaint_gui.engine import devices, models
from inpaint_gui.engine.networks import smooth
from support import disc, photo

IMAGE = photo(64, 80, 100, 200)
MASK = disc(IMAGE.shape, 30, 40, 10)


@contextmanager
def set_default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@contextmanager
def set_convolution_precision(precision):
    previous = torch.backends.cudnn.conv.fp32_precision
    torch.backends.cudnn.conv.fp32_precision = precision
    try:
        yield
    finally:
        torch.backends.cudnn.conv.fp32_precision = previous


HOST_STATES = {
    "autocast": lambda: torch.autocast("cpu", torch.bfloat16),
    "inference mode": torch.inference_mode,
    "default device": lambda: torch.device("meta"),
    "default dtype": lambda: set_default_dtype(torch.float64),
    "cuDNN precision": lambda: set_convolution_precision("ieee"),
    "NumPy errors": lambda: np.errstate(all="raise"),
}


@pytest.mark.parametrize("state", HOST_STATES)
@pytest.mark.parametrize("model", ["shiftnet", "smooth"])
def test_inpaint_result_is_independent_of_host_state(model, state):
    expected = inpaint(IMAGE, MASK, model, "none")
    models._on_device.cache_clear()
    smooth._resamplers.cache_clear()
    with HOST_STATES[state]():
        np.testing.assert_array_equal(inpaint(IMAGE, MASK, model, "none"), expected)


def test_inpaint_from_several_threads_gives_equal_results():
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(lambda _: inpaint(IMAGE, MASK), range(8)))
    np.testing.assert_array_equal(results, [inpaint(IMAGE, MASK)] * 8)
    assert not torch.backends.cudnn.deterministic


HOST_PROGRAM = """
import gc, multiprocessing, os, random, sys, warnings
import numpy as np, torch
from PIL import Image, ImageFile

def get_state():
    ignores_all = ("ignore", None, Warning, None, 0) in warnings.filters
    return dict(
        pixel_limit=Image.MAX_IMAGE_PIXELS, truncated=ImageFile.LOAD_TRUNCATED_IMAGES, ignores_all=ignores_all,
        torch_rng=torch.get_rng_state().tolist(), numpy_rng=np.random.get_state()[1].tolist(), rng=random.getstate(),
        threads=torch.get_num_threads(), switch=sys.getswitchinterval(), frozen=gc.get_freeze_count(),
        cudnn=(torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark), grad=torch.is_grad_enabled(),
    )

torch.set_num_threads(2)
before = get_state()
from inpaint_gui import inpaint

image = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
mask = np.pad(np.ones((60, 60), bool), 70)
expected = inpaint(image, mask, device="cpu")
changed = [name for name, value in get_state().items() if value != before[name]]
assert not changed, changed
if "fork" in multiprocessing.get_all_start_methods() and sys.platform == "linux":
    torch.rand(1000, 1000).sum()  # the host has started OpenMP's threads too
    with multiprocessing.get_context("fork").Pool(1) as pool:
        actual = pool.apply_async(inpaint, (image, mask), {"device": "cpu"}).get(120)
    assert np.array_equal(actual, expected)
"""


def test_inpaint_keeps_process_state_and_works_after_fork():
    result = subprocess.run([sys.executable, "-c", HOST_PROGRAM], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("options", [{"model": None}, {"refine": ["patch"]}, {"seed": None}, {"device": None}])
def test_inpaint_rejects_an_argument_of_the_wrong_type(options):
    with pytest.raises(InpaintError, match=next(iter(options))):
        inpaint(IMAGE, MASK, **options)


def test_auto_device_falls_back_to_the_cpu_when_the_gpu_has_no_kernels(monkeypatch):
    make_ones = torch.ones

    def fail_on_cuda(*size, device=None, **options):
        if str(device) == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nCompile with")
        return make_ones(*size, device=device, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail_on_cuda)
    assert devices.choose_device("auto") == devices.CPU
    assert "no kernel image" in devices.unused_card_notice()
    with pytest.raises(InpaintError, match="no kernel image"):
        devices.choose_device("cuda")
