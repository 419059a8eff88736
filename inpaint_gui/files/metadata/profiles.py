"""ICC profiles for files that describe their colours in other ways: nclx and cICP, or gAMA and cHRM."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import imagecodecs
import numpy as np

from inpaint_gui.colours import ColourModel

D65 = 0.3127, 0.3290
# White, red, green and blue as x and y, by their numbers in ITU-T H.273.
PRIMARIES = {
    1: (*D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060),
    5: (*D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),
    6: (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    9: (*D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
    12: (*D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
}
GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
PQ, HLG = 16, 18
PAPER_WHITE = 203  # nits, by ITU-R BT.2408
KNEE = 0.6  # of paper white; what is brighter is squeezed into the rest of the screen's range
LEVELS = np.linspace(0, 1, 1024)


class CodePoints(NamedTuple):
    primaries: int
    transfer: int
    matrix: int = 6
    is_full_range: bool = True  # of the RGB samples, which only a PNG can store in the narrow range


@lru_cache(16)
def profile_of_code_points(model: ColourModel, points: CodePoints) -> bytes | None:
    """None where they mean sRGB. Like browsers, it takes the video curves as sRGB's."""
    levels = LEVELS if points.is_full_range else expand_narrow_range(LEVELS)
    if points.transfer in (PQ, HLG):
        light = _pq(levels) / PAPER_WHITE if points.transfer == PQ else (_hlg(levels) / _hlg(np.array(0.75))) ** 1.2
        over = np.maximum(light - KNEE, 0)
        curve = light - over + over / (1 + over / (1 - KNEE))
        return _profile(model, PRIMARIES.get(points.primaries), curve / curve[-1])
    has_srgb_primaries = PRIMARIES.get(points.primaries, PRIMARIES[1]) == PRIMARIES[1]
    if points.transfer not in GAMMAS and has_srgb_primaries and points.is_full_range:
        return None
    return profile_of_gamma(model, GAMMAS.get(points.transfer), PRIMARIES.get(points.primaries), levels)


def expand_narrow_range(values: np.ndarray) -> np.ndarray:
    """Map video's range, 16/255 to 235/255, to [0, 1]."""
    return np.clip((values * 255 - 16) / 219, 0, 1)


@lru_cache(1)
def get_adobe_rgb_profile() -> bytes:
    return bytes(imagecodecs.cms_profile("adobergb"))


def profile_of_gamma(
    model: ColourModel, gamma: float | None, primaries: Sequence[float] | None, levels: np.ndarray = LEVELS
) -> bytes | None:
    """What is not given is sRGB's."""
    srgb = np.where(levels < 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    return _profile(model, primaries, levels**gamma if gamma else srgb)


def _profile(model: ColourModel, primaries: Sequence[float] | None, curve: np.ndarray) -> bytes | None:
    white, *colours = ((x, y, 1.0) for x, y in np.reshape(primaries or PRIMARIES[1], (4, 2)).tolist())
    table = np.rint(curve * 65535).astype(np.uint16)
    try:
        if model == "grey":
            made = imagecodecs.cms_profile("gray", whitepoint=white, transferfunction=table)
        else:
            corners = [number for colour in colours for number in colour]
            made = imagecodecs.cms_profile("rgb", whitepoint=white, primaries=corners, transferfunction=table)
    except imagecodecs.CmsError:  # primaries that span no colours
        return None
    return bytes(made)


def _pq(signal: np.ndarray) -> np.ndarray:
    """SMPTE ST 2084, in nits."""
    power = signal ** (1 / 78.84375)
    return np.asarray(
        10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578)
    )


def _hlg(signal: np.ndarray) -> np.ndarray:
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
