"""TIFF's directories of tags, which EXIF shares. Values stay raw bytes, so nothing that a camera wrote is altered."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

BYTE, SHORT, LONG, UNDEFINED = 1, 3, 4, 7
SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 18: 8, 129: 1}
WHOLE_NUMBERS = {1: "B", 3: "H", 4: "I", 5: "I", 13: "I", 16: "Q", 18: "Q"}


class Entry(NamedTuple):
    kind: int
    value: bytes
    at: int = 0  # where the value stood in its file

    @classmethod
    def of(cls, order: str, kind: int, *numbers: int) -> Entry:
        return cls(kind, struct.pack(order + WHOLE_NUMBERS[kind] * len(numbers), *numbers))

    def numbers(self, order: str) -> list[int]:
        """A rational is two. Any other kind than whole numbers gives none."""
        code = WHOLE_NUMBERS.get(self.kind)
        return [number for (number,) in struct.iter_unpack(order + code, self.value)] if code else []


Directory = Mapping[int, Entry]


class Reader:
    def __init__(self, data: bytes | memoryview) -> None:
        self._data, self.order = data, {b"II": "<", b"MM": ">"}[bytes(data[:2])]
        big = self._number("H", 2) == 43
        self._count, self._word = ("Q", "Q") if big else ("H", "I")
        self.first = self._number(self._word, 8 if big else 4)
        self.is_whole = True  # until an entry points outside the data
        self._budget = 2 * len(data)  # values can overlap, and so be many times the size of their file

    def directory(self, at: int) -> tuple[dict[int, Entry], int]:
        """Its entries, less those that point outside the data, and the place of the next directory."""
        word, entries = struct.calcsize(self._word), {}
        start = at + struct.calcsize(self._count)
        end = start + self._number(self._count, at) * (4 + 2 * word)
        for place in range(start, end, 4 + 2 * word):
            tag, kind, count, pointer = struct.unpack_from(self.order + "HH" + 2 * self._word, self._data, place)
            size = count * SIZES.get(kind, 0)
            first = pointer if size > word else place + 4 + word
            if 0 < size <= min(self._budget, len(self._data) - first):
                entries[tag] = Entry(kind, bytes(self._data[first : first + size]), first)
                self._budget -= size
            elif size:
                self.is_whole = False
        return entries, self._number(self._word, end) if end + word <= len(self._data) else 0

    def _number(self, code: str, at: int) -> int:
        return int(struct.unpack_from(self.order + code, self._data, at)[0])


def header(order: str, first: int) -> bytes:
    return (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, first)


def write_directory(order: str, entries: Directory, at: int, placed: Mapping[int, int]) -> bytes:
    """A last directory that starts at `at`, then its values. Those of the `placed` tags already stand elsewhere."""
    table, values = bytearray(struct.pack(order + "H", len(entries))), bytearray()
    for tag, (kind, value, _) in sorted(entries.items()):
        table += struct.pack(order + "HHI", tag, kind, len(value) // SIZES[kind])
        if len(value) <= 4:
            table += value.ljust(4, b"\0")
            continue
        table += struct.pack(order + "I", placed.get(tag, at + 6 + 12 * len(entries) + len(values)))
        if tag not in placed:
            values += value + bytes(len(value) % 2)
    return bytes(table + bytes(4) + values)
