"""Prints a table for each part that is named, or for all. Each runs in a fresh process, as a user's would."""

import argparse
import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

PARTS = {
    "fills": "library",
    "files": "library",
    "commands": "commands",
    "launch": "window",
    "window": "window",
    "training": "library",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS)
    if part := parser.parse_args().part:
        print(f"\n| {part} | time | |\n|---|---|---|", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            getattr(importlib.import_module(f"benchmarks.{PARTS[part]}"), part)(Path(folder))
    else:
        for part in PARTS:
            subprocess.run([sys.executable, "-m", "benchmarks", part], check=True)


main()
