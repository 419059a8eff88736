"""The worker's jobs other than fills."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from inpaint_gui.bits import Bits, mask_of
from inpaint_gui.box import Box
from inpaint_gui.document.commands import paint
from inpaint_gui.document.document import Document
from inpaint_gui.document.planes import MASK
from inpaint_gui.document.worker import Job, JobKind, Work
from inpaint_gui.engine.requests import Progress, check_not_empty, check_same_size
from inpaint_gui.files import masks
from inpaint_gui.files.atomic import Overwrite
from inpaint_gui.files.export_plan import ExportOptions
from inpaint_gui.files.exports import export_picture
from inpaint_gui.files.projects import Project
from inpaint_gui.files.rasters import as_seen
from inpaint_gui.removals import holes_of, pasted, shown_pieces


class Errand(Job):
    """Work whose inputs are fixed already."""

    def __init__(
        self,
        title: str,
        work: Work,
        done: Callable[[Any], object],
        cancellable: bool = True,
        kind: JobKind = JobKind.FOREGROUND,
    ) -> None:
        self.title, self._work, self._done, self.cancellable = title, work, done, cancellable
        self.kind = kind

    def prepare(self) -> Work:
        return self._work

    def land(self, result: Any) -> None:
        self._done(result)


class PaintJob(Job):
    """Adds to the mask, or subtracts, what takes a while to work out. `work` is given the mask as it then stands."""

    document: Document

    def __init__(
        self,
        title: str,
        document: Document,
        work: Callable[[Bits, Progress], Bits],
        adds: bool,
        *,
        is_from_tool: bool = False,
    ) -> None:
        self.title, self.document, self._work, self._adds = title, document, work, adds
        self._is_from_tool = is_from_tool

    def prepare(self) -> Work:
        mask = self.document.mask.snapshot()
        return lambda progress: self._work(mask, progress)

    def land(self, result: Bits) -> None:
        paint(self.title, self.document, result, self._adds, is_from_tool=self._is_from_tool)


def grow_job(document: Document, radius: int) -> PaintJob:
    def change(bits: Bits, progress: Progress) -> Bits:
        mask = mask_of(bits, document.box.shape)
        return Bits.of_mask(masks.grown(mask, radius) ^ mask)

    return PaintJob("Grow Mask" if radius > 0 else "Shrink Mask", document, change, radius > 0)


def read_mask(path: Path, image_box: Box, polarity: masks.Polarity, progress: Progress) -> Bits:
    mask = masks.open_mask(path, polarity)
    check_same_size(str(path), mask, image_box)
    check_not_empty(str(path), mask)
    return Bits.of_mask(mask)


def export(project: Project, path: Path, options: ExportOptions) -> list[str]:
    pieces = shown_pieces(project.removals)
    picture = replace(project.picture, pixels=pasted(pieces, project.picture.pixels))
    return export_picture(picture, holes_of(pieces), path, options)


def export_mask(project: Project, path: Path, overwrite: Overwrite) -> None:
    """What is painted or, if nothing is, what has been removed."""
    parts = project.planes[MASK] or holes_of(shown_pieces(project.removals))
    masks.save_mask(mask_of(parts, project.picture.pixels.shape), path, overwrite, project.picture.permissions)


def result_as_seen(project: Project) -> np.ndarray:
    seen = as_seen(pasted(shown_pieces(project.removals), project.picture.pixels), project.picture.colours)
    return seen if seen.shape[2] == 3 else seen * (seen[..., 3:] > 0)
