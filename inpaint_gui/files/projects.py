"""Projects: OpenRaster files that other editors show as layers, with our exact work in entries of our own."""

import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from PIL import Image

from inpaint_gui.bits import Bits, mask_of
from inpaint_gui.box import Box
from inpaint_gui.colours import Colours
from inpaint_gui.errors import Unreadable
from inpaint_gui.files.atomic import (
    PRIVATE,
    FileVersion,
    Overwrite,
    Permissions,
    get_file_version,
    get_permissions,
    open_atomic_writer,
)
from inpaint_gui.files.formats import AVIF, OPENRASTER, png
from inpaint_gui.files.formats.openraster import MERGED, STACK, read_entry, read_png
from inpaint_gui.files.pictures import Picture, decode_picture, format_of, picture_from, read_file, reading
from inpaint_gui.files.rasters import as_seen
from inpaint_gui.files.temporary import remove_abandoned_files
from inpaint_gui.removals import Piece, Removal, Settings, paste, pasted, shown_pieces

FORMAT_VERSION = 1
OWN = "inpaint-gui/"
WORK, SOURCE, EXACT, PIECES, PLANES = (OWN + name for name in ("work.json", "source", "exact.png", "pieces", "planes"))
ORIGINAL, THUMBNAIL = "data/original.png", "Thumbnails/thumbnail.png"
THUMBNAIL_SIDE = 256
EDITED_WARNING = "Another program changed this project's layers, so its merged image opened in place of the original."


@dataclass(frozen=True, eq=False)
class Project:
    picture: Picture
    removals: tuple[Removal, ...] = ()
    planes: Mapping[str, Bits] = field(default_factory=dict)  # the mask, and where a fill may copy from
    settings: Settings | None = None
    path: Path | None = None  # of the project file, if the work came whole from one
    version: FileVersion | None = None  # of the file at `path` when it was last read or written


def open_project(path: Path) -> Project:
    """Any picture opens as a project with no work in it. So does an OpenRaster file that another program saved."""
    version, permissions = get_file_version(path), get_permissions(path)
    source, work = read_file(path), None
    if format_of(source) is OPENRASTER:
        remove_abandoned_files(path.parent)
        with reading(path), ZipFile(io.BytesIO(source)) as archive:
            work = _read_work(archive) if WORK in archive.namelist() else None
            if work and work["layers"] == _checksums(archive):
                picture = picture_from(read_entry(archive, SOURCE), path.parent / PurePosixPath(work["name"]).name)
                if work["exact"]:  # another version of a lossy decoder may round otherwise
                    picture = replace(picture, pixels=read_png(archive, work["exact"]).pixels)
                picture = replace(picture, permissions=permissions)
                return replace(_with_work(picture, work, archive), path=path, version=version)
    picture = replace(decode_picture(source, path), version=version, permissions=permissions)
    if work:
        picture = replace(picture, metadata=replace(picture.metadata, warnings=(EDITED_WARNING,)))
    return Project(picture)


def save_project(project: Project, path: Path, overwrite: Overwrite = False) -> FileVersion | None:
    """Return the version that was written, to pass as `overwrite` in the next save to `path`."""
    picture = project.picture
    writer = open_atomic_writer(path, overwrite=overwrite, permissions=picture.permissions)
    with writer as file, ZipFile(file, "w", ZIP_STORED) as archive:
        archive.writestr("mimetype", "image/openraster")
        for name, data in _layer_entries(project):
            archive.writestr(name, data)
        archive.writestr(SOURCE, picture.source)
        plain = picture.colours == Colours() and picture.pixels.dtype == np.uint8
        exact = (ORIGINAL if plain else EXACT) if picture.lossy and picture.pixels.shape[2] <= 4 else None
        if exact == EXACT:
            archive.writestr(EXACT, png.encode(picture.planes))
        _write_work(project, archive, {"name": picture.path.name, "exact": exact, "layers": _checksums(archive)})
    return get_file_version(path)


def save_work(project: Project, path: Path) -> None:
    """The work alone, which is quick to write often. `open_work` needs the source's bytes beside it."""
    with open_atomic_writer(path, overwrite=True, permissions=PRIVATE) as file, ZipFile(file, "w") as archive:
        extra_fields = {
            "name": str(project.picture.path),
            "saved_as": project.path and str(project.path),
            "shape": project.picture.pixels.shape[:2],
            "saved_version": project.version,
            "source_version": project.picture.version,
            "permissions": project.picture.permissions,
        }
        _write_work(project, archive, extra_fields)


def open_work(path: Path, source: Path) -> Project:
    with reading(path), ZipFile(path) as archive:
        work = _read_work(archive)
        picture = picture_from(source.read_bytes(), Path(work["name"]))
        if picture.format is AVIF and list(picture.pixels.shape[:2]) != work.get("shape"):
            # Work without a `shape` was done on the uncropped image, and its boxes refer to that.
            picture = picture_from(picture.source, picture.path, should_crop=False)
        source_version, saved_version, permissions = map(work.get, ("source_version", "saved_version", "permissions"))
        picture = replace(
            picture,
            version=FileVersion(*source_version) if source_version else None,
            permissions=Permissions(*permissions) if permissions else get_permissions(picture.path),
        )
        return replace(
            _with_work(picture, work, archive),
            path=work["saved_as"] and Path(work["saved_as"]),
            version=FileVersion(*saved_version) if saved_version else None,
        )


