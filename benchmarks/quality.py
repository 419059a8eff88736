"""Score fills side by side: python -m benchmarks.quality [--cases DIRECTORY] METHOD ...

A METHOD is `default`, `pypatchmatch`, or MODEL:REFINE followed by any number of :no-STAGE, which switch stages of
`patch` off. MODEL is a model of `inpaint()`, or a stand-in for a sharp network: `truth/N` is the ground truth reduced
N times, and `SUBDIRECTORY/N` is another tool's results, from that subdirectory of the cases, reduced N times.
"""

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.cases import Case, generate_cases, load_cases, load_image
from benchmarks.metrics import Scorer, Scores
from inpaint_gui.box import Box
from inpaint_gui.engine.fill import fill
from inpaint_gui.engine.predictions import RegionPrediction
from inpaint_gui.engine.refinement.config import PatchConfig
from inpaint_gui.engine.refinement.patch import refine_with_patches
from inpaint_gui.engine.regions import Region
from inpaint_gui.engine.requests import Request
from inpaint_gui.removals import Settings, pasted

DECOY_COLOR = np.array([255, 0, 255], np.uint8)  # painted over the hole, so that no method can see the answer
SHEET_MARGIN_PX = 64
STAGE_FIELDS = {"no-" + field.name.removeprefix("use_").replace("_", "-"): field.name for field in fields(PatchConfig)}


def predict_from_image(
    image: np.ndarray, scale: int, _: object, regions: Sequence[Region], *__: object
) -> list[RegionPrediction]:
    return [RegionPrediction.from_image(region, region.context.cut(image), scale) for region in regions]


def run_method(method: str, case: Case, directory: Path | None) -> tuple[np.ndarray, float]:
    """Return the ground truth with the hole taken from the method's result, and the seconds that it took."""
    image = np.where(case.mask[..., None], DECOY_COLOR, case.image)
    if method == "pypatchmatch":
        from patchmatch import patch_match

        start = time.perf_counter()
        filled = patch_match.inpaint(image, case.mask, patch_size=3)
    else:
        model, refine, *stages = ("shiftnet:patch" if method == "default" else method).split(":")
        config = PatchConfig(**{STAGE_FIELDS[stage]: False for stage in stages})
        refinement = partial(refine_with_patches, config=config) if stages else None
        predictor = None
        source, _, scale = model.rpartition("/")
        if scale.isdigit():
            stand_in = case.ground_truth if source == "truth" else load_image((directory or Path()) / source, case.name)
            if stand_in is None:
                raise SystemExit(f"The subdirectory {source} has no image {case.name}.")
            predictor = partial(predict_from_image, stand_in, int(scale))
            model = "smooth"
        start = time.perf_counter()
        request = Request(image, case.mask, settings=Settings(model, refine))
        filled = pasted(fill(request, predict=predictor, refine=refinement), image)
    seconds = time.perf_counter() - start
    return np.where(case.mask[..., None], filled, case.ground_truth), seconds


def crop_case(case: Case, margin: int) -> Case:
    box = Box.around(case.mask).grown(margin) & Box.of(case.mask)
    return Case(case.name, box.cut(case.ground_truth), box.cut(case.mask), box.cut(case.image))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("methods", nargs="+", metavar="METHOD", help=f"the stages: {', '.join(STAGE_FIELDS)}")
    parser.add_argument("--cases", type=Path, help="a directory of NAME.EXT and NAME.mask.png [a generated set]")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth case")
    parser.add_argument("--context", type=int, metavar="PX", help="crop each case to its mask and this margin")
    parser.add_argument("--sheets", type=Path, help="write each case's ground truth and fills to this directory")
    parser.add_argument("--json", type=Path, help="write the scores of each case to this file")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    cases = list(load_cases(arguments.cases) if arguments.cases else generate_cases())[:: arguments.every]
    if not cases:
        raise SystemExit(f"{arguments.cases} holds no *.mask.png.")
    if arguments.context:
        cases = [crop_case(case, arguments.context) for case in cases]
    for method in arguments.methods:
        run_method(method, cases[0], arguments.cases)  # warm-up
    results: dict[str, dict[str, dict[str, float]]] = {method: {} for method in arguments.methods}
    for case in cases:
        scorer = Scorer(case.ground_truth, case.mask)
        images = [case.ground_truth]
        for method in arguments.methods:
            filled, seconds = run_method(method, case, arguments.cases)
            results[method][case.name] = scorer.compute_scores(filled)._asdict() | {"seconds": seconds}
            images.append(filled)
        if arguments.sheets:
            arguments.sheets.mkdir(parents=True, exist_ok=True)
            box = Box.around(case.mask).grown(SHEET_MARGIN_PX) & Box.of(case.mask)
            Image.fromarray(np.hstack([box.cut(image) for image in images])).save(arguments.sheets / f"{case.name}.png")
    print(f"| {len(cases)} cases | LPIPS | ResNet | PSNR | detail | tone | seconds |\n" + "|---" * 7 + "|")
    for method, rows in results.items():
        lpips, resnet, psnr, detail, tone, durations = np.array([list(row.values()) for row in rows.values()]).T
        summary = Scores(lpips.mean(), resnet.mean(), psnr.mean(), np.median(detail), tone.mean())
        columns = "{:.4f} | {:.4f} | {:.2f} | {:.2f} | {:.1f}".format(*summary)
        print(f"| {method} | {columns} | {np.median(durations):.3f} |")
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
