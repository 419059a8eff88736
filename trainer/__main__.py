"""For `torchrun -m inpaint_trainer`."""

import sys

from inpaint_trainer.cli import main

if __name__ == "__main__":
    sys.exit(main())
