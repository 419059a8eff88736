"""Selecting an object from a click or a box, with SAM 2.1."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file
from scipy import ndimage
from torch import Tensor
lazy from transformers.models.sam2 import Sam2Config, Sam2Model  # seconds to import, so only on first use

from inpaint_gui.box import EMPTY, Box
from inpaint_gui.engine.depths import depth_map
from inpaint_gui.engine.devices import CPU, choose_device, gains_from_bfloat16, is_out_of_memory
from inpaint_gui.engine.downloads import SAM
from inpaint_gui.engine.requests import Progress
from inpaint_gui.engine.vgg import normalised
from inpaint_gui.errors import InpaintError

SIDE, MASK_SIDE = 1024, 256  # of what the model reads, and of what it draws
FINER = 2  # its mask is enlarged this much before the outline is drawn
STABLE = 0.75  # of its area that a mask keeps between two thresholds; a wavering one outlines nothing
MOST_SHARE, MOST_BORDER = 0.6, 0.2  # of the view and of its border; a mask with more is the ground, not an object
FRINGE_CELLS, FRINGE_SHARE, LEAST_FRINGE = 1.0, 0.02, 3.0  # in the model's cells, in the object's size, in pixels
POINT, CORNERS = [1], [2, 3]  # the model's labels


class Encoding(NamedTuple):
    """What the model made of one part of the picture."""

    box: Box
    model: Any
    features: list[Tensor]


def encode(weights: Path, view: np.ndarray, box: Box, device: str, progress: Progress) -> Encoding:
    """`view` shows `box` as 8-bit sRGB, at any size."""
    square = np.array(Image.fromarray(view).resize((SIDE, SIDE), Image.Resampling.BILINEAR))
    try:
        return _encode(_loaded(weights, choose_device(device)), square, box, progress)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        return _encode(_loaded(weights, CPU), square, box, progress)


def select(encoding: Encoding, prompt: Box, whole: bool) -> tuple[Box, np.ndarray]:
    """The object at a click, which is a box of one pixel, or in a box: its place in the picture, and its mask there.

    A `whole` object is grown to take its fringe. Otherwise it is the smallest part there, as it is.
    """
    scale = np.divide(SIDE, encoding.box.shape[::-1])
    top, left, bottom, right = prompt.within(encoding.box)
    is_click = prompt.shape == (1, 1)
    points = np.array([(left + 0.5, top + 0.5)] if is_click else [(left, top), (right, bottom)]) * scale
    logits = _choose(*_decode(encoding, points, POINT if is_click else CORNERS), whole)
    logits = np.asarray(Image.fromarray(logits).resize((FINER * MASK_SIDE,) * 2, Image.Resampling.BICUBIC))
    cells = _tidied(logits > 0, points[0] * FINER * MASK_SIDE / SIDE if is_click else None)
    return _enlarged(cells, encoding.box, whole) if cells.any() else (EMPTY, cells[:0, :0])


@lru_cache(1)
def _loaded(weights: Path, device: torch.device) -> Any:
    model = Sam2Model(Sam2Config())  # whose defaults are the tiny model's
    try:
        tensors = load_file(weights)
        model.load_state_dict({name: tensors[name] for name in model.state_dict()})
    except (KeyError, OSError, RuntimeError, SafetensorError) as error:
        raise InpaintError(
            f"{weights} does not hold SAM 2.1 tiny: put the file from {SAM.repository} there."
        ) from error
    return model.eval().to(device)


@torch.inference_mode()
def _encode(model: Any, square: np.ndarray, box: Box, progress: Progress) -> Encoding:
    pixels = normalised(torch.from_numpy(square).to(model.device).permute(2, 0, 1)[None] / 255)
    blocks = model.vision_encoder.backbone.blocks
    hooks = [
        block.register_forward_pre_hook(partial(_report, progress, number / len(blocks)))
        for number, block in enumerate(blocks)
    ]
    try:
        with torch.autocast("cuda" if pixels.is_cuda else "cpu", torch.bfloat16, gains_from_bfloat16(model.device)):
            return Encoding(box, model, [level.float().contiguous() for level in model.get_image_embeddings(pixels)])
    finally:
        for hook in hooks:
            hook.remove()


def _report(progress: Progress, share: float, *hooked: object) -> None:
    progress(share)


@torch.inference_mode()
def _decode(encoding: Encoding, points: np.ndarray, labels: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Masks of logits, and the model's score for each. A click is ambiguous, and gets three."""
    device = encoding.model.device
    output = encoding.model(
        image_embeddings=encoding.features,
        input_points=torch.tensor(points, dtype=torch.float32, device=device)[None, None],
        input_labels=torch.tensor(labels, device=device)[None, None],
        multimask_output=labels == POINT,
    )
    return output.pred_masks[0, 0].cpu().numpy(), output.iou_scores[0, 0].cpu().numpy()


def _choose(masks: np.ndarray, scores: np.ndarray, whole: bool) -> np.ndarray:
    """The model's own score favours a shirt over its wearer, so it only decides where no mask is stable."""
    shares, stability = (masks > 0).mean((1, 2)), (masks > 1).sum((1, 2)) / np.maximum((masks > -1).sum((1, 2)), 1)
    border = np.concatenate([masks[:, 1], masks[:, -2], masks[:, :, 1], masks[:, :, -2]], 1) > 0
    is_object = (shares <= MOST_SHARE) & (border.mean(1) <= MOST_BORDER) | (shares == shares.min())
    good = np.flatnonzero(is_object & ((stability >= STABLE) | (scores == scores[is_object].max())))
    return np.asarray(masks[good[shares[good].argmax() if whole else shares[good].argmin()]])


def _tidied(cells: np.ndarray, click: np.ndarray | None) -> np.ndarray:
    """Without stray specks far from the object, and without pinholes."""
    labels, count = ndimage.label(ndimage.maximum_filter(cells, 9))
    if not count:
        return cells
    sizes = np.bincount(labels[cells], minlength=count + 1)
    clicked = 0 if click is None else labels[tuple(click[::-1].astype(int).clip(0, len(cells) - 1))]
    cells = cells & (labels == clicked if clicked else (sizes >= 0.05 * sizes.max())[labels])
    gaps, _ = ndimage.label(~cells)
    return np.asarray(cells | (np.bincount(gaps.ravel()) < 0.02 * cells.sum())[gaps])


def _enlarged(cells: np.ndarray, view: Box, grown: bool) -> tuple[Box, np.ndarray]:
    """Distances enlarge smoothly where a mask would not, and only the object's own box is enlarged."""
    step = max(view.shape) / len(cells)  # the picture's pixels to one of the square pixels below
    height, width = (max(1, round(length / step)) for length in view.shape)
    inside = (
        np.asarray(Image.fromarray(cells.view(np.uint8) * np.uint8(255)).resize((width, height), Image.Resampling.BOX))
        > 64
    )
    fringe = max(LEAST_FRINGE / step, FRINGE_CELLS * FINER + FRINGE_SHARE * np.sqrt(inside.sum())) if grown else 0.0
    near = Box.around(inside).grown(int(fringe) + 2) & Box.of(inside)
    down, across = view.height / height, view.width / width
    box = Box(*(round(edge * scale) for edge, scale in zip(near, (down, across) * 2, strict=True)))
    if not box:
        return EMPTY, cells[:0, :0]
    levels = (128 + 32 * (depth_map(~inside[near.slices]) - fringe - 0.5)).clip(0, 255).astype(np.uint8)
    mask = np.asarray(Image.fromarray(levels).resize(box.shape[::-1], Image.Resampling.BILINEAR)) < 128
    return box.moved(view.top, view.left), mask
