"""For `python -m inpaint_gui`."""

import sys

from inpaint_gui.cli import main

sys.exit(main())
