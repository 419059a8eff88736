"""Shift-Net's shift connection. Features are B×C×h×w; cells are B×1×h×w, true in the hole."""

import torch
from torch import Tensor, nn
from torch.nn import functional

HOLE_COVERAGE = 5 / 16  # of a feature cell, as in the authors' code
MAX_SIMILARITY_COUNT = 2**24  # computed at once for each sample, which bounds the memory of a large crop


def hole_cells(hole: Tensor, side: int) -> Tensor:
    """The hole at the features' size. One that is too small for any cell keeps the cells that it covers most."""
    coverage = functional.avg_pool2d(hole, hole.shape[-1] // side)
    return (coverage > HOLE_COVERAGE) | ((coverage == coverage.amax((2, 3), keepdim=True)) & (coverage > 0))


def nearest_known(decoded: Tensor, encoded: Tensor, cells: Tensor) -> Tensor:
    """Shift-Net Eq. 4: for each decoder feature, the flat index (B×hw) of the most similar known encoder feature."""
    # A query's own length scales its whole row, so only the candidates need normalising.
    keys = functional.normalize(encoded.flatten(2), dim=1, eps=1e-6)
    chunks = decoded.flatten(2).mT.split(max(1, MAX_SIMILARITY_COUNT // keys.shape[2]), 1)
    return torch.cat([(queries @ keys).masked_fill_(cells.flatten(2), -torch.inf).argmax(2) for queries in chunks], 1)


def rearrange(encoded: Tensor, sources: Tensor, cells: Tensor) -> Tensor:
    """Shift-Net Eqs. 5 and 10: encoder features copied into the hole, and zero elsewhere. Its gradient is Eq. 11's."""
    rows = encoded.flatten(2).transpose(1, 2)
    copied = rows.gather(1, sources[..., None].expand_as(rows))
    return copied.transpose(1, 2).unflatten(2, encoded.shape[2:]) * cells


class Shift(nn.Module):
    """The connection as a layer, so that a hook can watch or replace its output. It keeps no mask between calls."""

    def forward(self, decoded: Tensor, encoded: Tensor, cells: Tensor) -> Tensor:
        return rearrange(encoded, nearest_known(decoded.detach(), encoded.detach(), cells), cells)
