"""Writing a finished picture as its export plan says."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from inpaint_gui.bits import mask_of
from inpaint_gui.errors import InpaintError, LossError
from inpaint_gui.files import conversions
from inpaint_gui.files.animations import encode_animation
from inpaint_gui.files.atomic import FileVersion, Overwrite, check_destination, write_file
from inpaint_gui.files.export_plan import ExportOptions, ExportPlan, join_names, plan_export
from inpaint_gui.files.formats import GIF, JPEG, PNG, WRITABLE, tiff
from inpaint_gui.files.formats import base as can
from inpaint_gui.files.formats.base import HIGH_QUALITY, Format, Parts
from inpaint_gui.files.formats.jpeg_blocks import rewrite_blocks
from inpaint_gui.files.formats.multi_picture import join_images
from inpaint_gui.files.gain_map_export import encode_gain_map
from inpaint_gui.files.metadata import Metadata, regions, xmp
from inpaint_gui.files.metadata.profiles import HLG, PQ
from inpaint_gui.files.people import get_region_orientation
from inpaint_gui.files.pictures import Picture, decode_page
from inpaint_gui.files.rasters import Holes, Raster, as_stored, orient_point
from inpaint_gui.files.repeated_objects import find_repeated_objects


def format_for(path: Path) -> Format:
    if path.suffix.lower() not in WRITABLE:
        usual = ", ".join(dict.fromkeys(kind.suffixes[0] for kind in WRITABLE.values()))
        raise InpaintError(f"Cannot tell which format {path} should have: end its name in one of {usual}.")
    return WRITABLE[path.suffix.lower()]


def suffix_for(picture: Picture, kind: Format) -> str:
    return picture.path.suffix if picture.path.suffix.lower() in kind.suffixes else kind.suffixes[0]


def check_export(picture: Picture, path: Path, options: ExportOptions, holes: Holes = ()) -> ExportPlan:
    """Refuse, before any work, what cannot be written or lacks consent. Return the plan."""
    kind = format_for(path)
    check_destination(path, _get_overwrite_consent(picture, path, options))
    if options.layer and can.ALPHA not in kind.holds:
        raise InpaintError(
            f"{path} cannot be a layer, since {kind.name} has no transparency: export it as PNG or TIFF."
        )
    if min(max(picture.pixels.shape[:2]), options.long_edge or np.inf) > kind.most_side:
        raise InpaintError(f"{path} cannot be more than {kind.most_side} pixels long: export it as TIFF.")
    plan = plan_export(picture, kind, options, holes)
    if plan.losses and not options.allow_loss:
        alternative = f"export it as {plan.alternative_format.name}, or " if plan.alternative_format else ""
        raise LossError(f"{path} would lose {join_names(plan.losses)}: {alternative}add --allow-loss.")
    return plan


def export_picture(picture: Picture, holes: Holes, path: Path, options: ExportOptions) -> list[str]:
    """Write a picture whose pixels were changed in `holes`. Returns what the user should hear, as sentences."""
    plan = check_export(picture, path, options, holes)
    try:
        parts, notes = encode_picture(picture, holes, plan, options)
    except (OSError, RuntimeError, ValueError) as error:  # each encoder has limits of its own
        name = plan.image_format.name
        raise InpaintError(f"{path} cannot be written as {name} ({error}): choose another format.") from error
    write_file(path, *parts, overwrite=_get_overwrite_consent(picture, path, options), permissions=picture.permissions)
    return notes


def encode_picture(picture: Picture, holes: Holes, plan: ExportPlan, options: ExportOptions) -> tuple[Parts, list[str]]:
    kind = plan.image_format
    assert kind.write
    raster = _convert_raster(picture, holes, plan, options)
    is_lossy = kind.compression == "lossy"
    if kind.compression == "either" and not options.layer:
        is_lossy = bool(picture.lossy or options.quality)
    if kind is picture.format is JPEG:
        parts, is_lossy = _encode_jpeg(picture, raster, holes, plan, options)
    elif plan.should_keep_attachments and picture.attachments.page_indices:
        parts = tiff.write_pages(_iterate_pages(picture, holes, raster, options))
    elif plan.should_keep_attachments:
        parts = encode_animation(picture, holes, raster.metadata)
    else:
        quality = options.quality or HIGH_QUALITY
        parts = kind.write(_apply_orientation_to_metadata(raster, picture), quality if is_lossy else None)
    notes = [f"It lost {join_names(plan.losses)}."] if plan.losses else []
    if is_lossy:
        notes.append(f"The whole image was compressed again, at quality {options.quality or HIGH_QUALITY}.")
    return parts, [*notes, *plan.notes]


def is_same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return False


def _get_overwrite_consent(picture: Picture, path: Path, options: ExportOptions) -> Overwrite:
    if not is_same_file(path, picture.path):
        return options.overwrite
    if not options.replace_source:
        raise InpaintError(f"{path} is the original: choose another name, or add --overwrite to replace it.")
    return options.overwrite if isinstance(options.overwrite, FileVersion) else picture.version or True


def _encode_jpeg(
    picture: Picture, raster: Raster, holes: Holes, plan: ExportPlan, options: ExportOptions
) -> tuple[Parts, bool]:
    """Encode a JPEG source as JPEG. Also return whether all of it had to be compressed again."""
    assert JPEG.write
    gain_map = picture.attachments.gain_map if plan.should_keep_attachments else None
    pixels = as_stored(picture.pixels, picture.orientation)
    mask = as_stored(mask_of(holes, picture.pixels.shape), picture.orientation)

    def declare_gain_map(metadata: Metadata, stream: bytes) -> Metadata:
        if not gain_map or xmp.GAIN_MAP_NAMESPACE.encode() not in gain_map.xmp:
            return metadata
        return replace(metadata, xmp=xmp.declare_gain_map(metadata.xmp, len(stream)))

    parts, stream = None, b""
    if raster.pixels is picture.pixels and not options.quality:
        stream = encode_gain_map(gain_map, pixels, mask) if gain_map else b""
        parts = rewrite_blocks(picture.source, pixels, mask, declare_gain_map(raster.metadata, stream))
    is_compressed_again = parts is None
    if parts is None:
        scale = max(raster.pixels.shape[:2]) / max(pixels.shape[:2])
        stream = encode_gain_map(gain_map, pixels, mask, picture.orientation, scale) if gain_map else b""
        raster = _apply_orientation_to_metadata(raster, picture)
        parts = JPEG.write(replace(raster, metadata=declare_gain_map(raster.metadata, stream)), options.quality)
    return join_images(b"".join(parts), stream, gain_map) if gain_map else parts, is_compressed_again


def _iterate_pages(picture: Picture, holes: Holes, first_page: Raster, options: ExportOptions) -> Iterator[Raster]:
    """Yield a TIFF's pages one at a time. The export's options apply to each."""
    yield _apply_orientation_to_metadata(first_page, picture)
    repeated = find_repeated_objects(picture, holes)
    for index in picture.attachments.page_indices:
        if index in repeated.similar_page_indices:
            continue
        page = decode_page(picture, index)
        page_holes = repeated.identical_holes.get(index, ())
        for box, hole in page_holes:
            page.pixels[box.slices][hole] = picture.pixels[box.slices][hole]
        raster = _convert_raster(page, page_holes, plan_export(page, page.format, options, page_holes), options)
        yield _apply_orientation_to_metadata(raster, page)


def _convert_raster(picture: Picture, holes: Holes, plan: ExportPlan, options: ExportOptions) -> Raster:
    """The result has the same `pixels` array as `picture` if that needed no change."""
    kind = plan.image_format
    raster = Raster(picture.pixels, picture.colours, picture.bits, plan.metadata)
    if options.layer:
        raster = conversions.fills_alone(raster, holes)
    if options.long_edge and options.long_edge < max(picture.pixels.shape[:2]):
        raster = conversions.reduced(raster, options.long_edge)
    if plan.should_convert_to_srgb:
        raster = conversions.in_srgb(raster)
    if can.CODE_POINTS in kind.holds and kind is not PNG:  # only PNG has narrow-range RGB
        raster = conversions.expand_to_full_range(raster)
    if kind.most_bits == 8 and raster.pixels.dtype != np.uint8:
        raster = conversions.in_eight_bits(raster)
    if raster.has_alpha and can.ALPHA not in kind.holds and kind is not GIF:
        raster = conversions.without_alpha(raster)
    raster = conversions.without_hidden_colour(raster, kind.most_bits)
    if kind is GIF:
        raster = conversions.with_exact_palette(raster) or conversions.with_few_colours(raster)
    elif can.PALETTE not in kind.holds:
        raster = conversions.without_palette(raster)
    return replace(raster, metadata=_select_color_tags(raster, picture.format, kind))


def _select_color_tags(raster: Raster, source_format: Format, kind: Format) -> Metadata:
    """Return the metadata with tags that describe the raster's colors to a reader of that format."""
    metadata, colours = raster.metadata, raster.colours
    points = metadata.code_points
    if points and metadata.profile and (kind is PNG) != (source_format is PNG):
        # Code points override a profile in PNG, and a profile overrides them in HEIF.
        if source_format is PNG:
            metadata = replace(metadata, profile=None)
        elif points.transfer not in (PQ, HLG):
            metadata = replace(metadata, code_points=None)
    tags_fit = (metadata.code_points and can.CODE_POINTS in kind.holds) or (metadata.png_colour_chunks and kind is PNG)
    if not (metadata.profile or tags_fit):
        metadata = replace(metadata, profile=colours.profile)  # made from the colour tags that the format lacks
    if colours.model == "grey" and can.GREY not in kind.holds:
        metadata = replace(metadata, profile=None)
    return metadata


def _apply_orientation_to_metadata(raster: Raster, picture: Picture) -> Raster:
    """Return `raster` with the metadata for its upright, and possibly reduced, pixels."""
    metadata = raster.metadata.upright(picture.orientation)
    if (orientation := get_region_orientation(picture)) != 1:
        stored_shape = as_stored(picture.pixels, orientation).shape
        transform = partial(orient_point, orientation=orientation)
        metadata = replace(metadata, xmp=regions.transform_regions(metadata.xmp, transform, stored_shape))
    if raster.pixels.shape[:2] != as_stored(picture.pixels, picture.orientation).shape[:2]:
        metadata = replace(metadata, exif=metadata.exif.sized(*raster.pixels.shape[:2]))
    return replace(raster, metadata=metadata)
