"""A preset's values as command-line options."""

import argparse
import math
from dataclasses import Field, fields, replace
from functools import partial
from typing import Any

from inpaint_gui.engine.networks.base import Network
from inpaint_gui.engine.networks.transformer import STRIDE
from inpaint_gui.errors import InpaintError
from inpaint_trainer.presets import LARGE_CE, LARGE_SHIFT_NET, PRESETS, FeaturePreset, Preset
from inpaint_trainer.runs import LENGTHS


def add_preset_options(parser: argparse.ArgumentParser, preset: Preset) -> None:
    length = parser.add_argument_group("length").add_mutually_exclusive_group()
    recipe, shape = parser.add_argument_group("recipe"), parser.add_argument_group("network")
    for value in fields(preset):
        if "help" in value.metadata:
            _add_option(length if value.name in LENGTHS else recipe, value, getattr(preset, value.name))
    for value in fields(preset.shape):
        _add_option(shape, value, getattr(preset.shape, value.name))


def overridden(preset: Preset, arguments: argparse.Namespace, start: Network | None) -> Preset:
    """The preset with the options that were given. A network to start from brings its own shape."""

    def given(owner: Any) -> dict[str, Any]:
        return {value.name: getattr(arguments, value.name) for value in fields(owner) if value.name in arguments}

    if start:
        _check_initial_architecture(start, preset, arguments.init)
    try:
        shape = replace(start.settings if start else preset.shape, **given(preset.shape))
    except ValueError as error:
        raise InpaintError(f"No such network can be built: {error}.") from error
    changed = replace(preset, shape=shape, **given(preset))
    is_feature_preset = isinstance(changed, FeaturePreset)  # its networks have the same tensors at any side
    if start and start.settings != (replace(shape, side=start.side) if is_feature_preset else shape):
        raise InpaintError(f"{arguments.init} has a network of another size: leave out the network options.")
    if is_feature_preset and shape.side % (2 * STRIDE):
        raise InpaintError(f"--side must be a multiple of {2 * STRIDE}, since pretraining halves it, got {shape.side}.")
    if is_feature_preset and changed.photo_side < shape.side:
        raise InpaintError(f"--photo-side must be at least --side {shape.side}, got {changed.photo_side}.")
    if changed.guidance_weight and not changed.architecture.startswith("shiftnet"):
        raise InpaintError("Only a Shift-Net has a guidance loss: leave out --guidance-weight.")
    if changed.architecture == "ce-paper" and (changed.masks, changed.centre_hole) != (
        preset.masks,
        preset.centre_hole,
    ):
        raise InpaintError("ce-paper knows only its centre square: use the ce preset for other masks.")
    return changed


def _check_initial_architecture(start: Network, preset: Preset, init: str) -> None:
    """The 256 px CE has a subset of the 256 px Shift-Net's tensors, so it can start from either."""
    is_convertible = (start.architecture, preset.architecture) == (LARGE_SHIFT_NET.architecture, LARGE_CE.architecture)
    if start.architecture == preset.architecture or is_convertible:
        return
    names = [name for name, other in PRESETS.items() if other.architecture == start.architecture]
    remedy = f"train it with the preset {names[0]}" if names else "no preset trains that architecture"
    raise InpaintError(f"{init} is a {start.architecture} model: {remedy}.")


def _add_option(group: Any, value: Field[Any], default: Any) -> None:
    flag = "--" + value.name.replace("_", "-")
    shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
    options = {"default": argparse.SUPPRESS, "help": f"{value.metadata.get('help', '')} [{shown}]"}
    if isinstance(default, bool):
        group.add_argument(flag, action=argparse.BooleanOptionalAction, **options)
    elif isinstance(default, tuple):
        group.add_argument(flag, type=type(default[0]), nargs="+", action=_AsTuple, metavar="X", **options)
    elif isinstance(default, str):
        group.add_argument(flag, choices=value.metadata["choices"], **options)
    else:
        positive, most = "above" in value.metadata or value.name in LENGTHS, value.metadata.get("most", math.inf)
        group.add_argument(flag, type=partial(_number, type(default), positive, most), metavar="N", **options)


class _AsTuple(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option: str | None = None) -> None:
        setattr(namespace, self.dest, tuple(values))


def _number(kind: type, positive: bool, most: float, text: str) -> float:
    try:
        number = kind(text)
    except ValueError:
        number = math.nan
    if not (math.isfinite(number) and 0 <= number <= most) or (positive and number == 0):
        wanted = f"{'a whole' if kind is int else 'a'} number {'above' if positive else 'from'} 0"
        raise argparse.ArgumentTypeError(f"'{text}' is not {wanted}" + (f" up to {most}" if most < math.inf else ""))
    return number


count = partial(_number, int, True, math.inf)
