"""Selects where the networks run, and starts the engine there."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QLabel, QMenu, QWidget

from inpaint_gui.document.errands import Errand
from inpaint_gui.document.jobs import DeviceReport, warm_up
from inpaint_gui.document.preferences import Preferences
from inpaint_gui.document.worker import JobKind, Worker


class DeviceController(QObject):
    """`menu` lists the devices, and `label` names the one in use."""

    device_requested = Signal(str)  # `auto` or torch's name, to pass to `select_device` in its turn
    informed = Signal(str)

    def __init__(self, window: QWidget, worker: Worker, preferences: Preferences, label: QLabel) -> None:
        super().__init__(window)
        self.menu = QMenu(window)
        self._worker = worker
        self._preferences = preferences
        self._label = label
        self._group = QActionGroup(self)
        self._group.triggered.connect(lambda action: self.device_requested.emit(action.data()))
        self._list_devices({})  # The GPUs are known once torch has loaded.

    def select_device(self, device: str) -> None:
        self._preferences.set("device", device)
        self.start_engine()

    def start_engine(self) -> None:
        device = self._preferences.get_device()
        work = partial(warm_up, device)
        done = partial(self._show_report, device)
        self._worker.submit(Errand("Starting the engine", work, done, cancellable=False, kind=JobKind.BACKGROUND))

    def _show_report(self, device: str, report: DeviceReport) -> None:
        """A notice is given once, and stays in the tooltip."""
        if report.is_unusable and device == self._preferences.get_device():
            self.informed.emit(f"The device {device} cannot be used, so Fill ▸ Device is now Automatic.")
            self._preferences.set("device", "auto")
        self._list_devices(report.gpu_labels)
        self._label.setText(report.description)
        self._label.setToolTip(report.notice or "Where the networks run. Fill ▸ Device changes it")
        if report.notice and report.notice != self._preferences.get("device_notice", ""):
            self.informed.emit(report.notice)
        self._preferences.set("device_notice", report.notice)

    def _list_devices(self, gpu_labels: Mapping[str, str]) -> None:
        self.menu.clear()
        labels = {"auto": "Automatic", "cpu": "CPU", **gpu_labels}
        for device, label in labels.items():
            is_ambiguous = list(labels.values()).count(label) > 1
            action = self.menu.addAction((f"{label}, {device}" if is_ambiguous else label).replace("&", "&&"))
            action.setData(device)
            action.setCheckable(True)
            action.setChecked(device == self._preferences.get_device())
            self._group.addAction(action)
