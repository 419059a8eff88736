from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from inpaint_gui import inpaint
from inpaint_gui.cli import main
from support import disc, photo

MASKS = {"a.png": disc((60, 80), 30, 20, 8), "b é.TIF": disc((60, 80), 30, 60, 8)}


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("in", "masks"):
        Path(folder).mkdir()
    for name in MASKS:
        Image.fromarray(photo(60, 80)).save(f"in/{name}")
    Image.fromarray(MASKS["a.png"]).save("masks/a.mask.png")
    Image.fromarray(MASKS["b é.TIF"]).save("masks/B é.bmp")
    Path("in/notes.txt").write_text("not a picture")


def fill(words, capsys):
    return main(["fill", *words.split()]), *capsys.readouterr()


def test_each_picture_is_filled_with_its_own_mask_in_its_own_format(capsys):
    assert fill("in masks -o out/new", capsys) == (0, "2 done, 0 skipped, 0 failed.\n", "")
    for name, mask in MASKS.items():
        assert np.array_equal(Image.open(f"out/new/{name}"), inpaint(photo(60, 80), mask))


def test_one_mask_can_serve_all_in_another_format(capsys):
    assert fill("in masks/a.mask.png -o out --format .WEBP", capsys)[0] == 0
    assert np.array_equal(Image.open("out/b é.webp"), inpaint(photo(60, 80), MASKS["a.png"]))


def test_masks_can_lie_beside_their_pictures(capsys):
    Path("masks/a.mask.png").rename("in/a.mask.png")
    status, summary, said = fill("in in -o out", capsys)
    assert (status, summary) == (1, "1 done, 0 skipped, 1 failed.\n")
    assert "b é.TIF, failed: in has no mask" in said


def test_fill_directory_accounts_for_images_named_like_masks(capsys):
    Path("masks/a.mask.png").rename("in/a.mask.png")
    Path("in/b é.TIF").rename("in/surgical mask.tif")
    status, summary, messages = fill("in in -o first --model smooth", capsys)
    assert (status, summary) == (3, "1 done, 1 skipped, 0 failed.\n") and "surgical mask.tif, skipped" in messages
    Path("masks/B é.bmp").rename("in/surgical mask.mask.bmp")
    assert fill("in in -o second --model smooth", capsys) == (0, "2 done, 0 skipped, 0 failed.\n", "")
    assert {path.name for path in Path("second").iterdir()} == {"a.png", "surgical mask.tif"}


def test_no_invert_confirms_large_white_mask(capsys):
    Image.fromarray(mask := ~disc((60, 80), 30, 40, 19)).save("large.png")
    assert "--no-invert" in fill("in/a.png large.png -o out.png", capsys)[2]
    assert fill("in/a.png large.png -o out.png --no-invert --model smooth --refine none", capsys)[0] == 0
    assert np.array_equal(Image.open("out.png"), inpaint(photo(60, 80), mask, "smooth", "none"))


def test_an_earlier_output_is_never_passed_off_as_fresh(capsys):
    Path("out").mkdir()
    Path("out/a.png").write_text("earlier")
    status, summary, said = fill("in masks -o out", capsys)
    assert (status, summary) == (3, "1 done, 1 skipped, 0 failed.\n") and "--overwrite" in said
    Path("in/a.png").write_bytes(Path("in/a.png").read_bytes()[:99])
    status, summary, said = fill("in masks -o out --overwrite", capsys)
    assert (status, summary) == (1, "1 done, 0 skipped, 1 failed.\n")
    assert "cut short" in said and "still the earlier file" in said
    assert Path("out/a.png").read_text() == "earlier"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("in masks -o ./in --overwrite", "is where the pictures are"),
        ("in masks -o masks", "is where the masks are"),
        ("in masks -o out --format png", "would both become"),
        ("in masks -o out --format doc", "which format"),
        ("in masks -o out --model unknown", "no model 'unknown'"),
        ("in gone.png -o out", "Cannot open gone.png"),
        ("in masks -o in/notes.txt", "Cannot make the folder"),
    ],
)
def test_what_would_go_wrong_for_all_is_refused_before_any_work(capsys, words, cause):
    Image.fromarray(photo(60, 80)).save("in/A.jpg")
    before = set(Path().rglob("*"))
    status, _, said = fill(words, capsys)
    assert status == 1 and cause in said and len(said.splitlines()) == 1
    assert set(Path().rglob("*")) == before


def test_a_mask_in_black_on_white_needs_invert_and_can_be_grown(capsys):
    Image.fromarray(~disc((60, 80), 30, 20, 0)).save("dot.png")
    assert "add --invert" in fill("in/a.png dot.png -o out.png", capsys)[2]
    assert fill("in/a.png dot.png -o out.png --invert --grow 8", capsys)[0] == 0
    assert np.array_equal(Image.open("out.png"), inpaint(photo(60, 80), MASKS["a.png"]))


def test_a_source_mask_goes_through_the_command_line(capsys):
    Image.fromarray(source := disc((60, 80), 30, 0, 30)).save("source.png")
    assert fill("in/a.png masks/a.mask.png -o out.png --source source.png --seed 4", capsys)[0] == 0
    assert np.array_equal(Image.open("out.png"), inpaint(photo(60, 80), MASKS["a.png"], seed=4, source=source))
