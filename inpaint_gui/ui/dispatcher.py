"""Turns actions into commands of the queue, and decides when each action is enabled."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QObject, Signal

from inpaint_gui.document.command_queue import ALL_JOBS, NO_JOBS, Command, CommandQueue
from inpaint_gui.document.worker import JobKind
from inpaint_gui.ui.actions import SWITCHES, TOOLS, Act, Actions, When
from inpaint_gui.ui.canvas import Canvas

# These bypass the queue. Quit closes the window, whose close event is queued.
IMMEDIATE_ACTIONS = (Act.CANCEL, Act.HELP, Act.ORIGINAL, Act.DUST, Act.PANEL, Act.WIPE, Act.QUIT)
# These wait for earlier commands but not for their jobs, and may be used in the middle of a stroke.
VIEW_ACTIONS = (Act.ZOOM_IN, Act.ZOOM_OUT, Act.FIT, Act.ACTUAL, Act.SMALLER, Act.LARGER)
CURVE_ACTIONS = (Act.UNDO, Act.REMOVE)  # They act on an unfinished curve, so it is not finished before them.
REPEATING_ACTIONS = (*VIEW_ACTIONS, Act.UNDO, Act.REDO, Act.GROW, Act.SHRINK, Act.NEXT, Act.PREVIOUS)
CONDITIONS_CHANGED_BY_JOBS = (When.MASKED, When.REMOVABLE, When.TRIABLE, When.UNDOABLE)


class Dispatcher(QObject):
    """`get_states` says which conditions hold now, and `get_canvas` returns the open image's canvas."""

    exclusive_command_started = Signal()  # one that waited for every job

    def __init__(
        self,
        commands: CommandQueue,
        actions: Actions,
        get_states: Callable[[], Mapping[When, object]],
        get_canvas: Callable[[], Canvas | None],
    ) -> None:
        super().__init__(commands)
        self._commands = commands
        self._actions = actions
        self._get_states = get_states
        self._get_canvas = get_canvas

    def connect_actions(self, handlers: Mapping[Act, Callable[[], object]]) -> None:
        for act, handler in handlers.items():
            signal = self._actions[act].toggled if act in SWITCHES else self._actions[act].triggered
            signal.connect(lambda _=False, act=act, handler=handler: self._dispatch_action(act, handler))

    def submit_command(
        self, title: str, run: Callable[[], object], waits_for: JobKind = ALL_JOBS, act: Act | None = None
    ) -> None:
        """End any drag, and queue `run`. In its turn, an unfinished curve is first added to the mask."""

        def start() -> object:
            canvas = self._get_canvas()
            if canvas and canvas.tool.is_unfinished and act not in CURVE_ACTIONS:
                self._commands.submit_first(command)  # It also follows the removal that the curve may start.
                return canvas.tool.finish()
            if act and not self._get_states()[act.when]:
                return None
            if waits_for == ALL_JOBS:
                self.exclusive_command_started.emit()
            return run()

        self._end_drag()
        command = Command(title=title, run=start, waits_for=waits_for, action_id=act)
        self._commands.submit(command)

    def submit_setting(self, title: str, run: Callable[[], object], waits_for: JobKind = NO_JOBS) -> None:
        """Queue a change of a setting or of the view, so that it does not apply to earlier commands."""
        self._commands.submit(Command(title=title, run=run, waits_for=waits_for, is_setting=True))

    def update_actions(self) -> None:
        """Enable each action that is valid now or may be in its turn, since Qt ignores a disabled action's key."""
        states = self._get_states()
        is_idle = self._commands.is_idle
        has_jobs = self._commands.has_jobs(ALL_JOBS)
        for act, action in self._actions.items():
            may_become_valid = self._commands.has_commands or (has_jobs and act.when in CONDITIONS_CHANGED_BY_JOBS)
            action.setEnabled(bool(states[act.when]) or may_become_valid)
            action.setAutoRepeat(act in REPEATING_ACTIONS and (is_idle or act in VIEW_ACTIONS))

    def _dispatch_action(self, act: Act, handler: Callable[[], object]) -> None:
        if act in IMMEDIATE_ACTIONS:
            handler()
        elif act in VIEW_ACTIONS or act in TOOLS:
            if act in TOOLS:
                self._end_drag()
            self.submit_setting(act.label, partial(self._run_if_valid, act, handler))
        else:
            self.submit_command(act.label, handler, JobKind.FOREGROUND if act is Act.REMOVE else ALL_JOBS, act)

    def _run_if_valid(self, act: Act, handler: Callable[[], object]) -> None:
        if self._get_states()[act.when]:
            handler()

    def _end_drag(self) -> None:
        if canvas := self._get_canvas():
            canvas.end_drag()
