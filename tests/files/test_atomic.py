"""The write policy."""

import errno
import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inpaint_gui.errors import FileChangedError, InpaintError, OutputExistsError
from inpaint_gui.files import atomic
from inpaint_gui.files.atomic import Permissions, get_file_version, open_atomic_writer, write_file
from inpaint_gui.files.projects import open_project, open_work, save_project, save_work
from inpaint_gui.files.temporary import create_private_directory, remove_abandoned_files
from support import exported

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="requires POSIX permissions and locks")


@pytest.fixture(params=["anonymous", "named", "no hard links"])
def path(request, tmp_path, monkeypatch):
    """An output path, under each kind of temporary file that a file system may support."""

    def refuse_link(*arguments, **options):
        raise OSError(errno.EPERM, "Operation not permitted")

    if request.param != "anonymous":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", refuse_link)
    return tmp_path / "output"


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_write_file_requires_consent_to_replace(path):
    write_file(path, b"first")
    with pytest.raises(OutputExistsError, match="--overwrite"):
        write_file(path, b"second")
    assert path.read_bytes() == b"first"
    write_file(path, b"third", overwrite=True)
    assert path.read_bytes() == b"third"
    assert list(path.parent.iterdir()) == [path]


def test_open_atomic_writer_keeps_file_created_during_write(path):
    with pytest.raises(OutputExistsError), open_atomic_writer(path) as file:
        file.write(b"ours")
        path.write_bytes(b"theirs")
    assert path.read_bytes() == b"theirs"
    assert list(path.parent.iterdir()) == [path]


def test_open_atomic_writer_keeps_file_changed_during_write(path):
    version = write_file(path, b"second", overwrite=write_file(path, b"first"))
    with pytest.raises(FileChangedError), open_atomic_writer(path, overwrite=version) as file:
        file.write(b"third")
        path.write_bytes(b"another program's")
    assert path.read_bytes() == b"another program's"


@posix_only
def test_write_file_refuses_special_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InpaintError, match="not a regular file"):
        write_file(tmp_path / "pipe", b"data", overwrite=True)


@posix_only
@given(source_mode=st.integers(0, 0o777), replaced_mode=st.none() | st.integers(0, 0o777), is_same_group=st.booleans())
def test_write_file_never_widens_permissions(tmp_path, source_mode, replaced_mode, is_same_group):
    (path := tmp_path / "output").unlink(missing_ok=True)
    path.touch(replaced_mode or 0o666)
    previous_mode = get_mode(path)
    if replaced_mode is None:
        path.unlink()
    group_id = os.getgid() + (not is_same_group)
    write_file(path, b"data", overwrite=True, permissions=Permissions(source_mode, group_id))
    assert not get_mode(path) & ~previous_mode
    assert not get_mode(path) & ~source_mode & 0o077
    if path.stat().st_gid == group_id:
        assert get_mode(path) == previous_mode & (source_mode | 0o700)
    else:
        assert not get_mode(path) >> 3 & ~source_mode & 0o007


@posix_only
def test_private_source_gives_private_export_and_project(photo_file, tmp_path):
    photo_file.chmod(0o600)
    assert get_mode(exported(photo_file, "output.png")[0]) == 0o600
    save_work(open_project(photo_file), tmp_path / "work.zip")
    photo_file.rename(tmp_path / "source")
    save_project(open_work(tmp_path / "work.zip", tmp_path / "source"), tmp_path / "first.ora")
    save_project(open_project(tmp_path / "first.ora"), tmp_path / "second.ora")
    assert get_mode(tmp_path / "first.ora") == get_mode(tmp_path / "second.ora") == 0o600


def test_save_project_detects_save_by_another_window(photo_file, tmp_path):
    save_project(open_project(photo_file), path := tmp_path / "project.ora")
    first, second = open_project(path), open_project(path)
    version = save_project(first, path, first.version)
    with pytest.raises(FileChangedError):
        save_project(second, path, second.version)
    assert get_file_version(path) == version


@pytest.mark.parametrize(("failure_count", "expected"), [(3, b"new"), (100, b"old")])
def test_write_file_retries_windows_sharing_violation(tmp_path, monkeypatch, failure_count, expected):
    (path := tmp_path / "output").write_bytes(b"old")
    error = PermissionError(errno.EACCES, "Access is denied")
    error.winerror = 32
    failures, replace = [error] * failure_count, os.replace

    def replace_unless_held(source, destination):
        if failures:
            raise failures.pop()
        replace(source, destination)

    monkeypatch.setattr(os, "replace", replace_unless_held)
    monkeypatch.setattr(atomic.time, "sleep", lambda seconds: None)
    try:
        write_file(path, b"new", overwrite=True)
    except InpaintError as raised:
        assert "Access is denied" in str(raised)
    assert path.read_bytes() == expected
    assert list(tmp_path.iterdir()) == [path]


KILLED_WRITER = """
import os, pathlib, sys
from inpaint_gui.files.atomic import open_atomic_writer
from inpaint_gui.files.temporary import create_private_directory
vars(os).pop("O_TMPFILE", None)
with create_private_directory() as directory, open_atomic_writer(pathlib.Path(sys.argv[1])) as file:
    (directory / "copy").write_bytes(b"secret")
    file.write(b"secret")
    file.flush()
    os._exit(9)
"""


@posix_only
def test_next_write_removes_files_of_killed_process(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path / "killed"], env=environment)
    assert len(list(tmp_path.iterdir())) == 2
    write_file(tmp_path / "output", b"data")
    assert list(tmp_path.iterdir()) == [tmp_path / "output"]


def test_remove_abandoned_files_keeps_files_in_use(path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(path.parent))
    with create_private_directory() as directory, open_atomic_writer(path) as file:
        file.write(b"data")
        file.flush()
        remove_abandoned_files()
        assert directory.is_dir()
    assert list(Path(path.parent).iterdir()) == [path]
