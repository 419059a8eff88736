"""The named recipes. Every value is also a command-line option."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Self

from inpaint_gui.engine.networks import ARCHITECTURES


def _value(default: Any, meaning: str, **limits: Any) -> Any:
    return field(default=default, metadata={"help": meaning} | limits)


@dataclass(frozen=True)
class Preset:
    """Everything that decides a run's weights, besides its images. Each subclass adds its recipe's values."""

    architecture: str
    shape: Any  # the architecture's settings

    epochs: float = _value(400.0, "passes over the pictures, where neither --steps nor --minutes is given", above=0)
    steps: int = _value(0, "stop after this many steps")
    minutes: float = _value(0.0, "stop after this much training time")
    seed: int = _value(0, "of the first weights and of every sample")

    photo_side: int = _value(350, "pictures are reduced to this short side", above=0)
    framing: str = _value("any-scale", "how crops are cut", choices=("any-scale", "fixed-scale"))
    flips: bool = _value(True, "mirror half of the crops")
    stretch: float = _value(0.3, "how much wider or taller than square a crop may be cut", most=1)
    recoloured_share: float = _value(0.2, "share of the crops that are turned and have their channels swapped", most=1)
    generated_share: float = _value(0.3, "share of the crops that are drawn, not cut from a picture", most=1)
    masks: tuple[str, ...] = _value(
        ("blobs", "blobs", "blobs", "blobs", "strokes", "strokes", "lines", "random"),
        "drawn from evenly: centre, random, strokes, blobs, lines, clusters, scratches, extension, free-form, "
        "or a folder of masks",
    )
    centre_hole: float = _value(0.4375, "side of the centre mask, as a share of the crop's", above=0, most=0.9)
    border_share: float = _value(0.3, "share of the crops that reach past the picture's border", most=1)

    batch_size: int = _value(64, "crops in a step, for each process", above=0)
    optimiser: str = _value("muon", "of the network", choices=("muon", "adam", "nadam"))
    learning_rate: float = _value(0.002, "at its peak", above=0)
    momentum: float = _value(0.9, "Adam's β1, or Muon's momentum", most=0.999)
    weight_decay: float = _value(0.05, "Muon's decoupled weight decay")
    average_decay: float = _value(0.995, "of the averaged weights; 0 keeps the last ones", most=0.99999)

    structural_weight: float = _value(0.0, "of the VGG terms of CE Eq. 8")
    guidance_weight: float = _value(0.0, "Shift-Net's λg")
    adversarial_weight: float = _value(0.0, "CE's γ, or Shift-Net's λadv")
    discriminator_learning_rate: float = _value(2e-4, "constant", above=0)

    def plain(self) -> Self:
        """For samples to be scored on: always the same ones, from real pictures as they are."""
        return replace(self, seed=0, generated_share=0.0, recoloured_share=0.0, stretch=0.0, flips=False)


@dataclass(frozen=True)
class PixelPreset(Preset):
    """The recipe of the papers and of the 64 px networks, whose main loss compares pixels."""

    schedule: str = _value("linear", "linear warms up, then falls to zero", choices=("linear", "constant"))
    pixel_loss: str = _value(
        "hole", "a root of the error in the hole, or as in the papers", choices=("hole", "l1", "l2")
    )
    overlap_weight: float = _value(1.0, "of the l2 loss on predicted pixels outside the hole")
    structural_share: float = _value(1.0, "share of each batch that pays for the VGG terms", above=0, most=1)
    adversarial_from: float = _value(0.0, "share of the run before the adversarial phase", most=1)
    discriminator: str = _value("patch", "CE's light one, or Shift-Net's PatchGAN", choices=("light", "patch"))
    discriminator_size: float = _value(1.0, "its widths, as a multiple of the published ones", above=0, most=8)


@dataclass(frozen=True)
class FeaturePreset(Preset):
    """The recipe of the 256 px networks, whose losses and discriminator read frozen VGG-16 and DINOv2 features.

    A pretraining phase at half the crop size, with no discriminator and no DINOv2, precedes the main phase.
    """

    adversarial_weight: float = _value(0.8, "norm of the adversarial gradient, relative to that of the other losses")
    discriminator_learning_rate: float = _value(6e-4, "at its peak", above=0)
    dino_weight: float = _value(0.5, "of the DINOv2 feature loss")
    warmup_steps: int = _value(200, "steps in which each phase's learning rate rises to its peak", above=0)
    adversarial_warmup_steps: int = _value(600, "steps in which the adversarial weight rises from 0", above=0)
    pretrain_fraction: float = _value(0.15, "fraction of the run; 0 with --init, unless it is given", most=1)
    pretrain_batch_size: int = _value(64, "crops in a pretraining step, for each process", above=0)
    pretrain_learning_rate: float = _value(0.002, "at its peak", above=0)
    pretrain_momentum: float = _value(0.95, "Muon's momentum during pretraining", most=0.999)


def _preset(architecture: str, **values: Any) -> PixelPreset:
    return PixelPreset(architecture, ARCHITECTURES[architecture].settings_type(), **values)


def _make_feature_preset(architecture: str, learning_rate: float, guidance_weight: float) -> FeaturePreset:
    mask_counts = {"blobs": 3, "clusters": 4, "strokes": 2, "scratches": 1, "extension": 1, "free-form": 3}
    return FeaturePreset(
        architecture,
        ARCHITECTURES[architecture].settings_type(),
        epochs=100.0,
        photo_side=320,
        stretch=0.27,
        recoloured_share=0.12,
        generated_share=0.1,
        masks=tuple(Counter(mask_counts).elements()),
        border_share=0.15,
        batch_size=24,
        learning_rate=learning_rate,
        momentum=0.85,
        average_decay=0.9985,
        structural_weight=1.0,
        guidance_weight=guidance_weight,
    )


def _as_published(preset: PixelPreset) -> PixelPreset:
    """What both papers share."""
    return replace(
        preset,
        framing="fixed-scale",
        stretch=0.0,
        recoloured_share=0.0,
        generated_share=0.0,
        border_share=0.0,
        learning_rate=2e-4,
        momentum=0.5,
        schedule="constant",
    )


SMALL_SHIFT_NET = _preset("shiftnet", guidance_weight=0.015)
SMALL_CE = _preset("ce", structural_weight=0.001, structural_share=0.0625, discriminator="light")
LARGE_SHIFT_NET = _make_feature_preset("shiftnet-transformer", learning_rate=0.001, guidance_weight=0.03)
LARGE_CE = _make_feature_preset("ce-transformer", learning_rate=0.0015, guidance_weight=0.0)

PRESETS: dict[str, Preset] = {
    "shiftnet": SMALL_SHIFT_NET,
    "ce": SMALL_CE,
    "shiftnet-large": LARGE_SHIFT_NET,
    "ce-large": LARGE_CE,
    "shiftnet-paper": _as_published(
        _preset(
            "shiftnet-paper",
            epochs=30.0,
            batch_size=1,
            optimiser="adam",
            masks=("centre", "random"),
            centre_hole=120 / 256,
            pixel_loss="l1",
            guidance_weight=0.01,
            adversarial_weight=0.002,
        )
    ),
    "ce-paper": _as_published(
        _preset(
            "ce-paper",
            epochs=60.0,
            batch_size=64,
            optimiser="nadam",
            flips=False,
            masks=("centre",),
            centre_hole=56 / 128,
            pixel_loss="l2",
            overlap_weight=10.0,
            structural_weight=1.0,
            adversarial_weight=0.01,
            adversarial_from=50 / 60,
            discriminator="light",
            discriminator_learning_rate=2e-5,
        )
    ),
}
