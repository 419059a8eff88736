"""What the user chose, remembered between runs."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QByteArray, QObject, QSettings, Signal

from inpaint_gui.removals import Settings

BUNDLED_MODELS = {"shiftnet": "Shift-Net", "ce": "CE", "lama": "LaMa"}  # LaMa is built in, but is downloaded
REFINEMENTS = {"patch": "Patch", "neural": "Neural", "none": "None"}
MOST_RECENT = 10


class Preferences(QObject):
    settings_changed = Signal()  # or the list of models

    def __init__(self, store: QSettings) -> None:
        super().__init__()
        self._store = store

    def get[Value: (bool, int, str, QByteArray)](self, key: str, default: Value) -> Value:
        value = self._store.value(key, default, type(default))
        return value if isinstance(value, type(default)) else default

    def set(self, key: str, value: object) -> None:
        self._store.setValue(key, value)

    @property
    def models(self) -> dict[str, str]:
        """Each model's label, by its name or path."""
        added = [Path(model) for model in self._list("added_models")]
        stems = [path.stem for path in added]
        return BUNDLED_MODELS | {str(path): path.stem if stems.count(path.stem) == 1 else str(path) for path in added}

    @property
    def settings(self) -> Settings:
        model, refine = self.get("model", ""), self.get("refine", "")
        return Settings(
            model if model in self.models else Settings.model, refine if refine in REFINEMENTS else Settings.refine
        )

    def get_device(self) -> str:
        """Return `auto`, or torch's name of the device that the user selected."""
        return self.get("device", "auto")

    def choose(self, settings: Settings) -> None:
        self.set("model", settings.model)
        self.set("refine", settings.refine)
        self.settings_changed.emit()

    def add_model(self, path: Path) -> None:
        """Remember it, and choose it."""
        model = str(path.absolute())
        self.set("added_models", [*self._list("added_models", model), model])
        self.choose(Settings(model, self.settings.refine))

    def forget_model(self, model: str) -> None:
        self.set("added_models", self._list("added_models", model))
        self.settings_changed.emit()

    @property
    def recent(self) -> list[Path]:
        return [Path(name) for name in self._list("recent")]

    def add_recent(self, path: Path) -> None:
        self.set("recent", [str(path), *self._list("recent", str(path))][:MOST_RECENT])

    def _list(self, key: str, without: str = "") -> list[str]:
        stored = self._store.value(key, [], list)
        return [str(item) for item in stored if item != without] if isinstance(stored, list) else []


def describe(settings: Settings | None, models: Mapping[str, str]) -> str:
    """How a removal was made, in a few words."""
    if settings is None:
        return "Clone brush"
    model = models.get(settings.model, Path(settings.model).stem)
    words = [model, REFINEMENTS.get(settings.refine, settings.refine), *[f"seed {settings.seed}"] * bool(settings.seed)]
    return " · ".join(words)
