"""A checkpoint is one safetensors file whose header names its format version, architecture and settings."""

import json
import zlib
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from inpaint_gui.engine.networks import ARCHITECTURES
from inpaint_gui.engine.networks.base import Network
from inpaint_gui.errors import InpaintError

FORMAT = "inpaint-gui checkpoint"
FORMAT_VERSION = 2  # adds 8-bit weights. A file without them is written as version 1, which older releases read.
SCALE_SUFFIX = ".int8_scale"
MIN_QUANTIZED_ELEMENT_COUNT = 2**14  # smaller tensors, such as the first and the last layer, are stored as float16
# The key in a header's `settings` for each field of a network's configuration. Users' files hold these keys.
SETTINGS_KEYS = frozendict(
    side="side",
    widths="widths",
    encoder_blocks="encoder_blocks",
    decoder_blocks="decoder_blocks",
    attending_levels="attending_levels",
    shift_layer="shift_layer",
    width="width",
    bottleneck="bottleneck",
    bottleneck_blocks="bottleneck_blocks",
)


def encode_checkpoint(network: Network, precision: torch.dtype = torch.float32, **notes: str) -> bytes:
    """Return the file's bytes. `precision` is a float type or `torch.int8`. `notes` go into the header, for people."""
    if precision == torch.int8:
        weights = _quantize_weights(network.state_dict())
    else:
        weights = {name: tensor.to("cpu", precision).contiguous() for name, tensor in network.state_dict().items()}
    header = {
        "format": FORMAT,
        "format_version": "2" if precision == torch.int8 else "1",
        "architecture": network.architecture,
        "settings": json.dumps({SETTINGS_KEYS[field]: value for field, value in asdict(network.settings).items()}),
        "checksum": _checksum(weights),
    }
    return safetensors.torch.save(weights, notes | header)


def load_checkpoint(path: Path) -> Network:
    """The network in the file, on the CPU, ready to guess."""
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            _check_header(path, header)
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        if _checksum(weights) != header["checksum"]:
            raise ValueError("wrong checksum")
        return _build(
            ARCHITECTURES[header["architecture"]], json.loads(header["settings"]), _dequantize_weights(weights)
        )
    except OSError as error:
        raise InpaintError(f"Cannot read the model {path}: check that it is a file that you may open.") from error
    except (SafetensorError, AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InpaintError(f"{path} is damaged or is not a checkpoint: export or copy it again.") from error


def _check_header(path: Path, header: dict[str, str]) -> None:
    if header.get("format") != FORMAT:
        raise InpaintError(f"{path} is not an inpaint-gui checkpoint: make one with inpaint-trainer export.")
    if int(header["format_version"]) > FORMAT_VERSION or header["architecture"] not in ARCHITECTURES:
        raise InpaintError(f"{path} was made by a newer inpaint-gui: upgrade to use it.")


def _build(architecture: type[Network], settings: dict[str, object], weights: dict[str, Tensor]) -> Network:
    fields = {key: field for field, key in SETTINGS_KEYS.items()}
    values = {fields[key]: tuple(value) if isinstance(value, list) else value for key, value in settings.items()}
    with torch.device("meta"):  # a header cannot make us allocate more than the file holds
        network = architecture(architecture.settings_type(**values))
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise ValueError("weights that are not finite")
    network.load_state_dict(weights, assign=True)
    return network.eval()


def _quantize_weights(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Round each large tensor to int8, with one float32 scale for each output channel."""
    stored = {}
    for name, tensor in state.items():
        values = tensor.to("cpu", torch.float32).contiguous()
        if values.ndim < 2 or values.numel() < MIN_QUANTIZED_ELEMENT_COUNT:
            stored[name] = values.half()
            continue
        scale = values.abs().amax(tuple(range(1, values.ndim)), keepdim=True).clamp_min(1e-12) / 127
        stored[name] = (values / scale).round().to(torch.int8)
        stored[name + SCALE_SUFFIX] = scale
    return stored


def _dequantize_weights(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return float32 copies, which do not depend on the mapped file."""
    state = {}
    for name, tensor in stored.items():
        if tensor.dtype == torch.int8:
            state[name] = tensor.float().mul_(stored[name + SCALE_SUFFIX])
        elif not name.endswith(SCALE_SUFFIX):
            state[name] = tensor.to(torch.float32, copy=True)
    return state


def _checksum(weights: dict[str, Tensor]) -> str:
    """safetensors notices a file that is cut short, but not a flipped byte."""
    checksum = 0
    for name in sorted(weights):
        checksum = zlib.crc32(weights[name].flatten().view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"
