"""Pictures and masks that several tests use."""

import io
from functools import cache
from importlib import resources

import numpy as np
import onnx
import torch
from hypothesis import strategies as st
from PIL import Image, ImageCms

from inpaint_gui import inpaint
from inpaint_gui.box import Box
from inpaint_gui.engine.downloads import LAMA
from inpaint_gui.files.export_plan import ExportOptions
from inpaint_gui.files.exports import export_picture
from inpaint_gui.files.pictures import open_picture


@cache
def _coffee():
    return np.asarray(Image.open(resources.files("inpaint_gui.resources") / "samples" / "coffee.png"))


def photo(height, width, top=0, left=0):
    return _coffee()[top : top + height, left : left + width].copy()


def disc(shape, y, x, radius):
    rows, columns = np.indices(shape[:2])
    return np.hypot(rows - y, columns - x) <= radius


def make_crop_and_hole(size):
    crop = torch.from_numpy(photo(size, size, 100, 150)).permute(2, 0, 1)[None] / 255
    return crop, torch.from_numpy(disc((size, size), size / 2, size / 2, size / 5)).float()[None, None]


def psnr(one, other):
    return 10 * np.log10(255**2 / max(np.mean((one.astype(float) - other) ** 2), 1e-9))


def swapped_profile():
    """sRGB with its red and green primaries exchanged, so that ignoring it shows."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"____").replace(b"gXYZ", b"rXYZ").replace(b"____", b"gXYZ")


def segment(marker, data):
    return bytes([0xFF, marker]) + (len(data) + 2).to_bytes(2) + data


def encoded(kind, pixels=None, **options):
    Image.fromarray(photo(24, 32) if pixels is None else pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def exported(source, name, mask=None, colour=0, **options):
    """Paints `colour` into the mask, as a fill would, and exports beside the source. Returns the path and the notes."""
    picture, path = open_picture(source), source.with_name(name)
    holes = [] if mask is None else [(Box.of(mask), mask)]
    if mask is not None:
        picture.pixels[mask] = colour
    return path, " ".join(export_picture(picture, holes, path, ExportOptions(**options)))


@st.composite
def generate_cases(draw, most_side):
    """Any size, depth and channels; holes that are round, thin, scattered, at the border, or nearly everything."""
    height, width = draw(st.integers(1, most_side)), draw(st.integers(2, most_side))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    image = photo(height, width, 100, 200)[..., draw(st.sampled_from([0, [0], [0, 1], [0, 1, 2], [0, 1, 2, 1]]))]
    if draw(st.booleans()):
        image = image * np.uint16(256) + rng.integers(0, 256, image.shape, np.uint16)
    mask = np.zeros((height, width), bool)
    for kind in draw(st.lists(st.sampled_from(["disc", "line", "dust", "half", "most"]), min_size=1, max_size=2)):
        mask |= {
            "disc": disc(mask.shape, rng.integers(height), rng.integers(width), rng.uniform(1, most_side / 3)),
            "line": np.eye(height, width, dtype=bool),
            "dust": rng.random(mask.shape) < 0.01,
            "half": np.arange(width) >= width // 2,
            "most": rng.random(mask.shape) < 0.97,
        }[kind]
    mask[0, 0], mask[0, 1] = True, False
    return image, mask, rng


def check_invariants(case, **options):
    image, mask, rng = case
    before, hidden = image.copy(), image.copy()
    hidden[mask] = rng.integers(0, np.iinfo(image.dtype).max + 1, hidden[mask].shape)
    result = inpaint(image, mask, **options)
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    assert np.array_equal(image, before), "the input is left alone"
    assert np.array_equal(result[~mask], image[~mask]), "pixels outside the mask come back bit for bit"
    assert np.array_equal(inpaint(hidden, mask, **options), result), "pixels under the mask have no influence"
    assert np.array_equal(inpaint(image, mask, **options), result), "the same seed gives the same result"


def write_lama_stand_in(directory, *, input_names=("image", "mask"), output_scale=255.0, bgr=(1.0, 0.5, 0.0)):
    """Write an ONNX file of LaMa's name and signature that fills the hole with one color. Returns its path."""
    image, mask = input_names
    constants = {"color": np.float32(bgr).reshape(1, 3, 1, 1), "scale": np.float32([output_scale])}
    nodes = [
        onnx.helper.make_node("Sub", ["color", image], ["difference"]),
        onnx.helper.make_node("Mul", ["difference", mask], ["change"]),
        onnx.helper.make_node("Add", [image, "change"], ["composite"]),
        onnx.helper.make_node("Mul", ["composite", "scale"], ["output"]),
    ]
    *inputs, output = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, channel_count, 512, 512])
        for name, channel_count in ((image, 3), (mask, 1), ("output", 3))
    )
    initializers = [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = onnx.helper.make_graph(nodes, "stand-in", inputs, [output], initializers)
    path = directory / LAMA.file_name
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), path)
    return path
