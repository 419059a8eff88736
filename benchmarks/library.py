"""`inpaint()`, the file layer, and a training step."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np

from benchmarks import inputs
from benchmarks.report import row, seconds
from inpaint_gui import inpaint
from inpaint_gui.box import Box
from inpaint_gui.engine.checkpoints import encode_checkpoint
from inpaint_gui.engine.networks import ARCHITECTURES
from inpaint_gui.files.export_plan import ExportOptions
from inpaint_gui.files.exports import export_picture
from inpaint_gui.files.pictures import open_picture
from inpaint_trainer.batches import create_batch_source
from inpaint_trainer.data import Sample
from inpaint_trainer.learner import Learner
from inpaint_trainer.loop import create_network
from inpaint_trainer.photos import find_photos
from inpaint_trainer.presets import PRESETS, Preset
from inpaint_trainer.schedules import Position, Schedule, StepPlan
from inpaint_trainer.team import join_team


def fills(folder: Path) -> None:
    small, large = inputs.photo(1), inputs.photo(24)
    spot = inputs.mask(small, "spot")
    inpaint(small, spot)
    for model in ("shiftnet", "ce", "smooth"):
        for refine in ("patch", "none"):
            row(f"100 px spot, 1 MP, {model}:{refine}", seconds(partial(inpaint, small, spot, model, refine), 7))
    inset = large.copy()
    inset[: small.shape[0], : small.shape[1]] = small
    row("the same spot, 24 MP", seconds(partial(inpaint, inset, Box.of(inset).cut(spot)), 7))
    for kind, size, name in (
        ("spot", 600, "600 px hole"),
        ("spot", 2000, "2,000 px hole"),
        ("dust", 200, "200 specks"),
        ("wire", 12, "a wire from side to side"),
    ):
        row(f"{name}, 24 MP", seconds(partial(inpaint, large, inputs.mask(large, kind, size))))
    centre, corner = np.pad(np.ones((128, 128), bool), 64), small[300:556, 600:856]
    inpaint(corner[:32, :32], np.eye(32, dtype=bool), refine="neural")
    row("`neural`, 256 px with a 128 px centre hole", seconds(partial(inpaint, corner, centre, refine="neural")))
    for name in ("shiftnet-paper", "shiftnet-transformer", "ce-transformer"):
        architecture = ARCHITECTURES[name]
        path = folder / f"{name}.safetensors"
        path.write_bytes(encode_checkpoint(architecture(architecture.settings_type())))
        row(f"`{name}` with no refinement, the same", seconds(partial(inpaint, corner, centre, path, "none"), 7))


def files(folder: Path) -> None:
    jpeg, holes = (
        inputs.saved(inputs.photo(24), folder / "24.jpg"),
        [(Box(99, 99, 699, 699), np.ones((600, 600), bool))],
    )
    (folder / "deep.tif").write_bytes(imagecodecs.tiff_encode(inputs.deep(inputs.photo(24))))
    for source, name, suffixes in (
        (jpeg, "8-bit", ("jpg", "png", "webp", "avif", "heic")),
        (folder / "deep.tif", "16-bit", ("tif", "png")),
    ):
        picture = open_picture(source)
        for suffix in suffixes:
            path = folder / f"{name}.{suffix}"
            row(
                f"export 24 MP, {name} .{suffix}",
                seconds(partial(export_picture, picture, holes, path, ExportOptions())),
            )
            row(f"open 24 MP, {name} .{suffix}", seconds(partial(open_picture, path)))


def training(folder: Path) -> None:
    def run_step(learner: Learner, batch: Sample, plan: StepPlan) -> float:
        return learner.step(batch, plan)["pixel"].item()  # waits for a GPU

    inputs.saved(inputs.photo(1), folder / "1.jpg")
    photos = find_photos(folder, Preset.photo_side)
    with join_team("auto") as team:
        for name, preset in PRESETS.items():
            if "paper" in name or "large" in name:
                preset = replace(preset, batch_size=min(preset.batch_size, 8 if "paper" in name else 2))
            learner = Learner(create_network(preset, None), preset, team)
            side = learner.network.side
            plan = Schedule(preset, side, Position(step=1, main_start_step=0)).plan_step(0.1)
            batch = next(create_batch_source(photos, preset, side, team, 0).iterate_batches(0, plan.phase))
            duration = seconds(partial(run_step, learner, batch, plan), 3)
            row(f"a step of `{name}`", duration, f"a batch of {preset.batch_size}")
