"""What protects an `--out` directory: a lock against a second process, and a manifest of its inputs."""

import json
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from inpaint_gui.engine.networks.base import Network
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.atomic import write_file
from inpaint_trainer.photos import PhotoSet

LOCK_NAME = ".lock"
MANIFEST_NAME = "inputs.json"


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create and lock `directory`. If it is new and stays empty, remove it again."""
    lock_path = directory / LOCK_NAME
    with ExitStack() as stack:
        try:
            if not directory.is_dir():
                directory.mkdir(parents=True, exist_ok=True)
                stack.callback(_remove_if_empty, directory)
            stack.enter_context(FileLock(lock_path, blocking=False))
        except Timeout as error:
            raise InpaintError(f"Another process is training in {directory}: stop it, or change --out.") from error
        except OSError as error:
            raise InpaintError(f"Cannot write to {directory} ({error.strerror}): change --out.") from error
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes it on release
                lock_path.unlink()


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()


@dataclass(frozen=True)
class Manifest:
    """The checksums of a run's images, by relative path, and of the weights that it started from."""

    training: dict[str, int]
    validation: dict[str, int]
    init: int | None

    @classmethod
    def from_inputs(cls, training: PhotoSet, validation: PhotoSet, start: Network | None = None) -> Self:
        return cls(training.get_checksums(), validation.get_checksums(), _compute_checksum(start) if start else None)

    def check_directory(self, directory: Path) -> None:
        """Raise an `InpaintError` that names the difference if `directory` holds another manifest.

        A resumed run does not read its initial weights, so `init` may be None.
        """
        path = directory / MANIFEST_NAME
        if not path.exists():
            return
        try:
            recorded = json.loads(path.read_bytes())
            differences = {
                "training": _describe_differences(recorded["training"], self.training),
                "validation": _describe_differences(recorded["validation"], self.validation),
            }
            has_same_init = self.init in (None, recorded["init"])
        except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
            raise InpaintError(f"{path} is damaged or is not the trainer's: move it away, or change --out.") from error
        for role, difference in differences.items():
            if difference:
                raise InpaintError(
                    f"The {role} images differ from those that {directory} was started with ({difference}): "
                    "restore --data and --val, or change --out."
                )
        if not has_same_init:
            raise InpaintError(f"{directory} was not started from this --init: omit it to resume, or change --out.")

    def write_if_missing(self, directory: Path) -> None:
        path = directory / MANIFEST_NAME
        if not path.exists():
            fields = {"training": self.training, "validation": self.validation, "init": self.init}
            write_file(path, json.dumps(fields, indent=1).encode())


def _describe_differences(recorded: dict[str, int], current: dict[str, int]) -> str:
    groups = {
        "added": current.keys() - recorded.keys(),
        "missing": recorded.keys() - current.keys(),
        "changed": {name for name in recorded.keys() & current.keys() if recorded[name] != current[name]},
    }
    return "; ".join(f"{len(names)} {label}, such as {min(names)!r}" for label, names in groups.items() if names)


def _compute_checksum(network: Network) -> int:
    checksum = 0
    for tensor in network.state_dict().values():
        checksum = zlib.crc32(tensor.cpu().contiguous().numpy().data, checksum)
    return checksum
