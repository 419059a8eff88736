"""Brush over an unwanted object and it disappears."""

from inpaint_gui.errors import InpaintError
lazy from inpaint_gui.api import inpaint  # it imports torch, and the window must show before that

__all__ = ["InpaintError", "inpaint"]
