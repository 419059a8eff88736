"""`inpaint-gui`: the window, or fills with no window."""

import argparse
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
lazy from importlib.metadata import version

from inpaint_gui.errors import InpaintError
from inpaint_gui.files.temporary import remove_abandoned_files
lazy from inpaint_gui.batch import Recipe, fill_folder, fill_one
lazy from inpaint_gui.files.export_plan import ExportOptions
lazy from inpaint_gui.files.exports import format_for
lazy from inpaint_gui.files.masks import Polarity
lazy from inpaint_gui.files.pictures import configure_image_libraries
lazy from inpaint_gui.removals import Settings
lazy from inpaint_gui.ui.application import make_application, run_application
lazy from inpaint_gui.ui.launcher import add_launcher

INTERRUPTED = 130


def main(words: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if words is None else words)
    remove_abandoned_files()
    try:
        if words[:1] != ["fill"]:
            return _window(words)
        with _exit_on_termination():
            return _fill(_fill_parser().parse_args(words[1:]))
    except InpaintError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """Turn SIGTERM into `SystemExit`, so that temporary files are deleted as the stack unwinds."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _window(words: list[str]) -> int:
    arguments = _window_parser().parse_args(words)
    if arguments.version:
        print(version("inpaint-gui"))
        return 0
    configure_image_libraries()
    if arguments.add_launcher:
        make_application()
        print(f"Wrote {add_launcher()}.")
        return 0
    return run_application(arguments.images)


def _fill(given: argparse.Namespace) -> int:
    configure_image_libraries()
    options = ExportOptions(
        quality=given.quality,
        long_edge=given.long_edge,
        srgb=given.srgb,
        remove_location=given.remove_location,
        keep_location=given.keep_location,
        layer=given.layer,
        allow_loss=given.allow_loss,
        replace_source=given.overwrite,
    )
    settings = Settings(given.model, given.refine, given.seed)
    polarity: Polarity = "auto" if given.invert is None else "black" if given.invert else "white"
    recipe = Recipe(settings, given.device, options, polarity, given.overwrite, given.grow, given.source)
    suffix = given.format and "." + given.format.lower().lstrip(".")
    if given.image.is_dir():
        return fill_folder(given.image, given.mask, given.output, suffix, recipe)
    if suffix and format_for(Path("the output" + suffix)) is not format_for(given.output):
        raise InpaintError(f"{given.output} does not end in {suffix}: for one picture, leave out --format.")
    return fill_one(given.image, given.mask, given.output, recipe)


def _window_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="inpaint-gui",
        description="Brush over an unwanted object and it disappears.",
        epilog="To fill with no window, see: inpaint-gui fill --help",
    )
    parser.add_argument("images", nargs="*", type=Path, metavar="IMAGE", help="pictures to go through, or a project")
    parser.add_argument("--add-launcher", action="store_true", help="put inpaint-gui in the desktop's menu")
    parser.add_argument("--version", action="store_true", help="print the version")
    return parser


def _fill_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="inpaint-gui fill", description="Remove what a mask covers.")
    parser.add_argument("image", type=Path, metavar="IMAGE", help="a picture, or a folder of them")
    parser.add_argument("mask", type=Path, metavar="MASK", help="white where to remove; or a folder of masks")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="a file, or a folder")

    add = parser.add_argument_group("the fill").add_argument
    add("--model", default="shiftnet", help="shiftnet, ce, lama, smooth, or a checkpoint [shiftnet]")
    add("--refine", default="patch", help="patch, neural or none [patch]")
    add("--seed", type=int, default=0, help="another seed gives another fill [0]")
    add("--device", default="auto", help="auto, or a torch device such as cpu or cuda:1 [auto]")
    add("--source", type=Path, metavar="MASK", help="white where the fill may copy from")
    add(
        "--invert",
        action=argparse.BooleanOptionalAction,
        help="remove the dark of the mask; or the white, however large",
    )
    add("--grow", type=_whole(-1000, 1000), default=0, metavar="PX", help="widen the mask, or narrow it if negative")

    group = parser.add_argument_group("the export")
    add = group.add_argument
    add("--format", metavar="SUFFIX", help="for a folder: png, jpg, tif, webp, avif, heic, bmp or gif [each one's own]")
    add("--quality", type=_whole(1, 100), metavar="N", help="compress a lossy format anew, at 1 to 100")
    add(
        "--long-edge",
        type=_whole(1, 10**6),
        metavar="PX",
        help="reduce a larger image to this, and remove the location",
    )
    add("--srgb", action="store_true", help="convert the colours to sRGB")
    add_location = group.add_mutually_exclusive_group().add_argument
    add_location("--remove-location", action="store_true", help="leave out where it was taken")
    add_location("--keep-location", action="store_true", help="keep where it was taken, despite --long-edge")
    add("--layer", action="store_true", help="write the fills alone, on transparent")
    add("--allow-loss", action="store_true", help="give up what the export cannot keep, such as pages or bit depth")
    add("--overwrite", action="store_true", help="replace existing outputs, even IMAGE itself")
    return parser


def _whole(least: int, most: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not from {least} to {most}")
        return int(text)

    return whole_number
