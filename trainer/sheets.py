"""Contact sheets."""

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from inpaint_trainer.data import Sample, as_bytes

CELL, GAP, HEADING = 256, 4, 26


def comparison_sheet(shown: list[tuple[Sample, list[Tensor]]], labels: list[str]) -> Image.Image:
    """A row for each crop of each batch: the input, one fill for each label, and the truth."""
    rows: list[tuple[np.ndarray, ...]] = []
    for batch, fills in shown:
        rows += zip(*map(as_bytes, [torch.where(batch.hole > 0, 0.5, batch.crop), *fills, batch.crop]), strict=True)
    headings = ["input", *labels, "truth"]
    sheet = Image.new("RGB", (len(headings) * (CELL + GAP) - GAP, HEADING + len(rows) * (CELL + GAP) - GAP), "white")
    for column, heading in enumerate(headings):
        left = column * (CELL + GAP)
        ImageDraw.Draw(sheet).text((left + 2, 4), heading, "black", font_size=18)
        for number, row in enumerate(rows):
            sheet.paste(Image.fromarray(row[column]).resize((CELL, CELL)), (left, HEADING + number * (CELL + GAP)))
    return sheet
