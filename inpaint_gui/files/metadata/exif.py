"""EXIF. It is written anew from the tags that were kept, so nothing that no tag points to comes along."""

import struct
from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace

from PIL.ExifTags import IFD, Base

from inpaint_gui.files.metadata.directories import (
    LONG,
    SHORT,
    UNDEFINED,
    Directory,
    Entry,
    Reader,
    header,
    write_directory,
)
from inpaint_gui.files.metadata.hiding import may_hold_picture

PREFIX = b"Exif\0\0"
MOST_BYTES = 65_527  # what a JPEG segment holds
OVERRUN = 32  # bytes, too few to show anything
XMP, IPTC, PHOTOSHOP, PROFILE, LAYERS = 700, 33723, 34377, 34675, 37724
# How the file stored its pixels, and blocks that are read on their own.
NOT_DESCRIPTIVE = {
    *range(254, 267), 273, *range(277, 282), 284, *range(288, 294), 297, 317, *range(320, 342), 347,
    *range(512, 522), 529, 530, 532, XMP, IPTC, PHOTOSHOP, PROFILE, LAYERS, 50740, 50784,
}  # fmt: skip
COLOUR_TAGS = (Base.TransferFunction, Base.WhitePoint, Base.PrimaryChromaticities, Base.Gamma)
# GeoTIFF's pixel scale, tie points, matrices and keys; GDAL's metadata; rational polynomial coefficients.
GEOREFERENCE_TAGS = frozenset({33550, 33920, 33922, 34264, 34735, 34736, 34737, 42112, 50844})
GPS_VERSION_TAGS = frozenset({0})  # cameras without a receiver write this alone
DESCRIPTION_TAGS = (
    Base.ImageDescription,
    Base.UserComment,
    Base.XPTitle,
    Base.XPComment,
    Base.XPKeywords,
    Base.XPSubject,
)
UNCALIBRATED, ADOBE_RGB = 0xFFFF, 2  # ColorSpace; the second is not standard, but some cameras write it
INTEROP_INDEX = 1
APPLE_NOTE_HEADER = b"Apple iOS\0\0\1MM"
APPLE_HEADROOM_TAGS = (33, 48)
DOTS_PER_INCH = {2: 1.0, 3: 2.54}  # by ResolutionUnit


