import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inpaint_gui.box import Box

edges = st.integers(-6, 14)
boxes = st.builds(Box, edges, edges, edges, edges)


def points(box):
    return {(y, x) for y in range(box.top, box.bottom) for x in range(box.left, box.right)}


@given(boxes, boxes)
def test_boxes_behave_as_their_pixels(one, other):
    assert points(one & other) == points(one) & points(other)
    assert points(one | other) >= points(one) | points(other)
    assert bool(one) == bool(points(one))


@given(boxes.filter(bool), st.integers(1, 5), st.integers(1, 5))
def test_tiles_cover_a_box_once(box, height, width):
    covered = [point for tile in box.tiles(height, width) for point in points(tile)]
    assert sorted(covered) == sorted(points(box))


@given(boxes.filter(bool))
def test_a_cut_may_reach_outside(box):
    values = np.arange(1, 73).reshape(8, 9)
    assert np.array_equal(box.cut(values, -1), np.pad(values, 20, constant_values=-1)[box.moved(20, 20).slices])
