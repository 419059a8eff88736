import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter
from PIL.ExifTags import Base
from scipy import ndimage

from inpaint_gui.errors import InpaintError, MaskPolarityError
from inpaint_gui.files.masks import grown, open_mask, to_mask
from support import disc, encoded, photo

CLEAN = disc((60, 80), 30, 35, 15)
WHITE = CLEAN * np.uint8(255)
BLANK = np.zeros_like(WHITE)

SAVED = {
    "one-bit.png": Image.fromarray(CLEAN),
    "zero-and-one.png": Image.fromarray(CLEAN.astype(np.uint8)),
    "sixteen-bit.png": Image.fromarray(CLEAN * np.uint16(65535)),
    "palette.gif": Image.fromarray(WHITE).convert("RGB").quantize(2),
    "lossy.jpg": Image.fromarray(WHITE),
    "red.png": Image.fromarray(np.dstack([WHITE, BLANK, BLANK])),
    "opaque.png": Image.fromarray(WHITE).convert("RGBA"),
    "black-on-transparent.png": Image.fromarray(np.dstack([BLANK, BLANK, BLANK, WHITE])),
    "faint-on-transparent.png": Image.fromarray(np.dstack([BLANK + 255, WHITE // 3])),
    "soft.png": Image.fromarray(WHITE).filter(ImageFilter.GaussianBlur(0.6)),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_mask_as_people_save_it_equals_the_clean_one(tmp_path, name):
    SAVED[name].save(tmp_path / name)
    assert (open_mask(tmp_path / name) != CLEAN).sum() <= (4 if name == "soft.png" else 0)


def test_a_photo_with_a_hole_cut_in_it_is_ambiguous(tmp_path):
    Image.fromarray(np.dstack([photo(60, 80, 150, 150), ~WHITE])).save(tmp_path / "cut.png")
    with pytest.raises(InpaintError, match="ambiguous"):
        open_mask(tmp_path / "cut.png")


@given(st.integers(0, 99), st.integers(-12, 12))
def test_growing_and_shrinking_match_a_round_structuring_element(seed, radius):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(40, 330)), 6) > 0.02
    element = disc((25, 25), 12, 12, abs(radius))
    expected = ndimage.binary_dilation(mask, element) if radius > 0 else ~ndimage.binary_dilation(~mask, element)
    assert np.array_equal(grown(mask, radius), expected)


SHAPE = (96, 128)


@st.composite
def label_maps(draw):
    """Two objects with the labels 1 and 2, apart or touching."""
    first = disc(SHAPE, draw(st.integers(15, 80)), draw(st.integers(15, 40)), draw(st.integers(6, 20)))
    second = disc(SHAPE, draw(st.integers(15, 80)), draw(st.integers(60, 120)), draw(st.integers(12, 28)))
    return np.where(first, 1, 2 * second).astype(np.uint8)


def add_transparent_margin(levels):
    alpha = np.pad(np.full((SHAPE[0] - 4, SHAPE[1] - 4), 255, np.uint8), 2)
    return np.dstack([levels, levels, levels, np.maximum(alpha, np.uint8(255) * (levels > 0))])


def paint(labels, *values):
    return np.array(values, np.uint8)[labels]


ENCODINGS = {
    "labels": lambda labels: labels,
    "float labels": lambda labels: labels.astype(np.float32),
    "32-bit labels": lambda labels: Image.fromarray(labels.astype(np.int32)),
    "labels 1 and 90": lambda labels: paint(labels, 0, 1, 90),
    "signs": lambda labels: np.where(labels, 1.0, -1.0),
    "16 bits": lambda labels: np.uint16([0, 65535, 20000])[labels],
    "white and navy": lambda labels: paint(labels, [0, 0, 0], [255, 255, 255], [0, 0, 110]),
    "palette": lambda labels: Image.fromarray(paint(labels, [0, 0, 0], [128, 0, 0], [224, 224, 192])).quantize(3),
    "gray background": lambda labels: paint(labels, 30, 255, 255),
    "opacities": lambda labels: paint(labels, [0, 0], [255, 255], [255, 110]),
    "black on transparent": lambda labels: paint(labels, [255, 0], [0, 110], [0, 255]),
    "colors on transparent": lambda labels: paint(labels, [0] * 4, [255] * 4, [0, 0, 128, 255]),
    "transparent margin": lambda labels: add_transparent_margin(paint(labels, 0, 255, 255)),
    "CMYK": lambda labels: Image.fromarray(paint(labels, 0, 255, 255)).convert("CMYK"),
}


@settings(max_examples=15)
@pytest.mark.parametrize("encoding", ENCODINGS)
@given(labels=label_maps())
def test_to_mask_recovers_every_exact_encoding(encoding, labels):
    assert np.array_equal(to_mask(ENCODINGS[encoding](labels)), labels > 0)


@settings(max_examples=100)
@given(label_maps(), st.integers(80, 255), st.sampled_from([0, 0.7, 1.5]), st.sampled_from([None, 60, 75, 95, 100]))
def test_to_mask_recovers_soft_and_compressed_encodings(labels, weak_level, blur_radius, quality):
    image = Image.fromarray(paint(labels, 0, 255, weak_level)).filter(ImageFilter.GaussianBlur(blur_radius))
    if quality:
        image = Image.open(io.BytesIO(encoded("JPEG", np.asarray(image), quality=quality)))
    mask = to_mask(image)
    assert mask[grown(labels > 0, -2)].all()
    assert not mask[~grown(labels > 0, 8 if quality else 3)].any()


@pytest.mark.parametrize(("weak_level", "column", "radius"), [(110, 62, 3), (132, 65, 16)], ids=["near", "touching"])
def test_to_mask_keeps_soft_weak_object_beside_strong_one(weak_level, column, radius):
    labels = np.where(disc(SHAPE, 40, 40, 15), 1, 2 * disc(SHAPE, 40, column, radius))
    image = Image.fromarray(paint(labels, 0, 255, weak_level)).filter(ImageFilter.GaussianBlur(1))
    assert to_mask(image)[grown(labels > 0, -1)].all()


@pytest.mark.parametrize("sigma", [3, 12, 50])
def test_to_mask_cuts_feathered_edge_at_half(sigma):
    levels = np.rint(ndimage.gaussian_filter(255.0 * disc((700, 700), 350, 350, 170), sigma)).astype(np.uint8)
    assert np.array_equal(to_mask(levels), levels > levels.max() / 2)


NEARLY_BLACK_ENCODINGS = {
    "RGB": lambda labels: paint(labels, [0, 0, 0], [255, 255, 255], [10, 10, 10]),
    "opacity": lambda labels: paint(labels, [255, 0], [255, 200], [255, 2]),
    "rounding error": lambda labels: np.float32([0, 1 + 1e-7, 1e-7])[labels],
    "background": lambda labels: np.where(np.eye(*SHAPE) > labels, 0, paint(labels, 16, 255, 16)),
}


@settings(max_examples=10)
@pytest.mark.parametrize("encoding", NEARLY_BLACK_ENCODINGS)
@given(labels=label_maps())
def test_to_mask_ignores_invisible_areas(encoding, labels):
    assert np.array_equal(to_mask(NEARLY_BLACK_ENCODINGS[encoding](labels)), labels == 1)


def test_to_mask_refuses_invisible_area_that_may_be_a_label():
    levels = np.maximum(WHITE, disc(CLEAN.shape, 30, 68, 8))
    with pytest.raises(InpaintError, match=r"labels or background.*--no-invert"):
        to_mask(levels)
    assert np.array_equal(to_mask(levels, polarity="white"), CLEAN)


def test_to_mask_takes_small_white_area_inside_transparent_margin():
    expected = disc(SHAPE, 40, 40, 3)
    assert np.array_equal(to_mask(add_transparent_margin(expected * np.uint8(255))), expected)


@pytest.mark.parametrize("label_count", [200, 255])
def test_to_mask_keeps_every_label_of_instance_map(label_count):
    labels = np.pad(np.arange(1, label_count + 1, dtype=np.uint8).reshape(5, -1).repeat(4, 0).repeat(4, 1), 40)
    assert np.array_equal(to_mask(labels), labels > 0)


ROWS, COLUMNS = np.indices(SHAPE)
BLACK_ON_WHITE = {
    "object of 24%": disc(SHAPE, 48, 64, 30.6),
    "centered rectangle of 24%": (abs(ROWS - 47.5) < 24) & (abs(COLUMNS - 63.5) < 31),
    "centered rectangle of 50%": (abs(ROWS - 47.5) < 34) & (abs(COLUMNS - 63.5) < 45),
    "strip of 13%": ROWS >= 84,
    "letterbox": abs(ROWS - 47.5) > 38,
    "object of 55%": disc(SHAPE, 48, 64, 46),
    "figure on the edge": disc(SHAPE, 70, 64, 42),
    "dust": np.random.default_rng(0).random(SHAPE) < 0.05,
}


@pytest.mark.parametrize("name", BLACK_ON_WHITE)
def test_to_mask_refuses_black_on_white_until_polarity_is_given(tmp_path, name):
    black = BLACK_ON_WHITE[name]
    (image := Image.fromarray(~black)).save(tmp_path / "mask.png")
    for read_mask in (lambda: to_mask(image), lambda: open_mask(tmp_path / "mask.png")):
        with pytest.raises(MaskPolarityError, match=r"ambiguous.*--invert"):
            read_mask()
    assert np.array_equal(to_mask(image, polarity="black"), black)
    assert np.array_equal(to_mask(image, polarity="white"), ~black)
    assert np.array_equal(to_mask(~black), ~black)


@given(label_maps())
def test_invert_takes_all_paint_on_white_and_complement_on_black(labels):
    on_white = paint(labels, [255, 255, 255], [0, 0, 0], [255, 0, 0])
    assert np.array_equal(to_mask(on_white, polarity="black"), labels > 0)
    assert np.array_equal(to_mask(labels, polarity="black"), labels == 0)


def draw_free_form_mask():
    image, rng = Image.new("L", (256, 256)), np.random.default_rng(1)
    while np.mean(image) < 0.8 * 255:
        ImageDraw.Draw(image).line(rng.integers(0, 256, 8).tolist(), 255, 24)
    return np.asarray(image) > 0


@pytest.mark.parametrize(
    "expected",
    [
        58 + 4 * np.sin(COLUMNS / 9) > ROWS,
        np.pad(disc((84, 84), 42, 42, 3), 8, constant_values=True),
        np.pad(np.ones((84, 84), bool), 6),
        COLUMNS >= 50,
        draw_free_form_mask(),
    ],
    ids=["sky", "margin and spot", "object of 77%", "one-sided margin", "free-form"],
)
def test_to_mask_accepts_large_white_masks(expected):
    assert np.array_equal(to_mask(expected * np.uint8(255)), expected)


def test_to_mask_refuses_logits_and_names_their_range():
    with pytest.raises(InpaintError, match=r"from -\d+.* to 15.*logits > 0"):
        to_mask(15 - np.hypot(ROWS - 48, COLUMNS - 64))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_to_mask_accepts_tensor_that_requires_grad(dtype):
    import torch

    assert np.array_equal(to_mask(torch.tensor(CLEAN, dtype=getattr(torch, dtype), requires_grad=True)), CLEAN)


def test_to_mask_aligns_orientation_of_pil_mask_with_image():
    exif = Image.Exif()
    exif[Base.Orientation] = 3
    tagged = Image.open(io.BytesIO(encoded("PNG", WHITE, exif=exif)))
    assert np.array_equal(to_mask(tagged), CLEAN[::-1, ::-1])
    assert np.array_equal(to_mask(tagged, orientation=3), CLEAN)
    assert np.array_equal(to_mask(Image.fromarray(WHITE), orientation=3), CLEAN)
