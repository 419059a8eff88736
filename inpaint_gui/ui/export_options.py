"""The dialog that sets an export's format and options."""

from collections.abc import Sequence

from PySide6.QtWidgets import QAbstractSpinBox, QCheckBox, QDialog, QDialogButtonBox, QFormLayout, QSpinBox, QWidget

from inpaint_gui.document.document import Document
from inpaint_gui.document.preferences import Preferences
from inpaint_gui.files.export_plan import ExportOptions, ExportPlan, best_format, plan_export
from inpaint_gui.files.formats import AVIF, BMP, GIF, HEIC, JPEG, PNG, TIFF, WEBP, WRITABLE
from inpaint_gui.files.formats.base import ALPHA, Format
from inpaint_gui.removals import holes_of, shown_pieces
from inpaint_gui.ui.widgets import Choice, described, plain_label

KINDS = {kind.name: kind for kind in WRITABLE.values()}
# By the value that the settings store.
STORED_FORMATS = {
    "PNG": PNG,
    "JPEG": JPEG,
    "TIFF": TIFF,
    "WebP": WEBP,
    "AVIF": AVIF,
    "HEIC": HEIC,
    "BMP": BMP,
    "GIF": GIF,
}
QUALITY_STEPS = range(10, 100, 5)
LONG_EDGE_STEPS = (320, 640, 800, 1080, 1280, 1600, 1920, 2048, 2560, 3200, 3840, 5120, 7680)


class LimitSpinBox(QSpinBox):
    """A limit whose value 0 means none, and so is above every one of the `steps` that its arrows go through."""

    def __init__(self, steps: Sequence[int], maximum: int, unlimited_text: str) -> None:
        super().__init__()
        self._steps = steps
        self.setRange(0, maximum)
        self.setSpecialValueText(unlimited_text)

    def stepBy(self, steps: int) -> None:
        for _ in range(abs(steps)):
            self.setValue(self._find_larger_value() if steps > 0 else self._find_smaller_value())
        self.selectAll()

    def stepEnabled(self) -> QAbstractSpinBox.StepEnabledFlag:
        flags = QAbstractSpinBox.StepEnabledFlag.StepNone
        if self.value():
            flags |= QAbstractSpinBox.StepEnabledFlag.StepUpEnabled
        if self._find_smaller_value() != self.value():
            flags |= QAbstractSpinBox.StepEnabledFlag.StepDownEnabled
        return flags

    def _find_larger_value(self) -> int:
        return min((step for step in self._steps if 0 < self.value() < step), default=0)

    def _find_smaller_value(self) -> int:
        return max((step for step in self._steps if not 0 < self.value() <= step), default=self.value())


