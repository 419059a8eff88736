"""Telling whether a value that we do not understand could be a picture."""

import re

MOST_OPAQUE_BYTES = 16_384  # a larger value could be raw pixels, which have no signature
SIGNATURES = re.compile(
    rb"\xff\xd8\xff[\xc0-\xfe]|\x89PNG|GIF8[79]a|WEBPVP8|ftyp(?:hei|avi|mp4|iso|qt )"
    rb"|/9j/[0-9A-Za-z+/]{8}|iVBORw0KGg|R0lGOD[dl]|data:(?:image|video)/"  # the same, as base64
)
LONG_CODE = re.compile(rb"[0-9A-Za-z+/\r\n]{512}")  # base64 or hex


def may_hold_picture(value: bytes) -> bool:
    is_text = not value.translate(None, bytes(range(32, 256)) + b"\t\r\n").strip(b"\0")
    if is_text:
        return bool(SIGNATURES.search(value) or LONG_CODE.search(value))
    return len(value.rstrip(b"\0")) > MOST_OPAQUE_BYTES or bool(SIGNATURES.search(value))
