import sys

import numpy as np
import pytest
from hypothesis import given, settings
from PIL import Image

from inpaint_gui import InpaintError, inpaint
from inpaint_gui.cli import main
from inpaint_gui.engine.downloads import LAMA
from support import check_invariants, disc, generate_cases, photo, write_lama_stand_in

IMAGE = photo(200, 300)
MASK = disc(IMAGE.shape, 100, 80, 30)
ORANGE_BGR = (0.0, 0.5, 1.0)


@pytest.fixture
def lama_directory(tmp_path, monkeypatch):
    monkeypatch.setenv(LAMA.folder_variable, str(tmp_path))
    write_lama_stand_in(tmp_path, bgr=ORANGE_BGR)
    return tmp_path


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("magnification", [1, 6])
def test_lama_output_is_read_as_bgr_from_0_to_255(lama_directory, magnification, seed):
    image, mask = (array.repeat(magnification, 0).repeat(magnification, 1) for array in (IMAGE, MASK))
    center = inpaint(image, mask, "lama", "none", seed)[100 * magnification, 80 * magnification]
    np.testing.assert_allclose(center, [255, 128, 0], atol=40)  # the seam correction tints it


@pytest.mark.parametrize("refine", ["patch", "none"])
@settings(max_examples=6)
@given(case=generate_cases(40))
def test_lama_keeps_the_invariants(lama_directory, refine, case):
    check_invariants(case, model="lama", refine=refine)


def test_lama_steers_neural_refinement(lama_directory):
    image = photo(48, 48, 250, 420)
    mask = disc(image.shape, 24, 24, 8)
    write_lama_stand_in(lama_directory, bgr=(0, 0, 0))
    dark = inpaint(image, mask, "lama", "neural")[mask].mean()
    write_lama_stand_in(lama_directory, bgr=(1, 1, 1)).touch()
    assert inpaint(image, mask, "lama", "neural")[mask].mean() > dark + 10


def test_fill_command_accepts_lama(lama_directory):
    image_path, mask_path, output_path = (lama_directory / name for name in ("a.png", "mask.png", "output.png"))
    Image.fromarray(IMAGE).save(image_path)
    Image.fromarray(MASK).save(mask_path)
    assert main(["fill", str(image_path), str(mask_path), "-o", str(output_path), "--model", "lama"]) == 0
    np.testing.assert_array_equal(Image.open(output_path), inpaint(IMAGE, MASK, "lama"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_names": ("input", "hole")}, "inputs 'image' and 'mask'"),
        ({"output_scale": 1.0}, "range 0 to 255"),
        ({"output_scale": 65535.0}, "range 0 to 255"),
        ({"bgr": (np.nan, 0, 0)}, "range 0 to 255"),
    ],
)
def test_lama_file_with_other_conventions_is_refused(lama_directory, options, message):
    write_lama_stand_in(lama_directory, **options)
    with pytest.raises(InpaintError, match=message):
        inpaint(IMAGE, MASK, "lama")


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs", None])
def test_unreadable_lama_file_is_named(lama_directory, content):
    path = lama_directory / LAMA.file_name
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InpaintError, match=LAMA.file_name):
        inpaint(IMAGE, MASK, "lama")


def test_lama_without_opencv_names_the_extra(lama_directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(InpaintError, match=r"pip install -e \"\.\[lama\]\""):
        inpaint(IMAGE, MASK, "lama")
