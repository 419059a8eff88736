"""The pretrained models that some features need. Nothing is downloaded without asking."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from inpaint_gui.document.errands import Errand
from inpaint_gui.document.preferences import Preferences
from inpaint_gui.document.worker import JobKind, Worker
from inpaint_gui.engine.downloads import LAMA, SAM, VGG, Pretrained
from inpaint_gui.engine.requests import Progress
from inpaint_gui.errors import InpaintError
from inpaint_gui.removals import Settings
from inpaint_gui.ui import dialogs
from inpaint_gui.ui.widgets import ask
lazy from inpaint_gui.engine.lama import Lama, check_opencv

DIRECTORY_KEYS = {VGG: "folders/VGG-16", SAM: "folders/SAM 2.1", LAMA: "folders/LaMa"}  # in the settings


class Fetching(QObject):
    informed = Signal(str)
    failed = Signal(str)

    def __init__(self, window: QWidget, worker: Worker, preferences: Preferences) -> None:
        super().__init__(window)
        self._window, self._worker, self._preferences = window, worker, preferences

    def at_hand(self, model: Pretrained) -> Path | None:
        folder = Path(self._preferences.get(DIRECTORY_KEYS[model], ""))
        if folder.is_absolute() and model.has_weights(folder):
            model.use_folder(folder)
        return model.at_hand()

    def has_weights(self, settings: Settings) -> bool:
        """Return whether a fill with `settings` needs no download."""
        return not self._find_missing(settings)

    def request_weights(self, settings: Settings) -> bool:
        """Return whether a fill with `settings` can start now. If it cannot, offer what it lacks."""
        missing = self._find_missing(settings)
        if not missing:
            return True
        model, feature = missing
        try:
            if model is LAMA:
                check_opencv()
        except InpaintError as error:
            self.failed.emit(str(error))
        else:
            self.offer(model, feature, partial(self.informed.emit, f"{model.name} is ready: try again."))
        return False

    def offer(self, model: Pretrained, feature: str, ready: Callable[[], object]) -> None:
        title = f"Downloading {model.name}"
        if any(job.title == title for job in self._worker.wanted()):
            self.failed.emit(f"{feature} needs {model.name}, which is still downloading.")
            return
        detail = f"It is {model.megabytes} MB, fetched once from huggingface.co ({model.repository})."
        answer = ask(self._window, f"{feature} needs {model.name}.", detail, ["Download", "Choose Folder…"])
        if answer == "Download":
            self._worker.submit(Errand(title, model.fetch, lambda _: ready(), kind=JobKind.BACKGROUND))
        elif answer and (folder := dialogs.ask_folder(self._window, f"The folder with {model.file_name}")):

            def store_directory(_: None) -> None:
                self._preferences.set(DIRECTORY_KEYS[model], str(folder))
                ready()

            work = partial(_check_directory, model, folder)
            self._worker.submit(Errand(f"Checking {model.name}", work, store_directory, kind=JobKind.BACKGROUND))
        else:
            self.failed.emit(f"{feature} needs {model.name} ({model.megabytes} MB). Everything else works without it.")

    def _find_missing(self, settings: Settings) -> tuple[Pretrained, str] | None:
        """Return the first absent model, and the name of the feature that needs it."""
        if settings.model == "lama" and not self.at_hand(LAMA):
            return LAMA, "This fill"
        if settings.refine == "neural" and not self.at_hand(VGG):
            return VGG, "Neural refinement"
        return None


def _check_directory(model: Pretrained, directory: Path, progress: Progress) -> None:
    if not model.has_weights(directory):
        raise InpaintError(f"{directory} has no complete {model.file_name} of {model.name}: choose another folder.")
    if model is LAMA:
        Lama(directory / model.file_name)
