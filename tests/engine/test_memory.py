"""A checkpoint's settings cannot make a network allocate without bound."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from inpaint_gui.engine.networks import ARCHITECTURES


class AllocationRecorder(TorchDispatchMode):
    max_byte_count = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        if isinstance(result, torch.Tensor):
            self.max_byte_count = max(self.max_byte_count, result.untyped_storage().nbytes())
        return result


@pytest.mark.parametrize(("architecture", "attending_levels"), [("shiftnet", 0), ("ce", 0), ("shiftnet", 1)])
def test_network_with_side_1024_allocates_no_tensor_over_256_mib(architecture, attending_levels):
    network_type = ARCHITECTURES[architecture]
    with torch.device("meta"):
        network = network_type(network_type.settings_type(side=1024, attending_levels=attending_levels)).eval()
        crop, hole = torch.zeros(1, 3, 1024, 1024), torch.zeros(1, 1, 1024, 1024)
    with torch.no_grad(), AllocationRecorder() as recorder:
        network(crop, hole)
    assert 0 < recorder.max_byte_count <= 2**28
