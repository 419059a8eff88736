"""A comparison as one labelled picture."""

import math

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPainter

from inpaint_gui.ui.compare import Compare

LEAST_WIDTH, MOST_SIDE = 420, 1400  # of a pane: room for its label, and a file of a sensible size
GAP, LABEL = 12, 48


def sheet_of(compare: Compare) -> QImage:
    """The part around the hole, from each fill that has arrived."""
    box, rows = compare.framed, ("fill",) if compare.variants else ("guess", "fill")
    level = max(0, math.ceil(math.log2(max(box.shape) / MOST_SIDE)))
    height, width = box.reduced(1 << level).shape
    zoom = max(1, min(math.ceil(LEAST_WIDTH / width), MOST_SIDE // height))
    across, down = max(LEAST_WIDTH, zoom * width) + GAP, zoom * height + LABEL + GAP
    arrived = [(candidate, candidate.trial) for candidate in compare.candidates if candidate.trial]
    sheet = QImage(GAP + across * len(arrived), down * len(rows), QImage.Format.Format_RGB32)
    sheet.fill(QColor("white"))
    with QPainter(sheet) as painter:
        (font := QFont()).setPixelSize(15)
        painter.setFont(font)
        painter.setPen(QColor("black"))
        for column, (candidate, trial) in enumerate(arrived):
            panes = {
                "guess": (candidate.guess, f"{candidate.checkpoint}\nraw guess, {trial.guess_seconds:.2f} s"),
                "fill": (candidate.fill, f"{candidate.title}\nfill, {trial.seconds:.2f} s"),
            }
            for row, (pane, label) in enumerate(panes[name] for name in rows):
                left, top = GAP + column * across, row * down
                painter.drawText(QRect(left, top, across - GAP, LABEL), Qt.AlignmentFlag.AlignVCenter, label)
                painter.drawImage(
                    QRect(left, top + LABEL, zoom * width, zoom * height), pane.layers[0].image(box, level)
                )
    return sheet
