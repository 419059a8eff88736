import os
import shlex
import signal
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from inpaint_gui import batch, inpaint
from inpaint_gui.box import Box
from inpaint_gui.cli import main
from inpaint_gui.files.projects import Project, open_project, save_project
from inpaint_gui.removals import Piece, Removal
from support import disc, photo, swapped_profile

MASK = disc((240, 320), 100, 60, 20)


@pytest.fixture
def folder(photo_file, monkeypatch):
    monkeypatch.chdir(photo_file.parent)
    for name, mask in {"mask": MASK, "small": MASK[:200], "empty": MASK & False, "full": MASK | True}.items():
        Image.fromarray(mask).save(f"{name}.png")
    (photo_file.parent / "notes.jpg").write_text("not a picture")
    (photo_file.parent / "cut.png").write_bytes(photo_file.read_bytes()[:5000])
    (photo_file.parent / "out.png").write_bytes(b"an earlier export")
    return photo_file.parent


def test_fill_gives_what_inpaint_gives(folder):
    assert main(["fill", "coffee.png", "mask.png", "-o", "out.png", "--overwrite", "--model", "ce", "--seed", "3"]) == 0
    assert np.array_equal(Image.open("out.png"), inpaint(photo(240, 320), MASK, "ce", seed=3))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("notes.jpg mask.png -o out.png", "notes.jpg is not a picture"),
        ("cut.png mask.png -o out.png", "cut.png is cut short"),
        ("gone.png mask.png -o out.png", "Cannot open gone.png"),
        ("coffee.png small.png -o out.png", "small.png is 320×200 and the picture is 320×240"),
        ("coffee.png empty.png -o out.png", "empty.png is empty"),
        ("coffee.png full.png -o out.png", "full.png covers the whole picture"),
        ("mask.png coffee.png -o out.png", "coffee.png looks like a picture"),
        ("coffee.png mask.png -o new.png --model notes.jpg", "notes.jpg is damaged"),
        ("coffee.png mask.png -o new.png --device cuda:7", "no device 'cuda:7'"),
        ("coffee.png mask.png -o nowhere/out.png", "nowhere is missing"),
        ("coffee.png mask.png -o notes.jpg/out.png", "cannot be written to"),
        ("coffee.png mask.png -o out.doc", "end its name in"),
        ("coffee.png mask.png -o ./coffee.png", "is the original"),
        ("coffee.png mask.png -o out.png", "out.png already exists"),
        ("coffee.png mask.png -o mask.png", "is the mask"),
    ],
)
def test_bad_input_gets_one_sentence_and_loses_nothing(folder, capsys, words, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(["fill", *words.split()]) == 1
    (sentence,) = capsys.readouterr().err.splitlines()
    assert cause in sentence
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


QUICK = ["--model", "smooth", "--refine", "none"]


@pytest.mark.parametrize("output_name", ["coffee.png", "out.png"])
def test_fill_keeps_output_that_changes_during_the_fill(folder, capsys, monkeypatch, output_name):
    export_picture = batch.export_picture

    def change_then_export(*arguments):
        (folder / output_name).write_bytes(b"another program's work")
        return export_picture(*arguments)

    monkeypatch.setattr(batch, "export_picture", change_then_export)
    assert main(["fill", "coffee.png", "mask.png", "-o", output_name, "--overwrite", *QUICK]) == 1
    assert "changed by another program" in capsys.readouterr().err
    assert (folder / output_name).read_bytes() == b"another program's work"


def test_fill_uses_exact_pixels_and_profile_of_project(folder):
    pixels = photo(240, 320) * np.uint16(256) + np.uint16(77)
    tifffile.imwrite("deep.tif", pixels, iccprofile=(profile := swapped_profile()))
    piece = Piece(Box(0, 0, 4, 4), np.ones((4, 4), bool), np.full((4, 4, 3), 12345, np.uint16))
    save_project(Project(open_project(folder / "deep.tif").picture, (Removal((piece,), None),)), folder / "work.ora")
    assert main(["fill", "work.ora", "mask.png", "-o", "out.tif", *QUICK]) == 0
    pixels[:4, :4] = 12345
    with tifffile.TiffFile("out.tif") as tiff:
        assert np.array_equal(tiff.asarray()[~MASK], pixels[~MASK])
        assert tiff.pages.first.iccprofile == profile


TERMINATED_EXPORT = """
import os, signal, sys
from inpaint_gui import batch, cli
from inpaint_gui.files.formats import jpeg_blocks
from inpaint_gui.files.pictures import open_picture
jpeg_blocks._recode = lambda *arguments: os.kill(os.getpid(), int(sys.argv[1]))
batch.fill_one = lambda path, _, output, recipe: batch.export_picture(open_picture(path), [], output, recipe.options)
cli.main(["fill", "in.jpg", "mask.png", "-o", "out.jpg"])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="requires POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGKILL"])
def test_terminated_jpeg_export_leaves_no_copy_past_next_start(folder, monkeypatch, signal_name):
    Image.fromarray(photo(240, 320)).save("in.jpg")
    (temporary_directory := folder / "temporary").mkdir()
    command = [sys.executable, "-c", TERMINATED_EXPORT, str(signal.Signals[signal_name].value)]
    result = subprocess.run(command, env=os.environ | {"TMPDIR": str(temporary_directory)})
    assert result.returncode == {"SIGTERM": 143, "SIGKILL": -9}[signal_name]
    assert any(temporary_directory.iterdir()) == (signal_name == "SIGKILL")
    monkeypatch.setattr("tempfile.tempdir", str(temporary_directory))
    main(["--version"])
    assert not any(temporary_directory.iterdir())


def test_the_window_shows_before_torch_is_imported(photo_file, tmp_path, monkeypatch):
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    program = """
import os, sys
from inpaint_gui.cli import main
from inpaint_gui.ui.window import Window
def report(window):
    print(window.isVisible(), "torch" in sys.modules, window.editor.document.picture.path.name, flush=True)
    os._exit(0)
Window.warm_up, Window.pick_tool = lambda window: None, report
main()
"""
    said = subprocess.run([sys.executable, "-c", program, photo_file], capture_output=True, text=True, timeout=120)
    assert said.stdout.split() == ["True", "False", "coffee.png"]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads a desktop entry")
def test_a_launcher_with_the_icon_is_added_to_the_menu(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    subprocess.run([sys.executable, "-m", "inpaint_gui", "--add-launcher"], check=True)
    lines = (tmp_path / "applications" / "inpaint-gui.desktop").read_text().splitlines()
    entry = dict(line.split("=", 1) for line in lines[1:])
    assert Image.open(entry["Icon"]).size == (256, 256)
    assert subprocess.check_output([*shlex.split(entry["Exec"])[:-1], "--version"], text=True)[0].isdigit()
