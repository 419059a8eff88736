"""One table of actions, which feeds the menus, the toolbars, the shortcuts and the help."""

from enum import Enum, auto

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from inpaint_gui.ui.widgets import icon


class When(Enum):
    """The state in which an action can be used."""

    ALWAYS = auto()
    OPEN = auto()
    EDITING = auto()  # open, and not comparing
    MASKED = auto()
    REMOVABLE = auto()  # masked, or a curve is in hand
    TRIABLE = auto()  # masked, or there is a removal to do again
    CHOSEN = auto()  # a removal is
    COMPARING = auto()
    UNDOABLE = auto()
    REDOABLE = auto()
    OWN_MODEL = auto()


# fmt: off
class Act(Enum):
    """Each is its menu and group, its text, its keys, when it applies, what it does, and its icon."""

    OPEN = "&File 1", "&Open…", "Ctrl+O", When.ALWAYS, "Open a picture or a project", "open"
    RECENT = "&File 1", "Open &Recent", "", When.ALWAYS, "Open what you had open before"
    NEXT = "&File 1", "&Next Picture", "PgDown", When.EDITING, "Open the next picture in the folder"
    PREVIOUS = "&File 1", "&Previous Picture", "PgUp", When.EDITING, "Open the picture before this one"
    SAVE = "&File 2", "&Save Project", "Ctrl+S", When.EDITING, "Save the work, to go on later", "save"
    SAVE_AS = "&File 2", "Save Project &As…", "Ctrl+Shift+S", When.EDITING, "Save the work under another name"
    EXPORT = "&File 3", "&Export…", "Ctrl+E", When.EDITING, "Write the finished picture", "export"
    EXPORT_AS = "&File 3", "Export &with Options…", "Ctrl+Shift+E", When.EDITING, "Export for the web, or as a layer"
    EXPORT_NEXT = "&File 3", "Export and &Go On", "N", When.EDITING, "Export into clean/, and open the next picture"
    DISCARD_EDITS = "&File 4", "&Discard Edits…", "", When.EDITING, "Go back to the file as it is on disk"
    STORED_EDITS = "&File 4", "S&tored Edits…", "", When.ALWAYS, "List the edits that are kept, to open or discard"
    QUIT = "&File 5", "&Quit", "Ctrl+Q", When.ALWAYS, "Close the window"

    UNDO = "&Edit 1", "&Undo", "Ctrl+Z", When.UNDOABLE, "Take back the last change", "undo"
    REDO = "&Edit 1", "&Redo", "Ctrl+Shift+Z Ctrl+Y", When.REDOABLE, "Bring back what was undone", "redo"
    COPY = "&Edit 2", "&Copy Picture", "Ctrl+C", When.EDITING, "Copy the result"
    PASTE = "&Edit 2", "&Paste Picture", "Ctrl+V", When.ALWAYS, "Open the picture on the clipboard"
    HIDE = "&Edit 3", "&Hide or Show Removal", "Ctrl+,", When.CHOSEN, "Hide the chosen removal, or show it"
    REDO_FILL = "&Edit 3", "Do Removal &Again", "R", When.CHOSEN, "Fill it anew, with the toolbar’s settings"
    DELETE = "&Edit 3", "&Delete Removal", "Del", When.CHOSEN, "Bring the chosen removal’s object back"

    GROW = "&Mask 1", "&Grow", "G", When.MASKED, "Widen the mask a little"
    SHRINK = "&Mask 1", "&Shrink", "Shift+G", When.MASKED, "Narrow the mask a little"
    INVERT = "&Mask 1", "&Invert", "Ctrl+Shift+I Ctrl+I", When.EDITING, "Mask all that is not masked, and no more"
    CLEAR = "&Mask 1", "&Clear", "Ctrl+D Ctrl+Shift+A", When.MASKED, "Erase the whole mask"
    CLEAR_SOURCES = "&Mask 2", "Clear S&ources", "Ctrl+Shift+D", When.EDITING, "Let fills copy from anywhere again"
    IMPORT_MASK = "&Mask 3", "I&mport…", "", When.EDITING, "Add a mask from a file"
    EXPORT_MASK = "&Mask 3", "&Export…", "", When.TRIABLE, "Write the mask, or else what has been removed"

    BRUSH = "&Tools 1", "&Brush", "B", When.EDITING, "Paint over what should go, shadow and all", "brush"
    ERASER = "&Tools 1", "&Eraser", "E", When.EDITING, "Erase part of the mask", "eraser"
    CURVE = "&Tools 1", "Cur&ve", "P", When.EDITING, "Click points along a wire, then press Enter", "curve"
    LASSO = "&Tools 2", "&Lasso", "L", When.EDITING, "Draw around what should go", "lasso"
    RECTANGLE = "&Tools 2", "&Rectangle", "M", When.EDITING, "Drag a rectangle", "rectangle"
    OBJECT = "&Tools 2", "Select &Object", "W", When.EDITING, "Click an object, or drag a box around it", "object"
    COLOUR = "&Tools 2", "Select by &Colour", "U", When.EDITING, "Click a colour, or drag over lettering", "colour"
    SPECKS = "&Tools 2", "Select &Dust", "K", When.EDITING, "Drag over dust, or click for all in view", "specks"
    PREFERRED = "&Tools 3", "Copy &From Here", "I", When.EDITING, "Paint where fills should copy from", "preferred"
    FORBIDDEN = "&Tools 3", "&Never From Here", "X", When.EDITING, "Paint what fills must not copy", "forbidden"
    CLONE = "&Tools 3", "Clone Brus&h", "S", When.EDITING, "Alt- or Ctrl-click a source, then paint", "clone"
    HAND = "&Tools 4", "Han&d", "H", When.EDITING, "Drag to pan, as with Space or the middle button", "hand"
    SMALLER = "&Tools 5", "&Smaller Brush", "[ ,", When.EDITING, "Make the brush smaller"
    LARGER = "&Tools 5", "L&arger Brush", "] .", When.EDITING, "Make the brush larger"
    CONTIGUOUS = "&Tools 5", "Cont&iguous", "Shift+U", When.EDITING, "Select only the clicked patch of a colour"

    REMOVE = "F&ill 1", "&Remove", "Return Enter", When.REMOVABLE, "Remove what is masked"
    ON_RELEASE = "F&ill 1", "Remove on Re&lease", "A", When.ALWAYS, "Remove each stroke as it ends", "release"
    TRY_AGAIN = "F&ill 1", "&Try Again", "T", When.TRIABLE, "Fill the last or chosen removal another way", "again"
    CANCEL = "F&ill 1", "Ca&ncel", "Esc", When.ALWAYS, "Stop the work and what waits, or leave the comparison"
    ADD_MODEL = "F&ill 2", "&Add Model…", "", When.ALWAYS, "Use a checkpoint from inpaint-trainer"
    FORGET_MODEL = "F&ill 2", "&Forget Model", "", When.OWN_MODEL, "Take the model off the list, and leave its file"
    DEVICE = "F&ill 2", "&Device", "", When.ALWAYS, "Choose where the networks run"

    COMPARE = "&Compare 1", "&Compare", "C", When.TRIABLE, "See models’ fills of one hole side by side", "compare"
    VARIANTS = "&Compare 1", "&Variants", "V", When.TRIABLE, "See four fills of one hole, and keep one"
    WIPE = "&Compare 2", "&Wipe", "Shift+C", When.COMPARING, "Show the fills in one picture, with dividers to drag"
    ADD_PANE = "&Compare 2", "&Add Fill", "Shift+A", When.COMPARING, "Compare one more model or refinement"
    EXPORT_PANES = "&Compare 2", "&Export Comparison…", "Shift+E", When.COMPARING, "Write one labelled picture"
    KEEP_1 = "&Compare 3", "Keep &1", "1", When.COMPARING, "Keep the first fill"
    KEEP_2 = "&Compare 3", "Keep &2", "2", When.COMPARING, "Keep the second fill"
    KEEP_3 = "&Compare 3", "Keep &3", "3", When.COMPARING, "Keep the third fill"
    KEEP_4 = "&Compare 3", "Keep &4", "4", When.COMPARING, "Keep the fourth fill"

    ZOOM_IN = "&View 1", "Zoom &In", "Ctrl++ Ctrl+=", When.OPEN, "Zoom in, as with the wheel or a pinch"
    ZOOM_OUT = "&View 1", "Zoom &Out", "Ctrl+-", When.OPEN, "Zoom out"
    FIT = "&View 1", "&Fit", "Ctrl+0", When.OPEN, "Show the whole picture"
    ACTUAL = "&View 1", "&Actual Pixels", "Ctrl+1", When.OPEN, "Zoom to 100%"
    ORIGINAL = "&View 2", "O&riginal\tHold O", "", When.EDITING, "Show the picture as it was opened"
    DUST = "&View 2", "&Dust Spots", "D", When.EDITING, "Bring out dust and faint spots", "dust"
    PANEL = "&View 2", "Removals &Panel", "F7", When.ALWAYS, "Show the list of removals"

    HELP = "&Help 1", "&Shortcuts", "F1", When.ALWAYS, "List the keys"
    # fmt: on

    def __init__(self, place: str, text: str, keys: str, when: When, tip: str, icon_name: str = "") -> None:
        self.menu, self.group = place.split()
        self.text, self.keys, self.when, self.tip, self.icon_name = text, keys.split(), when, tip, icon_name

    @property
    def label(self) -> str:
        return self.text.replace("&", "").partition("\t")[0].rstrip("…")

    def key_names(self) -> list[str]:
        return [QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText) for key in self.keys]


