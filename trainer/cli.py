"""`inpaint-trainer`."""

import argparse
import importlib.util
import os
import sys
from collections.abc import Sequence
from itertools import count as count_from
from pathlib import Path

import torch
from PIL import Image

from inpaint_gui.engine.devices import choose_device
from inpaint_gui.engine.downloads import DINOV2, VGG
from inpaint_gui.engine.models import load_network
from inpaint_gui.engine.vgg import Vgg
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.atomic import check_destination, open_atomic_writer, write_file
from inpaint_gui.files.pictures import configure_image_libraries
from inpaint_trainer.directories import Manifest, lock_directory
from inpaint_trainer.evaluate import evaluate
from inpaint_trainer.experiments.catalogue import EXPERIMENTS, SMALL_EXPERIMENTS
from inpaint_trainer.experiments.report import report
from inpaint_trainer.experiments.variants import Laboratory
from inpaint_trainer.learner import Acceleration
from inpaint_trainer.loop import Setup, train
from inpaint_trainer.options import add_preset_options, count, overridden
from inpaint_trainer.photos import find_photos, find_training_photos
from inpaint_trainer.presets import PRESETS, FeaturePreset, Preset
from inpaint_trainer.runs import Run
from inpaint_trainer.team import Team, join_team

INTERRUPTED = 130
BROKEN_PIPE = 141  # the status of a process that SIGPIPE ended
PRECISIONS = {"float16": torch.float16, "int8": torch.int8}


def main(words: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(words)
    configure_image_libraries()
    for option, weights in (("vgg", VGG), ("dinov2", DINOV2)):
        if directory := getattr(arguments, option, None):
            os.environ[weights.folder_variable] = str(directory)
    try:
        status = int(arguments.command(arguments))
        sys.stdout.flush()
        return status
    except InpaintError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again at exit
        return BROKEN_PIPE


def _train(arguments: argparse.Namespace) -> int:
    if importlib.util.find_spec("tensorboard") is None:
        raise InpaintError('Training needs TensorBoard: in the project\'s clone, run pip install -e ".[train]"')
    start = load_network(arguments.init) if arguments.init else None
    preset = overridden(PRESETS[arguments.preset], arguments, start)
    with join_team(arguments.device) as team:
        workers = team.spare_cores if arguments.workers is None else max(0, arguments.workers)
        setup = Setup(
            data=arguments.data,
            out=arguments.out,
            val=arguments.val,
            workers=workers,
            save_seconds=arguments.save_seconds,
            acceleration=Acceleration(arguments.compile, getattr(arguments, "cuda_graph", False)),
            should_skip_pretraining=start is not None and "pretrain_fraction" not in arguments,
        )
        finished = train(preset, setup, team, start)
    if team.leads:
        export = f"Done. Next: inpaint-trainer export {arguments.out} -o MODEL.safetensors"
        print(export if finished else "Stopped and saved. The same command resumes.")
    return 0 if finished else INTERRUPTED


def _export(arguments: argparse.Namespace) -> int:
    Run(arguments.run).export(arguments.output, PRECISIONS[arguments.precision], arguments.overwrite)
    print(f"Wrote {arguments.output}.")
    return 0


def _evaluate(arguments: argparse.Namespace) -> int:
    sheet_path = arguments.sheet or _choose_sheet_path(arguments.overwrite)
    if sheet_path.suffix.lower() != ".png":
        raise InpaintError(f"The contact sheet {sheet_path} is a PNG: end its name in .png.")
    check_destination(sheet_path, arguments.overwrite)
    for model in arguments.models:
        load_network(model)  # a wrong name is told before the pictures are read
    photos = find_photos(arguments.data, Preset.photo_side)
    table, sheet = evaluate(arguments.models, photos, arguments.crops, arguments.refine, arguments.device)
    _save_sheet(sheet, sheet_path, arguments.overwrite)
    print(f"{table}\n\nWrote {sheet_path}.")
    return 0


def _choose_sheet_path(overwrite: bool) -> Path:
    paths = (Path("evaluation.png" if index == 1 else f"evaluation-{index}.png") for index in count_from(1))
    return next(path for path in paths if overwrite or not path.exists())


def _experiment(arguments: argparse.Namespace) -> int:
    chosen = dict(SMALL_EXPERIMENTS) if "all" in arguments.names else {}
    chosen |= {name: EXPERIMENTS[name] for name in arguments.names if name != "all"}
    team = Team(choose_device(arguments.device))
    with lock_directory(arguments.out):
        photos, held_out = find_training_photos(arguments.data, arguments.val, Preset.photo_side)
        manifest = Manifest.from_inputs(photos, held_out)
        manifest.check_directory(arguments.out)
        for name in chosen:
            check_destination(arguments.out / f"{name}.md", arguments.overwrite)
            check_destination(arguments.out / f"{name}.png", arguments.overwrite)
        vgg = Vgg(VGG.fetch()).to(team.device)
        manifest.write_if_missing(arguments.out)
        lab = Laboratory(arguments.out, photos, arguments.steps, team)
        for seed in range(arguments.seeds):
            lab.train_missing([row.variant for experiment in chosen.values() for row in experiment.rows], seed)
        for name, experiment in chosen.items():
            table, sheet = report(experiment, lab, range(arguments.seeds), held_out, arguments.crops, vgg)
            write_file(arguments.out / f"{name}.md", table.encode(), overwrite=arguments.overwrite)
            _save_sheet(sheet, arguments.out / f"{name}.png", arguments.overwrite)
            print(f"\n{name}\n\n{table}", flush=True)
    print(f"Wrote the tables and their pictures to {arguments.out}.")
    return 0


def _save_sheet(sheet: Image.Image, path: Path, overwrite: bool) -> None:
    with open_atomic_writer(path, overwrite=overwrite) as file:
        sheet.save(file, "PNG")


def _add_learning_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="a folder tree of pictures")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run's folder")
    parser.add_argument("--val", type=Path, metavar="DIR", help="pictures to validate on [a tenth of --data]")
    parser.add_argument("--vgg", type=Path, metavar="DIR", help="a folder with VGG-16's model.safetensors")
    parser.add_argument("--device", default="auto", help="a torch device [auto]")


