"""Stopping, resuming and exporting lose nothing, and replace nothing without consent."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from trainer_support import TINY, same, words

from inpaint_gui.engine.checkpoints import load_checkpoint
from inpaint_trainer import losses, objective
from inpaint_trainer.cli import main
from support import photo

VERSION_1_DIRECTORY = Path(__file__).parent / "version-1"
VERSION_1_OPTIONS = {
    "shiftnet": "--side 16 --widths 16 16 --encoder-blocks 0 0 --decoder-blocks 0 --shift-layer 1 "
    "--adversarial-weight 0.01 --discriminator light",
    "ce-paper": "--width 1 --bottleneck 2 --structural-weight 0 --adversarial-from 0",
}
PROCESS_TIMEOUT_SECONDS = 300


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def image_directory(photo_folder, tmp_path):
    return Path(shutil.copytree(photo_folder, tmp_path / "images"))


@pytest.fixture
def run_directory(image_directory, tmp_path):
    assert main(words("shiftnet", image_directory, tmp_path / "run", f"{TINY} --steps 1")) == 0
    return tmp_path / "run"


@pytest.mark.parametrize("preset", VERSION_1_OPTIONS)
def test_train_resumes_version_1_run(tmp_path, capsys, monkeypatch, preset):
    """Release 0.1.0 wrote the state at step 3, and the weights that it reached from there at step 6."""
    monkeypatch.setattr(objective, "gains_from_bfloat16", lambda device: False)
    run_directory = Path(shutil.copytree(VERSION_1_DIRECTORY / preset, tmp_path / "run"))
    (tmp_path / "images").mkdir()
    for index in range(3):
        Image.fromarray(photo(64, 80, top=100 * index, left=150 * index)).save(tmp_path / "images" / f"{index}.png")
    options = f"{VERSION_1_OPTIONS[preset]} --batch-size 2 --discriminator-size 0.03 --steps 6"
    before = load_file(VERSION_1_DIRECTORY / preset / "state.safetensors")
    assert main(words(preset, tmp_path / "images", run_directory, options)) == 0
    assert "from step 3." in capsys.readouterr().out
    after = load_file(run_directory / "state.safetensors")
    expected = load_file(run_directory / "expected-step-6.safetensors")
    for prefix in ("average.", "critic."):
        names = [name for name in expected if name.startswith(prefix)]
        error = sum((after[name] - expected[name]).abs().sum() for name in names)
        movement = sum((before[name] - expected[name]).abs().sum() for name in names)
        has_new_optimizer = (preset, prefix) == ("ce-paper", "critic.")
        assert error < (0.3 if has_new_optimizer else 0.01) * movement
    assert ("optimiser.1.0.mu_product" in after) == (preset == "ce-paper"), "the discriminator uses NAdam, as published"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_train_resumes_to_same_weights_after_signal(photo_folder, tmp_path, capsys, signal_name):
    options = f"{TINY} --steps 24 --adversarial-weight 0.01 --discriminator light"
    argv = words("shiftnet", photo_folder, tmp_path / "stopped", options)
    worker_count = "0" if signal_name == "SIGINT" else "1"
    command = [sys.executable, "-um", "inpaint_trainer", *argv, "--save-seconds", "0", "--workers", worker_count]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as process:
        try:
            next(line for line in process.stdout if line.startswith("Step 4:"))
            process.send_signal(signal.SIGSTOP)
            assert main(argv) == 1
            assert "Another process is training" in capsys.readouterr().err
            send_signal = os.kill if signal_name == "SIGKILL" else os.killpg
            send_signal(process.pid, getattr(signal, signal_name))
            process.send_signal(signal.SIGCONT)
            output, _ = process.communicate(timeout=PROCESS_TIMEOUT_SECONDS)  # an orphaned worker would hold the pipe
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    assert ("The same command resumes" in output) == (signal_name != "SIGKILL")
    assert main(argv) == 0
    assert 4 <= int(capsys.readouterr().out.split("from step ")[1].split(".")[0]) < 24
    assert main(words("shiftnet", photo_folder, tmp_path / "unbroken", options)) == 0
    assert same(*(load_file(tmp_path / run / "state.safetensors") for run in ("stopped", "unbroken")))


def test_train_stops_at_first_nonfinite_gradient(photo_folder, tmp_path, capsys, monkeypatch):
    factors, hole_loss = iter([1, 1, 1, torch.nan]), losses.hole_loss
    monkeypatch.setattr(losses, "hole_loss", lambda *arguments: hole_loss(*arguments) * next(factors, 1))
    assert main(words("shiftnet", photo_folder, tmp_path, f"{TINY} --steps 9")) == 1
    assert "stopped being finite by step 4" in capsys.readouterr().err
    assert all(tensor.isfinite().all() for tensor in load_file(tmp_path / "state.safetensors").values())


def test_train_refuses_other_recipe(image_directory, run_directory, capsys):
    expected_files = read_files(run_directory)
    assert main(words("shiftnet", image_directory, run_directory, f"{TINY} --steps 2 --seed 5")) == 1
    assert "a run with seed 0, not 5" in capsys.readouterr().err
    assert read_files(run_directory) == expected_files


def test_train_refuses_weights_without_state(image_directory, run_directory, capsys):
    (run_directory / "state.safetensors").unlink()
    expected_files = read_files(run_directory)
    assert main(words("shiftnet", image_directory, run_directory, f"{TINY} --steps 2")) == 1
    assert "holds weights but no state.safetensors" in capsys.readouterr().err
    assert read_files(run_directory) == expected_files


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        (lambda images: (images / "more/3.jpg").unlink(), "1 missing, such as 'more/3.jpg'"),
        (lambda images: shutil.copy(images / "0.jpg", images / "copy.jpg"), "1 added, such as 'copy.jpg'"),
        (lambda images: shutil.copy(images / "0.jpg", images / "more/3.jpg"), "1 changed, such as 'more/3.jpg'"),
    ],
)
def test_train_refuses_other_images(image_directory, run_directory, capsys, change, expected_message):
    change(image_directory)
    expected_files = read_files(run_directory)
    assert main(words("shiftnet", image_directory, run_directory, f"{TINY} --steps 1")) == 1
    assert expected_message in capsys.readouterr().err
    assert read_files(run_directory) == expected_files


def test_train_refuses_other_init(image_directory, run_directory, capsys):
    options = f"{TINY} --steps 2 --init {run_directory / 'best.safetensors'}"
    assert main(words("shiftnet", image_directory, run_directory, options)) == 1
    assert "not started from this --init" in capsys.readouterr().err


def test_train_resumes_with_moved_images(image_directory, run_directory, capsys):
    moved_directory = image_directory.rename(image_directory.with_name("moved"))
    assert main(words("shiftnet", moved_directory, run_directory, f"{TINY} --steps 2")) == 0
    assert "from step 1." in capsys.readouterr().out


def test_export_replaces_file_only_with_overwrite(run_directory, photo_file, capsys):
    original = photo_file.read_bytes()
    assert main(["export", str(run_directory), "-o", str(photo_file)]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert photo_file.read_bytes() == original
    assert main(["export", str(run_directory), "-o", str(photo_file), "--overwrite"]) == 0
    assert load_checkpoint(photo_file).side == 32


def test_evaluate_keeps_existing_sheets(photo_folder, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("evaluation.png").write_text("earlier")
    argv = ["evaluate", "smooth", "--data", str(photo_folder), "--crops", "1"]
    assert main([*argv, "--sheet", "evaluation.png"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert main(argv) == 0
    assert Path("evaluation.png").read_text() == "earlier"
    assert Path("evaluation-2.png").read_bytes().startswith(b"\x89PNG")


def test_evaluate_ends_quietly_on_closed_pipe(photo_folder, tmp_path):
    command = [sys.executable, "-m", "inpaint_trainer", "evaluate", "smooth", "--data", photo_folder, "--crops", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=tmp_path) as process:
        process.stdout.close()
        assert b"BrokenPipeError" not in process.stderr.read()
    assert process.returncode == 141
    assert (tmp_path / "evaluation.png").exists()