TOOLS = tuple(act for act in Act if act.menu == "&Tools" and act.icon_name)
KEEPS = (Act.KEEP_1, Act.KEEP_2, Act.KEEP_3, Act.KEEP_4)
SWITCHES = (Act.CONTIGUOUS, Act.ON_RELEASE, Act.WIPE, Act.ORIGINAL, Act.DUST, Act.PANEL)
HELD_KEYS = {
    "Space": "Hold, and drag to pan",
    "Alt": "Hold to subtract with any tool",
    "Shift": "Click with a brush for a straight line",
    "O": "Hold to see the original",
    "Backspace": "Take back a curve’s last point",
}

Actions = dict[Act, QAction]


def build_actions(window: QMainWindow) -> Actions:
    menus: dict[str, QMenu] = {}
    actions: Actions = {}
    tools, group = QActionGroup(window), ""
    for act in Act:
        if act.menu not in menus:
            menus[act.menu] = window.menuBar().addMenu(act.menu)
            menus[act.menu].setToolTipsVisible(True)
        elif act.group != group:
            menus[act.menu].addSeparator()
        action = actions[act] = QAction(act.text, window)
        action.setShortcuts([QKeySequence(key) for key in act.keys])
        action.setToolTip(f"{act.label} ({act.key_names()[0]}): {act.tip}" if act.keys else act.tip)
        action.setCheckable(act in TOOLS or act in SWITCHES)
        action.setIconVisibleInMenu(False)
        if act in TOOLS:
            tools.addAction(action)
        menus[act.menu].addAction(action)
        group = act.group
    actions[Act.BRUSH].setChecked(True)
    tint_icons(actions)
    return actions


def tint_icons(actions: Actions) -> None:
    for act, action in actions.items():
        if act.icon_name:
            action.setIcon(icon(act.icon_name))


def shortcut_table() -> str:
    groups = {"Held keys": list(HELD_KEYS.items())}
    for act in Act:
        if act.keys:
            groups.setdefault(act.menu.replace("&", ""), []).append((" or ".join(act.key_names()), act.tip))
    rows = (
        f"<tr><td colspan='2'><h3>{title}</h3></td></tr>"
        + "".join(f"<tr><td><b>{keys}</b></td><td>{tip}</td></tr>" for keys, tip in lines)
        for title, lines in groups.items()
    )
    return f"<table cellspacing='5'>{''.join(rows)}</table>"
