"""What a file says about its picture, less every part that could still show a removed object."""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar
from xml.parsers.expat import ExpatError

from inpaint_gui.colours import srgb_profile
from inpaint_gui.files.metadata import photoshop as resources
from inpaint_gui.files.metadata import xmp as packets
from inpaint_gui.files.metadata.exif import Exif
from inpaint_gui.files.metadata.hiding import may_hold_picture
from inpaint_gui.files.metadata.profiles import CodePoints, get_adobe_rgb_profile

Part = TypeVar("Part")
Dpi = tuple[float, float]  # across and down


@dataclass(frozen=True)
class Metadata:
    profile: bytes | None = None  # as embedded, even where it only says sRGB
    code_points: CodePoints | None = None  # nclx or cICP
    png_colour_chunks: tuple[tuple[bytes, bytes], ...] = ()
    premultiplied: bool = False  # how a TIFF stored its alpha
    exif_prefix: bytes = b""  # that a WebP had, against the standard; some readers need it
    dpi: Dpi | None = None
    exif: Exif = field(default_factory=Exif)
    xmp: bytes = b""
    photoshop: Mapping[int, resources.Resource] = field(default_factory=dict)  # IPTC is one of them
    texts: Mapping[str, str] = field(default_factory=dict)  # a PNG's, or a JPEG's comment
    dropped: tuple[str, ...] = ()  # what the file had and no export will, in the user's words
    warnings: tuple[str, ...] = ()  # sentences about damage that was found on reading

    @property
    def effective_profile(self) -> bytes | None:
        """The embedded profile, or else the one that a camera's EXIF names."""
        return self.profile or (get_adobe_rgb_profile() if self.exif.is_adobe_rgb else None)

    @property
    def iptc(self) -> bytes:
        return self.photoshop[resources.IPTC].data if resources.IPTC in self.photoshop else b""

    def upright(self, orientation: int) -> Metadata:
        """For pixels that are written the way up that they are seen."""
        turned = orientation > 4
        return replace(
            self,
            dpi=self.dpi[::-1] if self.dpi and turned else self.dpi,
            exif=self.exif.upright(turned),
            xmp=packets.upright(self.xmp),
            photoshop=self.photoshop if orientation == 1 else resources.without_paths(self.photoshop),
        )

    def without_location(self) -> Metadata:
        return replace(
            self,
            exif=self.exif.without_location(),
            xmp=packets.without_location(self.xmp),
            photoshop=resources.without_location(self.photoshop),
            texts={key: text for key, text in self.texts.items() if not packets.LOCATION.search(key)},
        )

    def in_srgb(self) -> Metadata:
        return replace(
            self,
            profile=srgb_profile(),
            code_points=None,
            png_colour_chunks=(),
            exif=self.exif.in_srgb(),
            xmp=packets.without_colour_names(self.xmp),
        )


def gather(
    known: Metadata,
    exif: bytes | None = None,
    xmp: Sequence[bytes | None] = (),
    photoshop: bytes | None = None,
    iptc: bytes | None = None,
    texts: Iterable[tuple[str, str]] = (),
    found: Mapping[str, object] | None = None,
    exif_offset: int | None = None,
) -> Metadata:
    """`known`, with a file's raw blocks cleaned and added. `found` names what else it may hold: true where it does."""
    dropped = [name for name, present in (found or {}).items() if present]

    def cleaned(name: str, read: Callable[[], Part], nothing: Part) -> Part:
        try:
            return read()
        except ExpatError, LookupError, RecursionError, ValueError, struct.error:
            dropped.append(f"damaged {name}")  # what cannot be read cannot be shown to be safe
            return nothing

    tags = cleaned("EXIF", lambda: Exif.read(exif, dropped, exif_offset), Exif()) if exif else Exif()
    kept_texts = dict(texts)
    for key, text in list(kept_texts.items()):
        if may_hold_picture(text.encode(errors="surrogateescape")):
            dropped.append("a picture in a text field")
            del kept_texts[key]
    dpi = known.dpi or tags.dpi
    return replace(
        known,
        dpi=dpi if dpi and all(1 < value < 2**16 for value in dpi) else None,
        exif=tags,
        xmp=cleaned("XMP", lambda: packets.read(list(filter(None, xmp)), dropped), b""),
        photoshop=cleaned("IPTC", lambda: resources.read(photoshop or b"", iptc or b"", dropped), {}),
        texts=kept_texts,
        dropped=tuple(dict.fromkeys(dropped)),
    )
