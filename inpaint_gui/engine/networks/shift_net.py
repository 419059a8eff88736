"""Shift-Net in its bundled form, for any mask."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from inpaint_gui.engine.networks.base import Prediction
from inpaint_gui.engine.networks.layers import Hourglass, Shape
from inpaint_gui.engine.networks.shift import Shift, hole_cells
from inpaint_gui.engine.networks.smooth import Sketch


@dataclass(frozen=True)
class ShiftShape(Shape):
    shift_layer: int = 2  # counted from 1, as in the paper

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.shift_layer < len(self.widths):
            raise ValueError(f"the shift layer must be from 1 to {len(self.widths) - 1}")


class ShiftNet(Hourglass):
    """A U-Net whose decoder, at one level, also gets the known encoder features that best match its own."""

    architecture = "shiftnet"
    settings_type = ShiftShape

    def __init__(self, shape: ShiftShape) -> None:
        super().__init__(shape)
        self.shift = Shift()
        width = shape.widths[shape.shift_layer - 1]
        self.merge = nn.Conv2d(3 * width, width, 1)

    def forward(self, crop: Tensor, hole: Tensor) -> Prediction:
        sketch = Sketch.of(crop, hole)
        *skips, features = self.encode(sketch.planes(sketch.smooth, hole))
        for level, encoded in reversed(list(enumerate(skips))):
            features = self.decoder[level](self.doublings[level](features) + encoded)
            if level + 1 == self.settings.shift_layer:
                decoded, cells = features, hole_cells(hole, features.shape[-1])
                features = self.merge(torch.cat([decoded, encoded, self.shift(decoded, encoded, cells)], 1))
        return Prediction(sketch.corrected(self.head(features)), decoded, cells)

    def intact_features(self, crop: Tensor, hole: Tensor) -> Tensor:
        planes = Sketch.of(crop, hole).planes(crop, torch.zeros_like(hole))
        return self.encode(planes, self.settings.shift_layer)[-1]