def _write_work(project: Project, archive: ZipFile, extra_fields: dict[str, Any]) -> None:
    work = {
        "format_version": FORMAT_VERSION,
        "settings": _serialize_settings(project.settings),
        "removals": [
            {
                "id": removal.id,
                "settings": _serialize_settings(removal.settings),
                "hidden": removal.hidden,
                "leans_on": sorted(removal.leans_on),
                "boxes": [[*map(int, piece.box)] for piece in removal.pieces],
            }
            for removal in project.removals
        ],
        "planes": {name: [[*map(int, box)] for box, _ in bits.packed] for name, bits in project.planes.items()},
    }
    archive.writestr(WORK, json.dumps(work | extra_fields))
    with archive.open(PIECES, "w", force_zip64=True) as entry:
        for piece in (piece for removal in project.removals for piece in removal.pieces):
            entry.write(np.packbits(piece.hole, axis=1).tobytes())
            entry.write(piece.pixels.astype(piece.pixels.dtype.newbyteorder("<"), copy=False).tobytes())
    planes = b"".join(rows.tobytes() for bits in project.planes.values() for _, rows in bits.packed)
    archive.writestr(PLANES, planes, ZIP_DEFLATED, 1)


def _read_work(archive: ZipFile) -> dict[str, Any]:
    work: dict[str, Any] = json.loads(read_entry(archive, WORK))
    if work["format_version"] > FORMAT_VERSION:
        raise Unreadable("was saved by a newer inpaint-gui: upgrade to open it")
    return work


def _with_work(picture: Picture, work: dict[str, Any], archive: ZipFile) -> Project:
    dtype, channels = picture.pixels.dtype, picture.pixels.shape[2]
    pieces, planes = io.BytesIO(read_entry(archive, PIECES)), io.BytesIO(read_entry(archive, PLANES))

    def packed(entry: io.BytesIO, edges: list[int]) -> tuple[Box, np.ndarray]:
        box = Box(*map(int, edges))
        if not box or box & Box.of(picture.pixels) != box:
            raise ValueError("outside the picture")
        shape = box.height, (box.width + 7) // 8
        return box, np.frombuffer(entry.read(shape[0] * shape[1]), np.uint8).reshape(shape)

    def piece(edges: list[int]) -> Piece:
        ((box, hole),) = Bits((packed(pieces, edges),))
        pixels = np.frombuffer(pieces.read(hole.size * channels * dtype.itemsize), dtype.newbyteorder("<"))
        return Piece(box, hole, pixels.astype(dtype).reshape(*box.shape, channels))

    removals = tuple(
        Removal(
            tuple(map(piece, one["boxes"])),
            _settings(one["settings"]),
            frozenset(map(str, one["leans_on"])),
            bool(one["hidden"]),
            str(one["id"]),
        )
        for one in work["removals"]
    )
    bits = {name: Bits(tuple(packed(planes, box) for box in boxes)) for name, boxes in work["planes"].items()}
    return Project(picture, removals, bits, _settings(work["settings"]))


def _serialize_settings(settings: Settings | None) -> dict[str, Any] | None:
    return {"model": settings.model, "refine": settings.refine, "seed": settings.seed} if settings else None


def _settings(stored: dict[str, Any] | None) -> Settings | None:
    return Settings(str(stored["model"]), str(stored["refine"]), int(stored["seed"])) if stored else None


def _checksums(archive: ZipFile) -> dict[str, int]:
    """Of what other programs edit, since some keep our entries when they save."""
    names = [name for name in archive.namelist() if name == STACK or (name.startswith("data/") and name[-1] != "/")]
    return {name: archive.getinfo(name).CRC for name in names}


def _layer_entries(project: Project) -> Iterator[tuple[str, bytes | memoryview]]:
    picture, (height, width) = project.picture, project.picture.pixels.shape[:2]
    image = ElementTree.Element("image", version="0.0.5", w=str(width), h=str(height))
    if dpi := picture.metadata.upright(picture.orientation).dpi:
        image.attrib |= {"xres": str(round(dpi[0])), "yres": str(round(dpi[1]))}
    stack = ElementTree.SubElement(image, "stack")
    for number, removal in reversed(list(enumerate(project.removals, 1))):
        box, name = removal.box, f"data/removal-{number}.png"
        paste(removal.pieces, pixels := np.zeros((*box.shape, picture.pixels.shape[2]), picture.pixels.dtype), box)
        seen = as_seen(pixels, picture.colours)
        hole = mask_of(((piece.box.within(box), piece.hole) for piece in removal.pieces), box.shape)
        layer = np.dstack([seen[..., :3], seen[..., 3] if seen.shape[2] > 3 else np.full_like(seen[..., 0], 255)])
        yield name, png.encode(layer * hole[..., None])
        place = {"x": str(box.left), "y": str(box.top), "visibility": "hidden" if removal.hidden else "visible"}
        ElementTree.SubElement(stack, "layer", place, name=f"Removal {number}", src=name)
    ElementTree.SubElement(stack, "layer", name="Original", src=ORIGINAL)
    yield STACK, ElementTree.tostring(image, "UTF-8", xml_declaration=True)
    original = as_seen(picture.pixels, picture.colours)
    yield ORIGINAL, png.encode(original)
    pieces = shown_pieces(project.removals)
    merged = pasted((replace(piece, pixels=as_seen(piece.pixels, picture.colours)) for piece in pieces), original)
    yield MERGED, png.encode(merged)
    step = max(1, max(height, width) // (4 * THUMBNAIL_SIDE))
    (thumbnail := Image.fromarray(merged[::step, ::step])).thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    yield THUMBNAIL, png.encode(np.asarray(thumbnail))