class ExportDialog(QDialog):
    """It opens as it was last left."""

    def __init__(self, parent: QWidget, document: Document, preferences: Preferences) -> None:
        super().__init__(parent)
        picture = document.get_filled_image()
        self._picture, self._preferences = picture, preferences
        self._holes = holes_of(shown_pieces(document.removals))
        self.setWindowTitle("Export with Options")
        self.format = Choice("Format", "The kind of file")
        labels = {value: image_format.name for value, image_format in STORED_FORMATS.items()}
        default_value = _get_stored_value(best_format(picture, ExportOptions()))
        self.format.offer(labels, preferences.get("export/format", default_value))
        self.quality = LimitSpinBox(QUALITY_STEPS, 100, "Best")
        described(self.quality, "Quality", "Lower is smaller. Best keeps all that it can of the original")
        edge_steps = [step for step in LONG_EDGE_STEPS if step < max(document.box.shape)]
        self.long_edge = LimitSpinBox(edge_steps, 100_000, "Full size")
        described(self.long_edge, "Long edge", "A larger picture is reduced to this")
        self.long_edge.setSuffix(" px")
        self.srgb = _switch("Convert to &sRGB", "For the web, and for programs that ignore profiles")
        self.remove_location = _switch("Remove &location", "Leave out GPS, place names and the maker note")
        self.keep_location = _switch("&Keep location although reduced", "A reduced export leaves it out otherwise")
        self.layer = _switch("&Fills alone, on a transparent layer", "To finish in another editor")
        self._numbers = {"export/quality": self.quality, "export/long_edge": self.long_edge}
        self._switches = {
            "export/srgb": self.srgb,
            "export/remove_location": self.remove_location,
            "export/layer": self.layer,
        }
        self.warning = plain_label()
        self.warning.setWordWrap(True)
        self.warning.setMinimumSize(380, 4 * self.fontMetrics().height())
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self._go = described(
            buttons.addButton("Export…", QDialogButtonBox.ButtonRole.AcceptRole), "Export", "Choose where"
        )
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)

        form = QFormLayout(self)
        for label, field in (("For&mat", self.format), ("&Quality", self.quality), ("Long &edge", self.long_edge)):
            form.addRow(label, field)
        for widget in (self.srgb, self.remove_location, self.keep_location, self.layer, self.warning, buttons):
            form.addRow(widget)
        for key, number in self._numbers.items():
            number.setValue(preferences.get(key, 0))
        for key, switch in self._switches.items():
            switch.setChecked(preferences.get(key, False))
            switch.toggled.connect(self._show)
        self.keep_location.toggled.connect(self._show)
        self.format.currentIndexChanged.connect(self._show)
        for number in self._numbers.values():
            number.valueChanged.connect(self._show)
        self.layer.clicked.connect(self._suit_layer)
        self._show()

    @property
    def kind(self) -> Format:
        return STORED_FORMATS[self.format.currentData()]

    @property
    def options(self) -> ExportOptions:
        quality = self.quality.value() if self.kind.compression != "lossless" else 0
        return ExportOptions(
            quality=quality or None,
            long_edge=self.long_edge.value() or None,
            keep_location=self.keep_location.isChecked(),
            srgb=self.srgb.isChecked(),
            remove_location=self.remove_location.isChecked(),
            layer=self.layer.isChecked(),
        )

    @property
    def plan(self) -> ExportPlan:
        """The dialog shows its losses, so accepting the dialog is consent to them."""
        return plan_export(self._picture, self.kind, self.options, self._holes)

    def accept(self) -> None:
        self._preferences.set("export/format", self.format.currentData())
        for key, number in self._numbers.items():
            self._preferences.set(key, number.value())
        for key, switch in self._switches.items():
            self._preferences.set(key, switch.isChecked())
        super().accept()

    def _suit_layer(self, ticked: bool) -> None:
        """What is left from an export for the web would make a layer that does not lie on the original."""
        if ticked:
            self.long_edge.setValue(0)
            self.srgb.setChecked(False)
            if ALPHA not in self.kind.holds or self.kind.compression == "lossy":
                value = _get_stored_value(best_format(self._picture, self.options))
                self.format.setCurrentIndex(self.format.findData(value))

    def _show(self) -> None:
        kind, options = self.kind, self.options
        self.quality.setEnabled(kind.compression != "lossless")
        self._go.setEnabled(ALPHA in kind.holds or not options.layer)
        self.keep_location.setEnabled(bool(options.long_edge) and not options.remove_location)
        if not self._go.isEnabled():
            self.warning.setText(f"{kind.name} cannot hold a layer’s transparency. PNG and TIFF can.")
            return
        plan = self.plan
        advice = f"{plan.alternative_format.name} keeps more." if plan.alternative_format else ""
        self.warning.setText(" ".join(filter(None, [plan.describe_losses(), advice, *plan.notes])))


def _get_stored_value(image_format: Format) -> str:
    return next(value for value, candidate in STORED_FORMATS.items() if candidate is image_format)


def _switch(text: str, tip: str) -> QCheckBox:
    return described(QCheckBox(text), text.replace("&", ""), tip)
