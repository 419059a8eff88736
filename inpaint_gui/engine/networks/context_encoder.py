"""The structural context encoder in its bundled form, for any mask."""

from torch import Tensor

from inpaint_gui.engine.networks.base import Prediction
from inpaint_gui.engine.networks.layers import Hourglass
from inpaint_gui.engine.networks.smooth import Sketch


class ContextEncoder(Hourglass):
    """Everything that it adds to the smooth fill passes through the bottleneck: there are no learned skips."""

    architecture = "ce"

    def forward(self, crop: Tensor, hole: Tensor) -> Prediction:
        sketch = Sketch.of(crop, hole)
        features = self.encode(sketch.planes(sketch.smooth, hole))[-1]
        for level in reversed(range(len(self.decoder))):
            features = self.decoder[level](self.doublings[level](features))
        return Prediction(sketch.corrected(self.head(features)))
