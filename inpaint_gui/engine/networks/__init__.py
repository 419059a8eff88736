"""The networks, in one table keyed by the architecture that a checkpoint's header names."""

from inpaint_gui.engine.networks.ablations import ABLATIONS
from inpaint_gui.engine.networks.base import Network
from inpaint_gui.engine.networks.context_encoder import ContextEncoder
from inpaint_gui.engine.networks.paper_context_encoder import PaperContextEncoder
from inpaint_gui.engine.networks.paper_shift_net import PaperShiftNet
from inpaint_gui.engine.networks.shift_net import ShiftNet
from inpaint_gui.engine.networks.transformer import TransformerContextEncoder, TransformerShiftNet

ARCHITECTURES: dict[str, type[Network]] = {
    network.architecture: network
    for network in (
        TransformerShiftNet,
        TransformerContextEncoder,
        ShiftNet,
        ContextEncoder,
        PaperShiftNet,
        PaperContextEncoder,
        *ABLATIONS,
    )
}
