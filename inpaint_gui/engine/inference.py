"""Running a large network on a region: one pass, over one crop, so that the time is bounded on any hole."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from inpaint_gui.box import Box
from inpaint_gui.engine.devices import CPU, configure_inference
from inpaint_gui.engine.lama import Lama
from inpaint_gui.engine.networks.base import Network
from inpaint_gui.engine.networks.transformer import STRIDE, NormalizedInput, TransformerNetwork
from inpaint_gui.engine.predictions import RegionPrediction, find_needed_cells, find_unknown_cells
from inpaint_gui.engine.regions import Region
from inpaint_gui.engine.scaling import PixelGrid, downsample_area

# A nonzero seed reduces the crop further, and mirrors it if odd: the noise alone would change only the texture.
VARIANT_SCALE_FACTORS = (1.0, 1.25, 1.5, 1.12, 1.37)


@dataclass(frozen=True, kw_only=True)
class InferenceConfig:
    margin_radii: float = 1.3  # the context on each side of the hole, in hole radii
    min_margin_px: int = 24
    max_area_crops: float = 1.0  # the crop's area, over that of a training crop. The time is proportional to it
    max_radius_ratio: float = 1.0  # the reduced hole's radius, over the one that the network was trained for


DEFAULT_INFERENCE_CONFIG = InferenceConfig()


def predict_region(
    network: TransformerNetwork | Lama,
    region: Region,
    seed: int,
    device: torch.device,
    config: InferenceConfig = DEFAULT_INFERENCE_CONFIG,
) -> RegionPrediction:
    """Return the prediction for the region's hole. `seed` is not negative."""
    grid = plan_grid(network, region, seed, config)
    colors, coverage = downsample_area(region.view, region.unknown, grid)
    cells = colors / np.float32(255)
    unknown = find_unknown_cells(coverage)
    needed = find_needed_cells(region, grid)
    columns = np.s_[:, ::-1] if seed % 2 else np.s_[:, :]
    if seed % 2:
        needed = Box(needed.top, grid.width - needed.right, needed.bottom, grid.width - needed.left)
    if isinstance(network, Lama):
        predicted = _run_fixed_size_network(network, cells[columns], unknown[columns])[needed.slices]
    else:
        predicted = _run_transformer_network(network, cells[columns], unknown[columns], needed, seed, device)
    np.copyto(cells[columns][needed.slices], predicted, where=unknown[columns][needed.slices][..., None])
    return RegionPrediction.from_cells(region, grid, cells, unknown)


def plan_grid(network: Network, region: Region, seed: int, config: InferenceConfig) -> PixelGrid:
    """Return the finest grid over the hole and its context on which neither is too large for the network."""
    context = region.context.within(region.context)
    crop = region.box.grown(max(config.min_margin_px, round(config.margin_radii * region.depth))) & context
    extent = max(crop.shape) if isinstance(network, Lama) else math.sqrt(crop.area / config.max_area_crops)
    scale = max(1.0, extent / network.side, region.depth / (config.max_radius_ratio * network.depth))
    scale *= VARIANT_SCALE_FACTORS[seed % len(VARIANT_SCALE_FACTORS)]
    stride = 1 if isinstance(network, Lama) else STRIDE
    top, height = _center_cells(crop.top, crop.bottom, context.height, scale, stride)
    left, width = _center_cells(crop.left, crop.right, context.width, scale, stride)
    return PixelGrid(top, left, height, width, scale)


def _center_cells(start: int, end: int, limit: int, scale: float, stride: int) -> tuple[float, int]:
    """Return the origin and the count of cells that cover `start` to `end`, within 0 to `limit` if they fit."""
    count = stride * math.ceil((end - start) / scale / stride - 1e-6)
    length = count * scale
    origin = max(0, min((start + end - length) / 2, limit - length))
    return math.floor(origin) if scale == 1 else origin, count


@torch.inference_mode()
def _run_transformer_network(
    network: TransformerNetwork, cells: np.ndarray, unknown: np.ndarray, needed: Box, seed: int, device: torch.device
) -> np.ndarray:
    """Return the h×w×3 prediction of the cells in `needed`."""
    height, width = unknown.shape
    window = needed.grown(STRIDE // 2).reduced(4).enlarged(4) & Box.of(unknown)
    noise = np.random.default_rng(seed).standard_normal((1, 3, height // 2, width // 2), np.float32)
    crop, hole = _convert_to_tensors(cells, unknown, device)
    with configure_inference(device):
        inputs = NormalizedInput.from_crop(crop, hole)
        pixels = network.predict_normalized(inputs, hole, torch.from_numpy(noise).to(device), window).pixels
    return pixels[0, :, *needed.within(window).slices].clamp(0, 1).permute(1, 2, 0).cpu().numpy()


@torch.inference_mode()
def _run_fixed_size_network(network: Network, cells: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Return the prediction of all cells. Reflection pads them to the network's size, as in LaMa's own inference."""
    height, width = unknown.shape
    padding = ((0, network.side - height), (0, network.side - width))
    padded_cells = np.pad(cells, (*padding, (0, 0)), "symmetric")
    crop, hole = _convert_to_tensors(padded_cells, np.pad(unknown, padding, "symmetric"), CPU)
    return network.guess(crop, hole)[0, :, :height, :width].permute(1, 2, 0).numpy()


def _convert_to_tensors(cells: np.ndarray, unknown: np.ndarray, device: torch.device) -> tuple[torch.Tensor, ...]:
    crop = torch.from_numpy(cells.copy()).to(device).permute(2, 0, 1)[None]
    hole = torch.from_numpy(unknown.astype(np.float32)).to(device)[None, None]
    return crop, hole
