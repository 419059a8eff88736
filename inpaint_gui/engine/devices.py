"""Where the networks run."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from inpaint_gui.errors import InpaintError

CPU = torch.device("cpu")
_cudnn_lock = threading.RLock()


def choose_device(name: str | torch.device) -> torch.device:
    """`auto` is the first of CUDA, MPS and the CPU that can run a kernel. Any other name must be such a device."""
    if name == "auto":
        gpu = _find_gpu()
        return gpu if gpu and not _probe_device(gpu) else CPU
    if reason := _probe_device(name):
        raise InpaintError(f"There is no device '{name}' that torch can use ({reason}): use 'auto' or 'cpu'.")
    return torch.device(name)


def _find_gpu() -> torch.device | None:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps") if torch.backends.mps.is_available() else None


def _probe_device(device: str | torch.device) -> str:
    """Return the first line of the error that a kernel raises on `device`, or an empty string if it runs."""
    try:
        torch.ones(1, device=device).add(1).cpu()
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:  # the backends raise different types
        return str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
    return ""


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)} (CUDA)"
    return "Apple GPU (MPS)" if device.type == "mps" else device.type.upper()


def unused_card_notice() -> str:
    """Return why `auto` does not use this computer's GPU, or an empty string if it does or if there is none."""
    if gpu := _find_gpu():
        reason = _probe_device(gpu)
        return reason and f"Fills run on the CPU, because this build of torch cannot use the GPU ({reason})."
    if not shutil.which("nvidia-smi"):
        return ""
    remedy = "update its driver" if torch.version.cuda else "install torch with CUDA, as the README says"
    return f"An NVIDIA card is going unused: {remedy}."


def is_out_of_memory(error: RuntimeError) -> bool:
    """MPS, cuBLAS and cuDNN raise a plain RuntimeError."""
    words = str(error).lower()
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in words or "alloc_failed" in words


@contextmanager
def configure_inference(device: torch.device) -> Iterator[None]:
    """Run a network deterministically, and on CUDA in float16, which changes a prediction less than bfloat16 does."""
    precision = torch.autocast("cuda", torch.float16) if device.type == "cuda" else nullcontext()
    with use_deterministic_convolutions(device), precision:
        yield


@contextmanager
def use_deterministic_convolutions(device: torch.device) -> Iterator[None]:
    """On CUDA, set the two cuDNN flags that decide determinism, and restore them. torch has no per-thread form."""
    if device.type != "cuda":
        yield
        return
    cudnn = torch.backends.cudnn
    with _cudnn_lock:
        previous = (cudnn.deterministic, cudnn.benchmark)
        cudnn.deterministic = True
        cudnn.benchmark = False
        try:
            yield
        finally:
            cudnn.deterministic, cudnn.benchmark = previous


def gains_from_bfloat16(device: torch.device) -> bool:
    """Without instructions for it, bfloat16 is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
