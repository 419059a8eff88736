import numpy as np
import pytest

from inpaint_gui.colours import Colours, from_unit, srgb_profile, to_unit
from support import photo, swapped_profile


def test_the_view_follows_the_profile():
    pixels = photo(20, 30)
    seen = Colours.described("rgb", swapped_profile()).view(pixels)
    assert np.abs(seen.astype(int) - pixels[..., [1, 0, 2]]).max() <= 1


@pytest.mark.parametrize("profile", [srgb_profile(), b"not a profile", None], ids=["srgb", "broken", "none"])
def test_a_profile_that_says_nothing_is_skipped(profile):
    assert Colours.described("rgb", profile) == Colours("rgb")


@pytest.mark.parametrize("colours", [Colours("grey"), Colours("cmyk"), Colours("rgb", swapped_profile())], ids=range(3))
def test_the_precise_conversion_agrees_with_the_view_and_goes_back(colours):
    pixels = np.random.default_rng(0).integers(0, 256, (9, 7, colours.channels), np.uint8)
    rgb = colours.to_srgb(to_unit(pixels))
    assert np.abs(from_unit(rgb, np.uint8).astype(int) - colours.view(pixels)).max() <= 1
    assert np.abs(colours.to_srgb(colours.from_srgb(rgb)) - rgb).max() < 0.01
