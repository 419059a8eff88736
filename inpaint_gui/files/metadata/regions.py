"""Image regions in XMP, such as faces, in the MWG, Microsoft, IPTC and ACDSee schemas.

Coordinates are fractions of the image as it is stored, before its orientation is applied.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from inpaint_gui.files.metadata import xmp

REGION_LISTS = ("RegionList", "Regions", "ImageRegion")
NAME_PROPERTIES = ("Name", "PersonDisplayName", "PersonInImage", "PersonName")
PERSON_PROPERTIES = ("PersonInImage", "PersonName")

Rectangle = tuple[float, float, float, float]  # left, top, right, bottom
Point = tuple[float, float]  # x, y


@dataclass(frozen=True)
class Shape:
    """The properties that hold a rectangle, a circle or one vertex of a polygon."""

    properties: list[xmp.Property]  # x and y, then any width and height; or one property with all four
    is_centered: bool
    radius: float = 0  # of a circle, along the x axis

    def read_values(self) -> list[float]:
        values = [float(text) for part in self.properties for text in xmp.get_value(part).split(",")]
        if len(values) not in (2, 4) or not all(map(math.isfinite, values)):
            raise ValueError(f"invalid region coordinates {values}")
        return values

    def read_rectangle(self) -> Rectangle:
        x, y, width, height = [*self.read_values(), 0, 0][:4]
        left, top = (x - width / 2, y - height / 2) if self.is_centered else (x, y)
        return left, top, left + width, top + height

    def write_rectangle(self, rectangle: Rectangle) -> None:
        left, top, right, bottom = rectangle
        x, y = ((left + right) / 2, (top + bottom) / 2) if self.is_centered else (left, top)
        texts = [f"{value:.6g}" for value in (x, y, right - left, bottom - top)]
        for part, text in zip(self.properties, texts if len(self.properties) > 1 else [", ".join(texts)], strict=False):
            xmp.set_value(part, text)


def remove_regions(
    packet: bytes, stored_shape: tuple[int, ...], is_covered: Callable[[Rectangle], bool]
) -> tuple[bytes, set[str]]:
    """Return `packet` without the covered regions, and the names that only those regions had."""
    if not packet:
        return packet, set()
    document = xmp.parse_packet(packet)
    removed_names, kept_names, is_changed = set[str](), set[str](), False
    for region in _find_regions(document):
        names = _find_names(region, NAME_PROPERTIES)
        try:
            bounds = _compute_bounds(region, stored_shape)
        except ValueError:
            bounds = None
        if bounds and not is_covered(bounds):
            kept_names |= names
        elif bounds or list(_find_shapes(region)):  # a region with unreadable coordinates may be the removed one
            removed_names |= names
            xmp.detach_property(region)
            is_changed = True
    return xmp.serialize_packet(document) if is_changed else packet, removed_names - kept_names


def find_unlocated_names(packet: bytes) -> set[str]:
    """Return the people that `packet` names without a region."""
    if not packet:
        return set()
    document = xmp.parse_packet(packet)
    names, located_names = _find_names(document, PERSON_PROPERTIES), set[str]()
    names |= _find_names(document, ("PersonDisplayName",))
    for region in _find_regions(document):
        if any(_find_shapes(region)):
            located_names |= _find_names(region, NAME_PROPERTIES)
    return names - located_names


def transform_regions(packet: bytes, transform: Callable[[Point], Point], stored_shape: tuple[int, ...]) -> bytes:
    """Return `packet` for an image that was rotated or mirrored by `transform`, which maps fractional points."""
    document = xmp.parse_packet(packet) if packet else None
    regions = _find_regions(document) if document else []
    height, width = stored_shape[:2]
    is_transposed = transform((0, 0))[0] == transform((1, 0))[0]
    for region in regions:
        x_scale, y_scale = _get_scale(region, stored_shape)
        new_x_scale, new_y_scale = (y_scale, x_scale) if is_transposed else (x_scale, y_scale)
        for shape in _find_shapes(region):
            try:
                left, top, right, bottom = shape.read_rectangle()
            except ValueError:
                continue
            corners = transform((left / x_scale, top / y_scale)), transform((right / x_scale, bottom / y_scale))
            (left, right), (top, bottom) = map(sorted, zip(*corners, strict=True))
            shape.write_rectangle((left * new_x_scale, top * new_y_scale, right * new_x_scale, bottom * new_y_scale))
            if shape.radius and is_transposed and x_scale == 1:
                for part in _find_properties(region, ("rbRx", "d")):
                    diameter_factor = 2 if part.localName == "d" else 1
                    xmp.set_value(part, f"{diameter_factor * shape.radius * width / height:.6g}")
    if regions and is_transposed:
        for dimensions in _find_properties(document, ("AppliedToDimensions",)):
            sides = list(_find_properties(dimensions, ("w", "h")))
            for side, text in zip(sides, [xmp.get_value(side) for side in reversed(sides)], strict=True):
                xmp.set_value(side, text)
    return xmp.serialize_packet(document) if regions else packet


def _find_properties(node: Any, local_names: tuple[str, ...]) -> Iterator[xmp.Property]:
    return (part for part in xmp.iterate_properties(node) if part.localName in local_names)


def _find_regions(document: Any) -> list[xmp.Property]:
    return [
        item
        for region_list in _find_properties(document, REGION_LISTS)
        if region_list.nodeType == region_list.ELEMENT_NODE
        for container in region_list.childNodes
        if container.localName in ("Bag", "Seq")
        for item in container.childNodes
        if item.localName == "li"
    ]


def _find_names(node: Any, local_names: tuple[str, ...]) -> set[str]:
    names = set()
    for part in _find_properties(node, local_names):
        items = _find_properties(part, ("li",)) if part.nodeType == part.ELEMENT_NODE else ()
        names |= {xmp.get_value(item) for item in (part, *items)}
    return names - {""}


def _find_shapes(region: Any) -> Iterator[Shape]:
    for node in (region, *region.getElementsByTagName("*")):
        fields = {part.localName: part for part in xmp.iterate_children(node)}
        if "Rectangle" in fields:
            yield Shape([fields["Rectangle"]], is_centered=False)
        for names, is_centered in ((("x", "y", "w", "h"), True), (("rbX", "rbY", "rbW", "rbH"), False)):
            if names[0] in fields and names[1] in fields:
                yield Shape([fields[name] for name in names if name in fields], is_centered, _read_radius(fields))


def _read_radius(fields: dict[str, xmp.Property]) -> float:
    try:
        radius = float(xmp.get_value(fields["rbRx"])) if "rbRx" in fields else float(xmp.get_value(fields["d"])) / 2
    except KeyError, ValueError:
        return 0
    return radius if math.isfinite(radius) else 0


def _get_scale(region: Any, stored_shape: tuple[int, ...]) -> Point:
    """Return the width and the height of the image in the region's unit."""
    is_in_pixels = any(xmp.get_value(part) == "pixel" for part in _find_properties(region, ("rbUnit", "unit")))
    return (stored_shape[1], stored_shape[0]) if is_in_pixels else (1, 1)


def _compute_bounds(region: Any, stored_shape: tuple[int, ...]) -> Rectangle | None:
    x_scale, y_scale = _get_scale(region, stored_shape)
    xs, ys = [], []
    for shape in _find_shapes(region):
        left, top, right, bottom = shape.read_rectangle()
        x_radius = shape.radius / x_scale
        y_radius = x_radius * stored_shape[1] / stored_shape[0]
        xs += [left / x_scale - x_radius, right / x_scale + x_radius]
        ys += [top / y_scale - y_radius, bottom / y_scale + y_radius]
    return (min(xs), min(ys), max(xs), max(ys)) if xs else None
