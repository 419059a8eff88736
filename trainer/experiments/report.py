"""An experiment's table and picture."""

import statistics
import time
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from inpaint_gui.engine.networks.base import centre
from inpaint_gui.engine.vgg import Vgg
from inpaint_trainer.data import Sample, Samples
from inpaint_trainer.experiments.catalogue import Experiment
from inpaint_trainer.experiments.looks import Look, Subject
from inpaint_trainer.experiments.variants import Laboratory
from inpaint_trainer.metrics import detail, feature_distance, measure
from inpaint_trainer.photos import PhotoSet
from inpaint_trainer.sheets import comparison_sheet

COLUMNS = {"L1 %": 2, "L2 %": 2, "PSNR": 2, "SSIM": 3, "detail": 2, "VGG": 3}  # and their decimal places
BATCH = 16
SHOWN_CROPS = 4
TIMED_CALLS = 21


@torch.no_grad()
def report(
    experiment: Experiment, lab: Laboratory, seeds: Sequence[int], held_out: PhotoSet, crops: int, vgg: Vgg
) -> tuple[str, Image.Image]:
    """Each figure is the mean over the seeds ± half of their range. The picture is the first seed's."""
    first = experiment.rows[0].variant
    samples = Samples(held_out, first.preset.plain(), lab.network(first, seeds[0]).side)
    numbers = range(min(crops, experiment.most_crops))
    batches = [samples.batch(numbers[start : start + BATCH], lab.team.device) for start in numbers[::BATCH]]
    truth = Sample(*map(torch.cat, zip(*batches, strict=True)))
    true_features = _features(truth.crop, vgg)
    columns = COLUMNS | {"ms": 1} if experiment.timed else COLUMNS
    lines, shown = [["", *columns], ["---"] * (1 + len(columns))], dict[str, Tensor]()
    for label, variant, look in experiment.rows:
        figures = []
        for seed in seeds:
            torch.manual_seed(seed)
            subject = Subject(lab.network(variant, seed), lab.path(variant, seed))
            fills = [look(subject, batch) for batch in batches]
            shown.setdefault(label, fills[0][:SHOWN_CROPS])
            figures.append(_figures(torch.cat(fills), truth, true_features, vgg))
            if experiment.timed:
                figures[-1].append(_milliseconds(look, subject, samples.batch([0], lab.team.device)))
        cells = zip(np.mean(figures, 0), np.ptp(figures, 0) / 2, columns.values(), strict=True)
        lines.append([label, *(f"{mean:.{places}f} ± {spread:.{places}f}" for mean, spread, places in cells)])
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    inputs = Sample(*(part[:SHOWN_CROPS] for part in batches[0]))
    return table, comparison_sheet([(inputs, list(shown.values()))], list(shown))


def _figures(fill: Tensor, truth: Sample, true_features: Tensor, vgg: Vgg) -> list[float]:
    sharpness = (detail(fill, truth.hole) / detail(truth.crop, truth.hole)).median()
    distance = feature_distance(_features(fill, vgg), true_features, _near_hole(truth.hole)).mean()
    return [*measure(fill, truth.crop, truth.hole).mean(0).tolist(), sharpness.item(), distance.item()]


def _features(crops: Tensor, vgg: Vgg) -> Tensor:
    """Of a layer that no loss here reads."""
    return torch.cat([vgg(part, ["conv4_1"])[0] for part in _near_hole(crops).split(BATCH)])


def _near_hole(crops: Tensor) -> Tensor:
    return centre(crops, crops.shape[-1] * 5 // 8)


def _milliseconds(look: Look, subject: Subject, batch: Sample) -> float:
    times = []
    for _ in range(TIMED_CALLS):
        start = time.perf_counter()
        look(subject, batch).cpu()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)
