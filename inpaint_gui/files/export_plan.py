"""What an export will keep and lose, computed before anything is written. Every interface shows the same plan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inpaint_gui.files import conversions
from inpaint_gui.files.animations import can_keep_frames
from inpaint_gui.files.atomic import Overwrite
from inpaint_gui.files.formats import GIF, HEIC, JPEG, PNG, TIFF
from inpaint_gui.files.formats import base as can
from inpaint_gui.files.formats.base import Format
from inpaint_gui.files.metadata import Metadata, contents, photoshop, xmp
from inpaint_gui.files.metadata.profiles import HLG, PQ
from inpaint_gui.files.people import find_unlocated_names, remove_covered_people
from inpaint_gui.files.pictures import Picture
from inpaint_gui.files.rasters import Holes
from inpaint_gui.files.repeated_objects import find_repeated_objects

HDR = "HDR brightness"


@dataclass(frozen=True)
class ExportOptions:
    quality: int | None = None  # of a lossy format, from 1 to 100; None loses as little as can be
    long_edge: int | None = None  # a larger picture is reduced to this, and the location is removed
    srgb: bool = False
    remove_location: bool = False
    layer: bool = False  # the fills alone, on transparent
    allow_loss: bool = False  # consent to the plan's `losses`
    replace_source: bool = False  # consent to replace the image's own file, if that is unchanged since it was read
    overwrite: Overwrite = False  # consent to replace any other file
    keep_location: bool = False  # despite `long_edge`

    @property
    def should_remove_location(self) -> bool:
        return self.remove_location or bool(self.long_edge and not self.keep_location)


@dataclass(frozen=True, kw_only=True)
class ExportPlan:
    image_format: Format
    losses: tuple[str, ...]  # names of what needs consent
    alternative_format: Format | None  # one with fewer losses
    notes: tuple[str, ...]  # sentences about what needs no consent
    metadata: Metadata  # what is written, before any color conversion
    should_convert_to_srgb: bool
    should_keep_attachments: bool  # the gain map, the further pages or the further frames

    def describe_losses(self) -> str:
        """Return one sentence, or "" if nothing is lost."""
        if not self.losses:
            return ""
        return f"Exporting as {self.image_format.name} loses {join_names(self.losses)}."


def plan_export(image: Picture, image_format: Format, options: ExportOptions, holes: Holes = ()) -> ExportPlan:
    """`image` has its fills in `holes`. They decide which names go, and which frames and pages can be kept."""
    should_keep_attachments = _can_keep_attachments(image, image_format, options, holes)
    losses = _find_losses(image, image_format, options, holes, should_keep_attachments)
    alternative = best_format(image, options, holes) if losses else image_format
    alternative_losses = losses if alternative is image_format else _list_losses(image, alternative, options, holes)
    metadata = _select_metadata(image, options, holes, should_keep_attachments)
    if image_format is HEIC and metadata.profile and _is_hdr(metadata) and not options.srgb:
        # The encoder writes only one of the two, and the code points are what makes the image HDR.
        metadata = replace(metadata, profile=None, dropped=(*metadata.dropped, "the fallback ICC profile"))
    omissions = [name for name in metadata.dropped if name not in losses]
    omissions += _find_unsupported_metadata(metadata, image_format)
    notes = [
        *image.metadata.warnings,
        *(_describe_attachments(image, holes) if should_keep_attachments else ()),
        *_describe_location(image.metadata, metadata, image_format, options),
        *([f"Left out: {', '.join(omissions)}."] if omissions else ()),
    ]
    if can.MAKER_NOTE not in image_format.holds:
        metadata = replace(metadata, exif=metadata.exif.without_maker_note())
    return ExportPlan(
        image_format=image_format,
        losses=tuple(losses),
        alternative_format=alternative if len(alternative_losses) < len(losses) else None,
        notes=tuple(notes),
        metadata=metadata,
        should_convert_to_srgb=options.srgb or can.CMYK in losses or can.PROFILE in losses,
        should_keep_attachments=should_keep_attachments,
    )


def best_format(image: Picture, options: ExportOptions, holes: Holes = ()) -> Format:
    """Return the format with the fewest losses, preferring the source's own, then PNG, then TIFF."""
    own = [image.format] if image.format.write and not options.layer else []
    return min((*own, PNG, TIFF), key=lambda candidate: len(_list_losses(image, candidate, options, holes)))


def describe_source(image: Picture) -> list[str]:
    """Return the sentences that a user should read on opening `image`, before doing any work on it."""
    options, attachments = ExportOptions(), image.attachments
    sentences = list(image.metadata.warnings)
    losses = _list_losses(image, best_format(image, options), options, ())
    if not image.format.write:
        losses += [name for name in image.metadata.dropped if name in contents.REQUIRING_CONSENT]
    if losses:
        sentences.append(f"No export can keep {join_names(losses)}.")
    if attachments.page_indices:
        sentences.append(f"This is page 1 of {len(attachments.page_indices) + 1}. Only a TIFF export keeps the others.")
    if attachments.frame_count > 1 and contents.FRAMES not in losses:
        sentences.append(
            f"This is frame 1 of {attachments.frame_count}. An export keeps the others only as {image.format.name}, "
            "and only if what you remove is identical in all of them."
        )
    return sentences


