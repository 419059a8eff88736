"""The two toolbars: the tools at the side, and above, their options and the choices that a fill uses."""

import math
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QSizePolicy, QSlider, QToolBar, QToolButton, QWidget

from inpaint_gui.document.preferences import REFINEMENTS, Preferences
from inpaint_gui.removals import Settings
from inpaint_gui.ui.actions import TOOLS, Act, Actions
from inpaint_gui.ui.widgets import ACCENT_STYLE, Choice, described, plain_label

MOST_DIAMETER = 1000
NOTCHES_PER_DOUBLING = 20
KEY_GROWTH = 1.2
ROUND_TOOLS = (Act.BRUSH, Act.ERASER, Act.CURVE, Act.PREFERRED, Act.FORBIDDEN, Act.CLONE)


class Bar(QToolBar):
    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.setMovable(False)
        self.setIconSize(QSize(22, 22))
        self.toggleViewAction().setVisible(False)
        self.setContentsMargins(3, 3, 3, 3)

    def add_button(self, action: QAction, style: Qt.ToolButtonStyle | None = None) -> QToolButton:
        self.addAction(action)
        button = self.widgetForAction(action)
        assert isinstance(button, QToolButton)
        button.setAccessibleName(action.iconText())
        if style:
            button.setToolButtonStyle(style)
        return button


class Palette(Bar):
    def __init__(self, actions: Actions) -> None:
        super().__init__("Tools")
        for act, following in zip(TOOLS, (*TOOLS[1:], Act.DUST), strict=True):
            self.add_button(actions[act])
            if following.group != act.group:
                self.addSeparator()
        self.add_button(actions[Act.DUST])


class Toolbar(Bar):
    """`submit_setting` is given a title and a function, which it runs after the commands that are waiting."""

    diameter_changed = Signal()

    def __init__(
        self, actions: Actions, preferences: Preferences, submit_setting: Callable[[str, Callable[[], object]], None]
    ) -> None:
        super().__init__("Options")
        self._actions, self._preferences, self._diameter = actions, preferences, 1
        self._submit_setting = submit_setting
        for group in ((Act.OPEN, Act.SAVE, Act.EXPORT), (Act.UNDO, Act.REDO)):
            for act in group:
                self.add_button(actions[act])
            self.addSeparator()
        self._add_options()
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(gap)
        self.model, self.refine = model_choice(), refinement_choice()
        for choice in (self.model, self.refine):
            self.addWidget(plain_label(f"   {choice.accessibleName()} "))
            self.addWidget(choice)
            choice.currentIndexChanged.connect(self._choose)
        self.addSeparator()
        for act in (Act.ON_RELEASE, Act.TRY_AGAIN):
            self.add_button(actions[act])
        self.add_button(actions[Act.COMPARE], Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.add_button(actions[Act.REMOVE], Qt.ToolButtonStyle.ToolButtonTextOnly).setStyleSheet(ACCENT_STYLE)
        preferences.settings_changed.connect(self._show_settings)
        self._show_settings()
        self.set_diameter(30)
        self.show_options(Act.BRUSH)

    def diameter(self) -> int:
        return self._diameter

    @property
    def tolerance(self) -> int:
        return self._preferences.get("tolerance", 40)

    @property
    def contiguous(self) -> bool:
        return self._preferences.get("contiguous", False)

    def set_diameter(self, diameter: float) -> None:
        self._diameter = min(max(round(diameter), 1), MOST_DIAMETER)
        self._size_label.setText(f" {self._diameter} px")
        if not self._size.isSliderDown():
            with QSignalBlocker(self._size):
                self._size.setValue(round(NOTCHES_PER_DOUBLING * math.log2(max(diameter, 1))))
        self.diameter_changed.emit()

    def grow_brush(self) -> None:
        self.set_diameter(math.ceil(self._diameter * KEY_GROWTH))

    def shrink_brush(self) -> None:
        self.set_diameter(math.floor(self._diameter / KEY_GROWTH))

    def show_options(self, tool: Act) -> None:
        for tools, options in self._options.items():
            for option in options:
                option.setVisible(tool in tools)

    def _add_options(self) -> None:
        keys = " and ".join(act.key_names()[0] for act in (Act.SMALLER, Act.LARGER))
        self._size = _slider(
            "Brush size", f"Brush size ({keys})", math.ceil(NOTCHES_PER_DOUBLING * math.log2(MOST_DIAMETER))
        )
        self._tolerance = _slider("Tolerance", "How far a colour may differ and still count as the same", 128)
        self._size_label, tolerance_label, contiguous = plain_label(), plain_label("0"), QCheckBox(Act.CONTIGUOUS.label)
        self._size.valueChanged.connect(self._request_diameter)
        self._tolerance.valueChanged.connect(lambda value: tolerance_label.setText(f" {value}   "))
        self._tolerance.setValue(self.tolerance)
        self._tolerance.valueChanged.connect(self._request_tolerance)
        switch = self._actions[Act.CONTIGUOUS]
        described(contiguous, Act.CONTIGUOUS.label, switch.toolTip()).setFocusPolicy(Qt.FocusPolicy.NoFocus)
        contiguous.toggled.connect(switch.setChecked)
        switch.toggled.connect(contiguous.setChecked)
        widgets: dict[tuple[Act, ...], list[QWidget]] = {
            ROUND_TOOLS: [plain_label(" Size "), self._size, self._size_label],
            (Act.COLOUR,): [plain_label(" Tolerance "), self._tolerance, tolerance_label, contiguous],
        }
        self._options = {tools: [self.addWidget(widget) for widget in group] for tools, group in widgets.items()}

    def _show_settings(self) -> None:
        self.model.offer(self._preferences.models, self._preferences.settings.model)
        self.refine.offer(REFINEMENTS, self._preferences.settings.refine)

    def _choose(self) -> None:
        settings = Settings(self.model.currentData(), self.refine.currentData())
        self._submit_setting("Model", partial(self._preferences.choose, settings))

    def _request_diameter(self, notch: int) -> None:
        self._submit_setting("Brush size", partial(self.set_diameter, 2 ** (notch / NOTCHES_PER_DOUBLING)))

    def _request_tolerance(self, tolerance: int) -> None:
        self._submit_setting("Tolerance", partial(self._preferences.set, "tolerance", tolerance))


def model_choice() -> Choice:
    return Choice("Model", "The network that guesses what is behind the mask")


def refinement_choice() -> Choice:
    return Choice("Refinement", "Patch is quick and sharp; Neural is the paper’s, and slow; None is the raw guess")


def _slider(name: str, tip: str, most: int) -> QSlider:
    slider = described(QSlider(Qt.Orientation.Horizontal), name, tip)
    slider.setRange(0, most)
    slider.setFixedWidth(130)
    slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return slider
