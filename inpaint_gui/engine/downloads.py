"""Pretrained weights: from a folder that the user names, or fetched once from the model hub. No torch here."""

import errno
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
lazy from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
lazy from tqdm import tqdm

from inpaint_gui.engine.requests import Progress
from inpaint_gui.errors import Cancelled, InpaintError

FILE_NAME = "model.safetensors"
CHUNK_BYTES = 256 * 1024  # Cancellation takes effect between chunks. The hub's default is 10 MB.


@dataclass(frozen=True)
class Pretrained:
    name: str
    repository: str
    revision: str  # a commit hash, so that a later upload cannot change the results
    megabytes: int
    folder_variable: str  # the environment variable that names a folder with the file
    tensor_shapes: frozendict[str, tuple[int, ...]]  # enough tensors to tell this model from similar ones
    file_name: str = FILE_NAME

    def use_folder(self, folder: Path) -> None:
        """For the rest of this process, unless the variable already names one."""
        os.environ.setdefault(self.folder_variable, str(folder))

    def at_hand(self) -> Path | None:
        """With no use of the network."""
        if folder := os.environ.get(self.folder_variable):
            return Path(folder) / self.file_name
        cached = try_to_load_from_cache(self.repository, self.file_name, revision=self.revision)
        return Path(cached) if isinstance(cached, str) else None

    def has_weights(self, directory: Path) -> bool:
        """Return whether `directory` contains a complete file of this model. Only the file's header is read.

        A file that is not safetensors has no such header, so only its presence is checked.
        """
        if not self.tensor_shapes:
            return (directory / self.file_name).is_file()
        try:
            with safe_open(directory / self.file_name, "numpy") as file:
                shapes = {name: tuple(file.get_slice(name).get_shape()) for name in self.tensor_shapes}
        except OSError, SafetensorError:
            return False
        return shapes == self.tensor_shapes

    def fetch(self, progress: Progress | None = None) -> Path:
        """Goes online only the first time. With no `progress` callback, the hub draws its own bar in the terminal."""
        if path := self.at_hand():
            return path
        bar = _bar_that_calls(progress) if progress else None
        try:
            with _use_cancellable_transfer() if progress else nullcontext():
                return Path(hf_hub_download(self.repository, self.file_name, revision=self.revision, tqdm_class=bar))
        except Cancelled:
            raise
        except Exception as error:  # the hub lets the errors of several network libraries through
            raise InpaintError(self._describe_failure(error)) from error

    def _describe_failure(self, error: Exception) -> str:
        cache_directory = constants.HF_HUB_CACHE
        error_number = error.errno if isinstance(error, OSError) else None
        alternative = f"or set {self.folder_variable} to a folder that holds its {self.file_name}."
        # The Xet transfer reports an operating system error only as text.
        if error_number in (errno.ENOSPC, errno.EDQUOT) or f"(os error {errno.ENOSPC})" in str(error):
            return f"The disk of {cache_directory} is full: free {self.megabytes} MB for {self.name}, {alternative}"
        if error_number in (errno.EACCES, errno.EROFS, errno.ENOTDIR):
            reason = os.strerror(error_number)
            return f"Cannot write {self.name} to {cache_directory} ({reason}): check its permissions, {alternative}"
        return f"Cannot download {self.name} ({self.repository}) from huggingface.co: go online, {alternative}"


VGG = Pretrained(
    name="VGG-16",
    repository="timm/vgg16.tv_in1k",
    revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    megabytes=553,
    folder_variable="INPAINT_GUI_VGG",
    tensor_shapes=frozendict({"features.0.weight": (64, 3, 3, 3), "features.17.weight": (512, 256, 3, 3)}),
)
SAM = Pretrained(
    name="SAM 2.1",
    repository="facebook/sam2.1-hiera-tiny",
    revision="de431c4043854a71d8101e17995dfe596bf101a5",
    megabytes=156,
    folder_variable="INPAINT_GUI_SAM",
    tensor_shapes=frozendict(
        {"mask_decoder.iou_token.weight": (1, 256), "vision_encoder.backbone.blocks.11.mlp.proj_in.bias": (3072,)}
    ),
)
DINOV2 = Pretrained(
    name="DINOv2-small",
    repository="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    megabytes=88,
    folder_variable="INPAINT_GUI_DINOV2",
    tensor_shapes=frozendict({"embeddings.patch_embeddings.projection.weight": (384, 3, 14, 14)}),
)
LAMA = Pretrained(
    name="LaMa",
    repository="opencv/inpainting_lama",
    revision="aee6d22f0a13e5e35af1c9a1c3afd62841fc6f3f",
    megabytes=93,
    folder_variable="INPAINT_GUI_LAMA",
    tensor_shapes=frozendict(),
    file_name="inpainting_lama_2025jan.onnx",
)


@contextmanager
def _use_cancellable_transfer() -> Iterator[None]:
    """Select plain HTTP, because the default Xet transfer ignores an exception from the progress callback."""
    previous = constants.HF_HUB_DISABLE_XET, constants.DOWNLOAD_CHUNK_SIZE
    constants.HF_HUB_DISABLE_XET = True
    constants.DOWNLOAD_CHUNK_SIZE = CHUNK_BYTES
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_XET, constants.DOWNLOAD_CHUNK_SIZE = previous


def _bar_that_calls(progress: Progress) -> Any:
    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            progress(self.n / self.total if self.total else 0)

    return Bar
