"""An entry in the desktop's menu, with the icon, that starts this installation."""

import os
import platform
import plistlib
import shlex
import subprocess
import sys
from pathlib import Path

from PIL import ImageQt
from PySide6.QtCore import QStandardPaths

from inpaint_gui.errors import InpaintError
from inpaint_gui.files.formats import FORMATS, SUFFIXES
from inpaint_gui.ui.application import NAME, data_folder
from inpaint_gui.ui.widgets import icon

ICON_SIDE = 256
MEDIA_TYPES = {"PSD": "vnd.adobe.photoshop", "HEIC": "heif"}  # the rest go by their names


def add_launcher() -> Path:
    """Returns what it wrote. An application must exist, to draw the icon."""
    try:
        return {"darwin": _bundle, "win32": _shortcut}.get(sys.platform, _desktop_entry)()
    except OSError as error:
        raise InpaintError(f"Cannot write {error.filename} ({error.strerror}): check its permissions.") from error


def _desktop_entry() -> Path:
    # The specification quotes an argument as a shell does, and then escapes the whole value once more.
    python = "".join(f"\\{letter}" if letter in '"`$\\' else letter for letter in sys.executable)
    lines = {
        "Type": "Application",
        "Name": NAME,
        "Comment": "Brush over an unwanted object and it disappears",
        "Exec": f'"{python}" -m inpaint_gui'.replace("\\", "\\\\").replace("%", "%%") + " %F",
        "Icon": _icon(data_folder() / "icon.png"),
        "Categories": "Graphics;RasterGraphics;2DGraphics;",
        "MimeType": "".join(f"image/{MEDIA_TYPES.get(kind.name, kind.name.lower())};" for kind in FORMATS),
    }
    entry = "".join(["[Desktop Entry]\n", *(f"{key}={value}\n" for key, value in lines.items())])
    return _write(_menu() / f"{NAME}.desktop", entry.encode())


def _bundle() -> Path:
    contents = Path.home() / "Applications" / f"{NAME}.app" / "Contents"
    script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m inpaint_gui "$@"\n'
    _write(contents / "MacOS" / NAME, script.encode()).chmod(0o755)
    document_type = {
        "CFBundleTypeName": "Image",
        "CFBundleTypeRole": "Editor",
        "CFBundleTypeExtensions": [suffix.removeprefix(".") for suffix in SUFFIXES],
        "LSHandlerRank": "Alternate",  # listed under Open With, but never the default application
    }
    properties = {
        "CFBundleName": NAME,
        "CFBundleIdentifier": f"local.{NAME}",
        "CFBundleExecutable": NAME,
        "CFBundleIconFile": _icon(contents / "Resources" / "icon.icns").name,
        "CFBundlePackageType": "APPL",
        "CFBundleDocumentTypes": [document_type],
        # A script has no architecture, so macOS would start it under Rosetta, where arm64 wheels do not load.
        "LSArchitecturePriority": [platform.machine()],
    }
    _write(contents / "Info.plist", plistlib.dumps(properties))
    return contents.parent


def _shortcut() -> Path:
    path = _menu() / f"{NAME}.lnk"
    places = {
        "LINK": path,
        "TARGET": Path(sys.executable).with_name("pythonw.exe"),
        "ICON": _icon(data_folder() / "icon.ico"),
    }
    script = (
        "$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK); $link.TargetPath = $env:TARGET;"
        "$link.Arguments = '-m inpaint_gui'; $link.IconLocation = $env:ICON; $link.Save()"
    )
    variables = os.environ | {name: str(place) for name, place in places.items()}
    if subprocess.run(["powershell", "-NoProfile", "-Command", script], env=variables, check=False).returncode:
        raise InpaintError(f"Cannot write {path}: check its permissions.")
    return path


def _menu() -> Path:
    return Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.ApplicationsLocation))


def _icon(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    ImageQt.fromqimage(icon("application").pixmap(ICON_SIDE).toImage()).save(path)
    return path


def _write(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