@dataclass(frozen=True)
class Exif:
    order: str = "<"
    main: Directory = field(default_factory=dict)
    camera: Directory = field(default_factory=dict)
    interop: Directory = field(default_factory=dict)
    gps: Directory = field(default_factory=dict)
    overrun: bytes = b""  # what followed the maker note, since some reach a little past their stated end

    @classmethod
    def read(cls, data: bytes, dropped: list[str], offset: int | None = None) -> Exif:
        """From an EXIF block, or a TIFF file's page at `offset`. What is left out is named in `dropped`."""
        reader = Reader(data := data.removeprefix(PREFIX))

        def inner(outer: dict[int, Entry], tag: int) -> dict[int, Entry]:
            places = outer.pop(tag).numbers(reader.order) if tag in outer else []
            return reader.directory(places[0])[0] if places and 0 < places[0] < len(data) - 8 else {}

        main, following = reader.directory(offset or reader.first)
        if following and not main.keys() & {Base.StripOffsets, Base.TileOffsets}:
            dropped.append("the thumbnail")
        camera, gps = inner(main, IFD.Exif), inner(main, IFD.GPSInfo)
        interop = inner(camera, IFD.Interop)
        main, camera = _without(main, NOT_DESCRIPTIVE), _without(camera, NOT_DESCRIPTIVE)
        for directory in (main, camera, interop, gps):
            for tag in [tag for tag, entry in directory.items() if may_hold_picture(entry.value)]:
                dropped.append("the maker note" if tag == Base.MakerNote else "an EXIF tag that may hold a preview")
                del directory[tag]
        end = note.at + len(note.value) if (note := camera.get(Base.MakerNote)) else len(data)
        return cls(reader.order, main, camera, interop, gps, data[end : end + OVERRUN].partition(b"\xff\xd8")[0])

    def __bool__(self) -> bool:
        return bool(self.main or self.camera or self.gps)

    @property
    def orientation(self) -> int:
        numbers = self._numbers(Base.Orientation)
        return numbers[0] if numbers and 1 <= numbers[0] <= 8 else 1

    @property
    def dpi(self) -> tuple[float, float] | None:
        across, down = self._numbers(Base.XResolution), self._numbers(Base.YResolution)
        scale = DOTS_PER_INCH.get((self._numbers(Base.ResolutionUnit) or [2])[0])
        if scale and len(across) == len(down) == 2 and across[1] and down[1]:
            return scale * across[0] / across[1], scale * down[0] / down[1]
        return None

    def upright(self, turned: bool) -> Exif:
        main = self._changed(self.main, Base.Orientation, SHORT, 1)
        if turned and Base.XResolution in main and Base.YResolution in main:
            main[Base.XResolution], main[Base.YResolution] = main[Base.YResolution], main[Base.XResolution]
        return replace(self, main=main)

    def sized(self, height: int, width: int) -> Exif:
        camera = self._changed(self.camera, Base.ExifImageWidth, LONG, width)
        return replace(self, camera=self._changed(camera, Base.ExifImageHeight, LONG, height))

    def in_srgb(self) -> Exif:
        camera = self._changed(_without(self.camera, COLOUR_TAGS), Base.ColorSpace, SHORT, 1)
        return replace(self, main=_without(self.main, COLOUR_TAGS), camera=camera, interop={})

    def without_location(self) -> Exif:
        """Some makers put the place in their own note, too."""
        return replace(self.without_maker_note().remove_georeference(), gps={})

    def remove_georeference(self) -> Exif:
        return replace(self, main=_without(self.main, GEOREFERENCE_TAGS))

    def remove_descriptions(self, predicate: Callable[[bytes], bool]) -> Exif:
        """Remove the titles, comments and keywords for whose raw value `predicate` is true."""
        entries = {**self.main, **self.camera}
        tags = [tag for tag in DESCRIPTION_TAGS if tag in entries and predicate(entries[tag].value)]
        return replace(self, main=_without(self.main, tags), camera=_without(self.camera, tags))

    def copy_apple_headroom(self, source: Exif) -> Exif:
        """Add a maker note with only the two numbers of an Apple note in `source` that scale its gain map."""
        note = source.camera[Base.MakerNote].value if source.has_maker_note else b""
        if not note.startswith(APPLE_NOTE_HEADER):
            return self
        start = len(APPLE_NOTE_HEADER)
        try:
            entries = Reader(header(">", start) + note[8:]).directory(start)[0]
        except struct.error:
            return self
        headroom = {tag: entries[tag] for tag in APPLE_HEADROOM_TAGS if tag in entries}
        entry = Entry(UNDEFINED, APPLE_NOTE_HEADER + write_directory(">", headroom, start, {}), at=8)
        return replace(self, camera={**self.camera, Base.MakerNote: entry}, overrun=b"")

    @property
    def has_georeference(self) -> bool:
        return not GEOREFERENCE_TAGS.isdisjoint(self.main)

    @property
    def has_location(self) -> bool:
        return bool(self.gps.keys() - GPS_VERSION_TAGS) or self.has_georeference

    @property
    def is_adobe_rgb(self) -> bool:
        """Whether the tags name the optional color space of DCF 2.0, which cameras use without embedding a profile."""
        color_space = self.camera[Base.ColorSpace].numbers(self.order) if Base.ColorSpace in self.camera else []
        is_option_file = INTEROP_INDEX in self.interop and self.interop[INTEROP_INDEX].value.startswith(b"R03")
        return color_space == [ADOBE_RGB] or (color_space == [UNCALIBRATED] and is_option_file)

    def without_maker_note(self) -> Exif:
        return replace(self, camera=_without(self.camera, [Base.MakerNote]))

    @property
    def has_maker_note(self) -> bool:
        return Base.MakerNote in self.camera

    def block(self) -> bytes:
        """With no prefix. A maker note goes where it stood, since many count their own offsets from the header."""
        if not self:
            return b""
        note = self.camera.get(Base.MakerNote)
        if note and not 8 <= note.at <= MOST_BYTES:
            return self.without_maker_note().block()
        directories, first = self.directories(8)
        if not note:
            return header(self.order, first) + directories
        noted = note.value + self.overrun
        if 8 + len(directories) <= note.at:
            return (header(self.order, first) + directories).ljust(note.at, b"\0") + noted
        end = (note.at + len(noted) + 1) // 2 * 2
        directories, first = self.directories(end)
        return (header(self.order, first).ljust(note.at, b"\0") + noted).ljust(end, b"\0") + directories

    def directories(self, start: int) -> tuple[bytes, int]:
        """All of them as they would stand from `start`, and the place of the main one."""
        written = bytearray()

        def write(entries: Directory) -> int:
            at, note = start + len(written), entries.get(Base.MakerNote)
            written.extend(write_directory(self.order, entries, at, {Base.MakerNote: note.at} if note else {}))
            return at

        def pointer(tag: int, entries: Directory) -> dict[int, Entry]:
            return {tag: Entry.of(self.order, LONG, write(entries))} if entries else {}

        camera = {**self.camera, **pointer(IFD.Interop, self.interop)}
        main = _without(self.main, [Base.MakerNote]) | pointer(IFD.Exif, camera) | pointer(IFD.GPSInfo, self.gps)
        first = write(main)
        return bytes(written), first

    def _numbers(self, tag: int) -> list[int]:
        return self.main[tag].numbers(self.order) if tag in self.main else []

    def _changed(self, directory: Directory, tag: int, kind: int, number: int) -> dict[int, Entry]:
        """A tag that is absent stays absent."""
        return {**directory, tag: Entry.of(self.order, kind, number)} if tag in directory else dict(directory)


def _without(directory: Directory, tags: Container[int]) -> dict[int, Entry]:
    return {tag: entry for tag, entry in directory.items() if tag not in tags}