def join_names(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _list_losses(image: Picture, image_format: Format, options: ExportOptions, holes: Holes) -> list[str]:
    return _find_losses(image, image_format, options, holes, _can_keep_attachments(image, image_format, options, holes))


def _can_keep_attachments(image: Picture, image_format: Format, options: ExportOptions, holes: Holes) -> bool:
    attachments = image.attachments
    if image_format is not image.format or options.layer:
        return False
    changes_colors = options.srgb and image.colours.profile
    if attachments.gain_map:  # a gain for each channel is valid only in the base image's primaries
        return not (changes_colors and attachments.gain_map.pixels.shape[2] > 1)
    if attachments.frame_count > 1:
        is_reduced = options.long_edge and options.long_edge < max(image.pixels.shape[:2])
        is_lossy = options.quality and image_format.compression != "lossless"
        return not (changes_colors or is_reduced or is_lossy) and can_keep_frames(image, holes)
    return bool(attachments.page_indices)


def _find_losses(
    image: Picture, image_format: Format, options: ExportOptions, holes: Holes, has_attachments: bool
) -> list[str]:
    colours, holds, attachments = image.colours, image_format.holds, image.attachments
    is_gif = image_format is GIF
    fits_gif = is_gif and not (options.long_edge or colours.profile) and _has_exact_palette(image)
    profile_fits = can.PROFILE in holds and (colours.model != "grey" or can.GREY in holds)
    is_lost: dict[str, object] = {
        f"{image.bits} bits": image.bits > image_format.most_bits,
        can.ALPHA: can.ALPHA not in holds and not is_gif and image.is_transparent,
        can.CMYK: colours.model == "cmyk" and can.CMYK not in holds and not options.srgb,
        can.PROFILE: colours.profile and not profile_fits and not options.srgb,
        HDR: _is_hdr(image.metadata) and can.CODE_POINTS not in holds and not options.srgb,
        "some colors or shades of transparency": is_gif and not fits_gif,
        contents.UNLOCATED_NAMES: not options.layer and find_unlocated_names(image, holes),
    }
    if not options.layer:  # a layer is asked for in place of the image, and so is the flat export of a PSD
        is_lost |= {
            contents.GAIN_MAP: attachments.gain_map and not has_attachments,
            contents.PAGES: attachments.page_indices and not has_attachments,
            contents.REPEATING_PAGES: has_attachments and find_repeated_objects(image, holes).similar_page_indices,
            contents.FRAMES: attachments.frame_count > 1 and not has_attachments,
        }
        is_lost |= {name: image.format.write for name in image.metadata.dropped if name in contents.REQUIRING_CONSENT}
    return [name for name, value in is_lost.items() if value]


def _is_hdr(metadata: Metadata) -> bool:
    return bool(metadata.code_points and metadata.code_points.transfer in (PQ, HLG))


def _has_exact_palette(image: Picture) -> bool:
    return bool(conversions.with_exact_palette(conversions.without_hidden_colour(image)))


def _select_metadata(image: Picture, options: ExportOptions, holes: Holes, has_attachments: bool) -> Metadata:
    metadata = remove_covered_people(image, holes)
    if not options.should_remove_location:
        if options.long_edge and options.long_edge < max(image.pixels.shape[:2]) and metadata.exif.has_georeference:
            dropped = (*metadata.dropped, "the georeference, which is for the full size")
            return replace(metadata, exif=metadata.exif.remove_georeference(), dropped=dropped)
        return metadata
    dropped = (*metadata.dropped, can.MAKER_NOTE) if metadata.exif.has_maker_note else metadata.dropped
    without_location = replace(metadata.without_location(), dropped=dropped)
    if has_attachments and image.format is JPEG:
        return replace(without_location, exif=without_location.exif.copy_apple_headroom(metadata.exif))
    return without_location


def _describe_attachments(image: Picture, holes: Holes) -> list[str]:
    if page_count := len(image.attachments.page_indices):
        repeated = find_repeated_objects(image, holes)
        numbers = [str(index + 1) for index in repeated.identical_holes if index not in repeated.similar_page_indices]
        if numbers:
            return [f"Pages {join_names(['1', *numbers])} of {page_count + 1} had the same object, and have one fill."]
        return [f"Only page 1 of {page_count + 1} was retouched."]
    if image.attachments.frame_count > 1:
        return [f"All {image.attachments.frame_count} frames have the same fill."]
    return []


def _describe_location(source: Metadata, exported: Metadata, image_format: Format, options: ExportOptions) -> list[str]:
    if _has_location(exported, image_format):
        return ["The export includes the location where the image was taken."]
    if _has_location(source, image_format):
        return [f"The export has no location{'' if options.remove_location else ', since it is reduced'}."]
    return []


def _has_location(metadata: Metadata, image_format: Format) -> bool:
    holds = image_format.holds
    return (
        (can.EXIF in holds and metadata.exif.has_location)
        or (can.XMP in holds and xmp.has_location(metadata.xmp))
        or (can.IPTC in holds and photoshop.without_location(metadata.photoshop) != metadata.photoshop)
        or (can.TEXTS in holds and any(map(xmp.LOCATION.search, metadata.texts)))
    )


def _find_unsupported_metadata(metadata: Metadata, image_format: Format) -> list[str]:
    holds = image_format.holds
    is_present = {
        can.EXIF: metadata.exif.camera or metadata.exif.gps,
        can.MAKER_NOTE: metadata.exif.has_maker_note and can.EXIF in holds,
        can.XMP: metadata.xmp,
        can.IPTC: metadata.iptc,
        can.RESOLUTION: metadata.dpi and not (metadata.exif.dpi and can.EXIF in holds),
        can.COMMENT: "Comment" in metadata.texts,
        can.TEXTS: metadata.texts.keys() - {"Comment"},
    }
    return [name for name, value in is_present.items() if value and name not in holds]
