import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import Base

from inpaint_gui import InpaintError, inpaint
from support import check_invariants, disc, generate_cases, photo, psnr, swapped_profile

MODELS = ["shiftnet", "ce", "smooth"]


@pytest.mark.parametrize("refine", ["patch", "none"])
@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=25)
@given(case=generate_cases(150), seed=st.integers(-5, 2**70))
def test_the_three_invariants_hold(model, refine, case, seed):
    check_invariants(case, model=model, refine=refine, seed=seed)


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=4)
@given(case=generate_cases(40))
def test_the_three_invariants_hold_with_neural_refinement(model, case):
    check_invariants(case, model=model, refine="neural")


@pytest.mark.parametrize("refine", ["patch", "none"])
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("colour", [np.uint8([200, 31, 7]), np.uint16([51234, 777, 30001, 65535])], ids=["8", "16"])
def test_a_hole_in_one_flat_colour_gets_exactly_that_colour(model, refine, colour):
    flat = np.tile(colour, (150, 170, 1))
    assert np.array_equal(inpaint(flat, disc(flat.shape, 70, 150, 40), model, refine), flat)


@pytest.mark.parametrize(("model", "margin"), [("shiftnet", 2), ("ce", 0.3)])
def test_a_network_carries_an_edge_further_than_a_blur_does(model, margin):
    picture = np.zeros((160, 160, 3), np.uint8) + np.uint8([30, 60, 200])
    picture[85:] = 230, 200, 40
    mask = disc(picture.shape, 80, 80, 28)
    guessed, blurred = (psnr(inpaint(picture, mask, name, "none")[mask], picture[mask]) for name in (model, "smooth"))
    assert guessed > blurred + margin


def test_another_seed_gives_another_fill():
    image, mask = photo(150, 150, 220, 430), disc((150, 150), 75, 75, 30)
    assert not np.array_equal(inpaint(image, mask, seed=1), inpaint(image, mask, seed=2))


@pytest.mark.parametrize("refine", ["patch", "none", "neural"])
def test_forbidden_places_have_no_influence(refine):
    image, mask, source = photo(60, 80), disc((60, 80), 30, 40, 7), np.ones((60, 80), bool)
    source[:, 44:] = False
    loud = np.where(source[..., None], image, np.uint8([0, 255, 0]))
    fills = [inpaint(picture, mask, refine=refine, source=source)[mask] for picture in (image, loud)]
    assert np.array_equal(*fills)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr", "I;16", "I;16B"])
def test_a_pil_image_comes_back_in_its_own_mode(mode):
    mask, clean = disc((80, 90), 40, 45, 9), Image.fromarray(photo(80, 90, 20, 20))
    spotted = Image.fromarray(np.where(mask[..., None], np.uint8(255), np.asarray(clean)))
    if mode.startswith("I;16"):
        deep = (np.asarray(spotted.convert("L")) * np.uint16(257)).astype(">u2" if mode == "I;16B" else "<u2")
        image = Image.frombytes(mode, spotted.size, deep.tobytes())
    else:
        image = spotted.convert(mode)
    result = inpaint(image, Image.fromarray(mask))
    assert (result.mode, result.size, result.getpalette()) == (mode, image.size, image.getpalette())
    assert np.array_equal(np.asarray(result)[~mask], np.asarray(image)[~mask])
    brightness = np.asarray(result) / 257 if mode.startswith("I;16") else np.asarray(result.convert("L"))
    assert brightness[mask].mean() < 128


def test_inpaint_takes_pil_image_as_stored_and_aligns_oriented_mask():
    def tag(array, orientation):
        exif, image = Image.Exif(), Image.fromarray(array)
        exif[Base.Orientation] = orientation
        image.info["exif"] = exif.tobytes()
        return image

    pixels, mask = photo(40, 50), disc((40, 50), 10, 12, 6)
    expected = inpaint(pixels, mask, "smooth", "none")
    for given_mask in (mask, Image.fromarray(mask), tag(mask, 3), tag(mask[:, ::-1], 4)):
        result = inpaint(tag(pixels, 3), given_mask, "smooth", "none")
        assert np.array_equal(result, expected) and result.getexif()[Base.Orientation] == 3


def test_inpaint_refuses_logits_and_names_their_range():
    rows, columns = np.indices((40, 50))
    with pytest.raises(InpaintError, match=r"values from -\d+.* to 10"):
        inpaint(photo(40, 50), 10 - np.hypot(rows - 20, columns - 25), "smooth", "none")


def test_inpaint_questions_large_white_mask_but_not_source():
    pixels, mask = photo(40, 50), disc((40, 50), 20, 25, 6)
    inverted = ~mask * np.uint8(255)
    with pytest.raises(InpaintError, match=r"ambiguous.*boolean array"):
        inpaint(pixels, inverted)
    assert np.array_equal(
        inpaint(pixels, mask, "smooth", source=inverted), inpaint(pixels, mask, "smooth", source=~mask)
    )


def test_the_guess_goes_back_through_the_profile():
    pixels, mask = photo(90, 90, 100, 100), disc((90, 90), 45, 45, 14)
    tagged = Image.fromarray(pixels[..., [1, 0, 2]])
    tagged.info["icc_profile"] = swapped_profile()
    result = inpaint(tagged, mask, refine="none")
    assert result.info["icc_profile"] == tagged.info["icc_profile"]
    assert psnr(np.asarray(result)[..., [1, 0, 2]][mask], inpaint(pixels, mask, refine="none")[mask]) > 40


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"mask": np.zeros((20, 30), bool)}, "is empty"),
        ({"mask": np.ones((20, 30), bool)}, "whole picture"),
        ({"mask": np.eye(30, 20)}, "is 20×30 and the picture is 30×20"),
        ({"source": np.zeros((20, 30), bool)}, "nothing left to fill from"),
        ({"image": np.zeros((20, 30, 3))}, "uint8 or uint16"),
        ({"image": np.zeros((1, 20, 30, 3), np.uint8)}, "shape"),
        ({"image": Image.new("F", (30, 20))}, "mode F"),
        ({"model": "best"}, "no model 'best'"),
        ({"refine": "best"}, "no refinement 'best'"),
        ({"seed": 1.5}, "whole number"),
        ({"device": "cuda:99"}, "no device 'cuda:99'"),
        ({"device": "meta"}, "no device 'meta'"),
        ({"device": "abacus"}, "no device 'abacus'"),
    ],
)
def test_bad_input_names_its_cause(change, words):
    with pytest.raises(InpaintError, match=words):
        inpaint(**{"image": photo(20, 30), "mask": np.eye(20, 30, dtype=bool)} | change)
