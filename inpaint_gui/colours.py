"""What a picture's numbers mean, and the way to and from the sRGB that the screen and the networks see."""

import io
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import imagecodecs
import numpy as np
from PIL import Image, ImageCms

ColourModel = Literal["grey", "rgb", "cmyk"]
PILLOW_MODES: dict[ColourModel, str] = {"grey": "L", "rgb": "RGB", "cmyk": "CMYK"}
LITTLE_CMS_SPACES: dict[ColourModel, str] = {"grey": "gray", "rgb": "rgb", "cmyk": "cmyk"}


@dataclass(frozen=True)
class Colours:
    """Pixels are H×W×C: the colour channels, then alpha if there is one. With no profile, they are taken as sRGB."""

    model: ColourModel = "rgb"
    profile: bytes | None = None
    palette: bytes = b""  # the only pixels that the picture may have, one after another; or none

    @classmethod
    def described(cls, model: ColourModel, profile: bytes | None) -> Colours:
        """Leaves out a profile that is broken, is for another model, or changes nothing, as other viewers do."""
        try:
            return cls(model, profile if profile and _changes_colours(model, profile) else None)
        except ImageCms.PyCMSError, OSError:
            return cls(model)

    @property
    def channels(self) -> int:
        return len(PILLOW_MODES[self.model])

    def alpha(self, pixels: np.ndarray) -> np.ndarray | None:
        return pixels[..., -1:] if pixels.shape[2] == self.channels + 1 else None

    def entries(self, pixels: np.ndarray) -> np.ndarray:
        """The palette as N×C, for such pixels."""
        return np.frombuffer(self.palette, np.uint8).reshape(-1, pixels.shape[2])

    def indices(self, pixels: np.ndarray) -> np.ndarray:
        """H×W: each pixel's nearest entry in the palette."""
        keys = sum(pixels[..., channel].astype(np.uint32) << 8 * channel for channel in range(pixels.shape[2]))
        distinct = np.unique(keys)
        colours, entries = distinct.astype("<u4").view(np.uint8).reshape(-1, 4), self.entries(pixels).astype(np.int32)
        nearest = [
            np.square(some[:, None, : pixels.shape[2]] - entries).sum(2).argmin(1)
            for some in np.array_split(colours, 1 + len(colours) // 4096)
        ]
        return np.asarray(np.concatenate(nearest).astype(np.uint8)[np.searchsorted(distinct, keys)])

    def view(self, pixels: np.ndarray) -> np.ndarray:
        """The colours as H×W×3 8-bit sRGB, quickly. It may share memory with `pixels`."""
        colour = eight_bits(pixels[..., : self.channels])
        if self.model == "rgb" and not self.profile:
            return colour
        image = Image.frombytes(PILLOW_MODES[self.model], colour.shape[1::-1], colour.tobytes())
        return np.asarray(_to_screen(self.model, self.profile).apply(image) if self.profile else image.convert("RGB"))

    def to_srgb(self, colour: np.ndarray) -> np.ndarray:
        """The same, precisely, for colour channels as floats from 0 to 1."""
        if self.profile:
            return _convert(colour, self, Colours("rgb", srgb_profile()))
        if self.model == "cmyk":
            return (1 - colour[..., :3]) * (1 - colour[..., 3:])
        return np.broadcast_to(colour, (*colour.shape[:2], 3))

    def from_srgb(self, rgb: np.ndarray) -> np.ndarray:
        if self.profile:
            return _convert(rgb, Colours("rgb", srgb_profile()), self)
        if self.model == "cmyk":
            return np.concatenate([1 - rgb, np.zeros_like(rgb[..., :1])], 2)
        return rgb.mean(2, keepdims=True) if self.model == "grey" else rgb


def grey_palette(bits: int) -> np.ndarray:
    """N×1: the greys that so few bits can tell."""
    return np.linspace(0, 255, 2**bits).round().astype(np.uint8)[:, None]


def eight_bits(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else (pixels >> 8).astype(np.uint8)


def to_unit(pixels: np.ndarray) -> np.ndarray:
    """Whole numbers as floats from 0 to 1."""
    return np.multiply(pixels, 1 / np.iinfo(pixels.dtype).max, dtype=np.float32)


def from_unit(values: np.ndarray, dtype: np.dtype | type) -> np.ndarray:
    scaled = values.clip(0, 1)
    scaled *= np.iinfo(dtype).max
    return np.rint(scaled, out=scaled).astype(dtype)


@lru_cache(1)
def srgb_profile() -> bytes:
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@lru_cache(8)
def _to_screen(model: ColourModel, profile: bytes) -> ImageCms.ImageCmsTransform:
    source, screen = (ImageCms.ImageCmsProfile(io.BytesIO(data)) for data in (profile, srgb_profile()))
    return ImageCms.buildTransform(source, screen, PILLOW_MODES[model], "RGB", flags=ImageCms.Flags.NOCACHE)


def _changes_colours(model: ColourModel, profile: bytes) -> bool:
    """Most cameras embed some form of sRGB, and skipping it saves a conversion of every pixel."""
    transform = _to_screen(model, profile)
    if model != "rgb":
        return True
    lattice = (np.indices((16, 16, 16), np.uint8) * 17).reshape(3, 64, 64).transpose(1, 2, 0)
    return bool(np.abs(np.asarray(transform.apply(Image.fromarray(lattice)), int) - lattice).max() > 1)


def _convert(values: np.ndarray, source: Colours, target: Colours) -> np.ndarray:
    """At 16 bits, which Pillow's colour management lacks."""
    deep = from_unit(values, np.uint16)
    converted = imagecodecs.cms_transform(
        np.ascontiguousarray(deep[..., 0] if source.model == "grey" else deep),
        source.profile or b"",
        target.profile or b"",
        colorspace=LITTLE_CMS_SPACES[source.model],
        outcolorspace=LITTLE_CMS_SPACES[target.model],
    )
    return to_unit(converted.reshape(*values.shape[:2], -1))
