"""What each experiment compares."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from inpaint_gui.engine.networks.ablations import NoShiftNet, NoShiftTransformer, RandomShiftNet, RandomShiftTransformer
from inpaint_gui.engine.networks.layers import Shape
from inpaint_gui.engine.networks.shift_net import ShiftShape
from inpaint_gui.engine.networks.transformer import TransformerConfig
from inpaint_trainer import presets
from inpaint_trainer.experiments import looks
from inpaint_trainer.experiments.variants import Variant

# The 64 px networks at half their width, on the papers' centre holes. The published ones take hours to beat a blur.
WIDTHS = (16, 32, 64, 96)
SMALL: dict[str, Any] = {"masks": ("centre",), "border_share": 0.0, "batch_size": 32, "learning_rate": 0.004}
SMALL_CE = replace(
    presets.SMALL_CE,
    shape=Shape(widths=WIDTHS),
    centre_hole=56 / 128,
    structural_weight=0.01,
    structural_share=0.25,
    adversarial_weight=0.01,
    adversarial_from=2 / 3,
    discriminator_size=0.5,
    **SMALL,
)
SMALL_SHIFT_NET = replace(
    presets.SMALL_SHIFT_NET, shape=ShiftShape(widths=WIDTHS), centre_hole=120 / 256, guidance_weight=0.01, **SMALL
)
# The 256 px Shift-Net at its full width, with the crop size and the losses of its pretraining phase.
LARGE_SHIFT_NET = replace(
    presets.LARGE_SHIFT_NET,
    shape=TransformerConfig(side=128),
    batch_size=48,
    learning_rate=presets.LARGE_SHIFT_NET.pretrain_learning_rate,
    momentum=presets.LARGE_SHIFT_NET.pretrain_momentum,
    average_decay=0.99,
    warmup_steps=100,
    pretrain_fraction=0.0,
    dino_weight=0.0,
    adversarial_weight=0.0,
)


class Row(NamedTuple):
    label: str
    variant: Variant
    look: looks.Look = looks.guessed


class Experiment(NamedTuple):
    rows: list[Row]
    most_crops: int = 400  # fewer where a look is slow
    timed: bool = False


def _ce(name: str, **changes: Any) -> Variant:
    return Variant("ce", name, replace(SMALL_CE, **changes))


def _shift_net(name: str, **changes: Any) -> Variant:
    return Variant("shiftnet", name, replace(SMALL_SHIFT_NET, **changes))


def _make_large_variant(label: str, **changes: Any) -> Variant:
    return Variant("shiftnet-large", label, replace(LARGE_SHIFT_NET, **changes))


def _guided(weight: float) -> Variant:
    return _shift_net(f"guidance-{weight}", guidance_weight=weight)


def _shifted_at(layer: int) -> Variant:
    return _shift_net(f"layer-{layer}", shape=replace(SMALL_SHIFT_NET.shape, shift_layer=layer))


CE, SHIFT_NET = _ce("whole"), _guided(SMALL_SHIFT_NET.guidance_weight)
U_NET = _shift_net("none", architecture=NoShiftNet.architecture)

SMALL_EXPERIMENTS = {
    "ce-losses": Experiment(
        [
            Row("smooth", CE, looks.blurred),
            Row("pixel", _ce("pixel", structural_weight=0.0, adversarial_weight=0.0)),
            Row("pixel, adversarial", _ce("pixel-adversarial", structural_weight=0.0)),
            Row("structural", _ce("structural", adversarial_weight=0.0)),
            Row("structural, adversarial", CE),
        ]
    ),
    "ce-context": Experiment([Row(f"{px} px", CE, partial(looks.with_context, px)) for px in (4, 8, 12, 16, 24, 36)]),
    "ce-refinement": Experiment(
        [Row(refine, CE, partial(looks.refined, refine)) for refine in ("none", "neural", "patch")], most_crops=48
    ),
    "guidance": Experiment(
        [
            Row("smooth", SHIFT_NET, looks.blurred),
            Row("U-Net", _shift_net("none-unguided", architecture=NoShiftNet.architecture, guidance_weight=0.0)),
            Row("U-Net, guidance", U_NET),
            Row("Shift-Net", _guided(0.0)),
            Row("Shift-Net, guidance", SHIFT_NET),
        ]
    ),
    "guidance-weight": Experiment([Row(f"weight {weight}", _guided(weight)) for weight in (1.0, 0.1, 0.01, 0.001)]),
    "shift-layer": Experiment(
        [Row("8x8", _shifted_at(3)), Row("16x16", SHIFT_NET), Row("32x32", _shifted_at(1))], timed=True
    ),
    "shift-slices": Experiment(
        [
            *(
                Row(f"no {name} features", SHIFT_NET, partial(looks.with_zeroed_slice, number))
                for number, name in enumerate(("decoder", "encoder", "shifted"))
            ),
            Row("all three", SHIFT_NET),
        ]
    ),
    "shift-random": Experiment(
        [
            Row("no shift", U_NET),
            Row("random", _shift_net("random", architecture=RandomShiftNet.architecture)),
            Row("nearest", SHIFT_NET),
        ]
    ),
    "shift-features": Experiment(
        [
            Row("encoder, intact picture", SHIFT_NET, looks.encoder_picture),
            Row("decoder", SHIFT_NET, looks.decoder_picture),
            Row("shifted", SHIFT_NET, looks.shifted_picture),
            Row("decoder, no guidance", _guided(0.0), looks.decoder_picture),
        ],
        most_crops=16,
    ),
}

LARGE_GUIDED = _make_large_variant("guided")
LARGE_U_NET = _make_large_variant("none", architecture=NoShiftTransformer.architecture)

EXPERIMENTS = SMALL_EXPERIMENTS | {
    "guidance-large": Experiment(
        [
            Row("smooth", LARGE_GUIDED, looks.blurred),
            Row(
                "U-Net",
                _make_large_variant("none-unguided", architecture=NoShiftTransformer.architecture, guidance_weight=0.0),
            ),
            Row("U-Net, guidance", LARGE_U_NET),
            Row("Shift-Net", _make_large_variant("unguided", guidance_weight=0.0)),
            Row("Shift-Net, guidance", LARGE_GUIDED),
        ]
    ),
    "shift-random-large": Experiment(
        [
            Row("no shift", LARGE_U_NET),
            Row("random", _make_large_variant("random", architecture=RandomShiftTransformer.architecture)),
            Row("learned", LARGE_GUIDED),
        ]
    ),
}