def _add_acceleration_options(parser: argparse.ArgumentParser, preset: Preset) -> None:
    toggle = argparse.BooleanOptionalAction
    if isinstance(preset, FeaturePreset):
        parser.add_argument("--compile", action=toggle, help="use torch.compile [on CUDA, after pretraining]")
        parser.add_argument("--cuda-graph", action=toggle, default=True, help="replay each step [on one CUDA device]")
    else:
        parser.add_argument("--compile", action=toggle, default=False, help="use torch.compile [False]")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="inpaint-trainer", description="Train models for inpaint-gui.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    presets = commands.add_parser("train", help="train or resume").add_subparsers(dest="preset", required=True)
    for name, preset in PRESETS.items():
        training = presets.add_parser(name, help="see its --help for every value", allow_abbrev=False)
        training.set_defaults(command=_train)
        _add_learning_options(training)
        training.add_argument("--init", metavar="MODEL", help="start from a checkpoint, or from shiftnet or ce")
        training.add_argument("--workers", type=int, metavar="N", help="processes that make samples [0 on a CPU]")
        training.add_argument("--save-seconds", type=float, default=120, metavar="N", help="validate and save [120]")
        _add_acceleration_options(training, preset)
        if isinstance(preset, FeaturePreset):
            training.add_argument("--dinov2", type=Path, metavar="DIR", help="a folder with DINOv2's model.safetensors")
        add_preset_options(training, preset)

    export = commands.add_parser("export", help="write a run's best weights as a checkpoint")
    export.set_defaults(command=_export)
    export.add_argument("run", type=Path, metavar="RUN")
    export.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL.safetensors")
    export.add_argument("--precision", choices=PRECISIONS, default="float16", help="of the stored weights [float16]")
    export.add_argument("--overwrite", action="store_true", help="replace an existing file")

    scoring = commands.add_parser("evaluate", help="score models side by side")
    scoring.set_defaults(command=_evaluate)
    scoring.add_argument("models", nargs="+", metavar="MODEL", help="a checkpoint, shiftnet, ce or smooth")
    scoring.add_argument("--data", type=Path, required=True, metavar="DIR", help="pictures that no model trained on")
    scoring.add_argument("--crops", type=count, default=100, metavar="N", help="for each table [100]")
    scoring.add_argument("--refine", default="none", help="none, patch or neural [none]")
    scoring.add_argument("--sheet", type=Path, metavar="PNG", help="[evaluation.png, numbered if that exists]")
    scoring.add_argument("--overwrite", action="store_true", help="replace an existing sheet")
    scoring.add_argument("--device", default="auto", help="a torch device [auto]")

    trial = commands.add_parser("experiment", help="repeat the papers' experiments")
    trial.set_defaults(command=_experiment)
    trial.add_argument(
        "names",
        nargs="+",
        choices=[*EXPERIMENTS, "all"],
        metavar="NAME",
        help="%(choices)s; all omits the -large ones, which need a GPU",
    )
    _add_learning_options(trial)
    trial.add_argument("--steps", type=count, default=1500, metavar="N", help="for each network [%(default)s]")
    trial.add_argument("--seeds", type=count, default=2, metavar="N", help="networks for each row [2]")
    trial.add_argument("--crops", type=count, default=400, metavar="N", help="to score on, at most [400]")
    trial.add_argument("--overwrite", action="store_true", help="replace existing tables and sheets")
    return parser
