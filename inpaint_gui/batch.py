"""`inpaint-gui fill`: one file, or a folder of them."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from inpaint_gui.box import Box
from inpaint_gui.engine.requests import Progress, Request
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.atomic import get_file_version
from inpaint_gui.files.export_plan import ExportOptions
from inpaint_gui.files.exports import check_export, export_picture, format_for, is_same_file
from inpaint_gui.files.formats import WRITABLE
from inpaint_gui.files.masks import Polarity, grown, open_mask
from inpaint_gui.files.pictures import pictures_in
from inpaint_gui.files.projects import open_project
from inpaint_gui.removals import Settings, holes_of, paste, shown_pieces
lazy from inpaint_gui.engine.fill import check_settings, fill  # so that bad input does not wait for torch

FAILED, SKIPPED = 1, 3  # exit statuses
MASK_ENDING = re.compile(r"[._ -]mask$", re.IGNORECASE)
IN_PLACE_OF = {".psd": ".tif", ".ora": ".png", ".mpo": ".jpg"}  # suffixes that are read and not written

MaskReader = Callable[[Path], np.ndarray]


@dataclass(frozen=True)
class Recipe:
    """What is done to every file."""

    settings: Settings
    device: str
    options: ExportOptions
    polarity: Polarity
    should_overwrite: bool
    grow: int
    source_path: Path | None

    @cached_property
    def source(self) -> np.ndarray | None:
        return open_mask(self.source_path, "white") if self.source_path else None


def fill_one(image: Path, mask: Path, output: Path, recipe: Recipe) -> int:
    read_mask = partial(_mask, recipe=recipe)
    with tqdm(total=1.0, bar_format="{percentage:3.0f}%|{bar}| {remaining} left", delay=2, disable=None) as bar:
        notes = _fill_file(image, mask, output, recipe, read_mask, lambda share: bar.update(share - bar.n))
    for note in notes:
        _say(note)
    return 0


def fill_folder(folder: Path, masks: Path, out: Path, suffix: str | None, recipe: Recipe) -> int:
    """One bad file does not stop the rest. Returns the exit status."""
    images = [path for path in pictures_in(folder) if not _is_named_mask(path, masks, recipe)]
    unused_masks: list[Path] = []
    if is_same_file(folder, masks):
        images, unused_masks = _separate_images_from_masks(images)
    outputs = _outputs(images, folder, masks, out, suffix or (".png" if recipe.options.layer else None))
    mask_for = _mask_finder(masks, images if is_same_file(folder, masks) else [])
    recipe = replace(recipe, options=replace(recipe.options, replace_source=False))
    read_mask = lru_cache(1)(partial(_mask, recipe=recipe))  # one that serves all is read and grown once
    _check_recipe(recipe, masks, read_mask)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InpaintError(f"Cannot make the folder {out} ({error.strerror}): choose another place.") from error
    counts = Counter(skipped=len(unused_masks))
    for path in unused_masks:
        _say(
            f"{path.name}, skipped: it is named like a mask, but has no image. If it is one, add {path.stem}.mask.png."
        )
    for image, output in tqdm(outputs.items(), unit="picture", disable=None):
        earlier = output.exists()
        if earlier and not recipe.should_overwrite:
            outcome, notes = "skipped", [f"{output} is from an earlier run: add --overwrite to replace it."]
        else:
            try:
                outcome, notes = (
                    "done",
                    _fill_file(image, mask_for(image), output, recipe, read_mask, lambda share: None),
                )
            except (InpaintError, MemoryError) as error:
                stale = [f"{output} is still the earlier file."] if earlier else []
                outcome, notes = "failed", [str(error) or "There is not enough memory for it.", *stale]
        counts[outcome] += 1
        if notes:
            _say(f"{image.name}, {outcome}: {' '.join(notes)}")
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in ("done", "skipped", "failed")) + ".")
    return FAILED if counts["failed"] else SKIPPED if counts["skipped"] else 0


def _fill_file(
    image: Path, mask_path: Path, output: Path, recipe: Recipe, read_mask: MaskReader, progress: Progress
) -> list[str]:
    if any(path and is_same_file(output, path) for path in (mask_path, recipe.source_path)):
        raise InpaintError(f"{output} is the mask, which is never overwritten: choose another name.")
    # Consent covers the output as it is now, and not what another program writes there during the fill.
    can_overwrite = recipe.should_overwrite and not is_same_file(output, image)
    options = replace(recipe.options, overwrite=get_file_version(output) if can_overwrite else False)
    mask = read_mask(mask_path)
    project = open_project(image)
    picture, earlier_pieces = project.picture, shown_pieces(project.removals)
    paste(earlier_pieces, picture.pixels)
    request = Request(picture.pixels, mask, picture.colours, recipe.settings, recipe.device, recipe.source)
    request.check(str(mask_path))
    check_export(picture, output, options, [*holes_of(earlier_pieces), (Box.of(mask), mask)])

    fills = fill(request, progress)
    del request, mask
    paste(fills, picture.pixels)
    notes = export_picture(picture, holes_of([*earlier_pieces, *fills]), output, options)
    return [*filter(None, [fills[-1].notice]), *notes]


def _mask(path: Path, recipe: Recipe) -> np.ndarray:
    mask = open_mask(path, recipe.polarity)
    return grown(mask, recipe.grow) if recipe.grow else mask


def _check_recipe(recipe: Recipe, masks: Path, read_mask: MaskReader) -> None:
    """What is wrong for every file is told once, before any work."""
    if not masks.is_dir():
        read_mask(masks)
    _ = recipe.source
    check_settings(recipe.settings, recipe.device)


def _is_named_mask(path: Path, masks: Path, recipe: Recipe) -> bool:
    return any(other and is_same_file(path, other) for other in (masks, recipe.source_path))


def _separate_images_from_masks(paths: list[Path]) -> tuple[list[Path], list[Path]]:
    """Return the images, and the masks without an image. A file that is named like a mask but has one is an image."""
    owner_keys = {path: _key(MASK_ENDING.sub("", path.stem)) for path in paths if MASK_ENDING.search(path.stem)}
    masked_keys = set(owner_keys.values())
    images = [path for path in paths if path not in owner_keys or masked_keys & {_key(path.stem), _key(path.name)}]
    image_keys = {_key(name) for path in images for name in (path.stem, path.name)}
    return images, [
        path for path, key in owner_keys.items() if key not in image_keys and _key(path.stem) not in image_keys
    ]


def _outputs(images: list[Path], folder: Path, masks: Path, out: Path, suffix: str | None) -> dict[Path, Path]:
    if not images:
        raise InpaintError(f"{folder} holds no pictures: name another folder.")
    for name, other in (("pictures", folder), ("masks", masks)):
        if is_same_file(out, other):
            raise InpaintError(f"{out} is where the {name} are, and they are never overwritten: choose another folder.")
    if suffix:
        format_for(Path("the output" + suffix))
    outputs: dict[Path, Path] = {}
    taken: dict[str, Path] = {}
    for image in images:
        own = image.suffix if image.suffix.lower() in WRITABLE else IN_PLACE_OF[image.suffix.lower()]
        outputs[image] = out / (image.stem + (suffix or own))
        if (other := taken.setdefault(_key(outputs[image].name), image)) != image:
            raise InpaintError(f"{other.name} and {image.name} would both become {outputs[image]}: rename one.")
    return outputs


def _mask_finder(masks: Path, images_beside: list[Path]) -> Callable[[Path], Path]:
    """In a folder, a picture's mask has its name, with or without an ending such as `.mask`, in any format."""
    if not masks.is_dir():
        return lambda image: masks
    by_name: dict[str, list[Path]] = {}
    for path in sorted(set(pictures_in(masks)) - set(images_beside)):
        for name in {MASK_ENDING.sub("", path.stem), path.stem} - ({path.stem} if images_beside else set()):
            by_name.setdefault(_key(name), []).append(path)

    def mask_for(image: Path) -> Path:
        found = by_name.get(_key(image.name)) or by_name.get(_key(image.stem), [])
        if len(found) > 1:
            raise InpaintError(f"{found[0].name} and {found[1].name} could both be its mask: keep one.")
        if not found:
            raise InpaintError(f"{masks} has no mask for it: name one {image.stem}.mask.png.")
        return found[0]

    return mask_for


def _key(name: str) -> str:
    """Some disks tell neither case nor the two ways to write an accent apart."""
    return unicodedata.normalize("NFC", name).casefold()


def _say(sentence: str) -> None:
    tqdm.write(sentence, file=sys.stderr)
