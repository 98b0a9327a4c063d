import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lyatoolkit.fitting.ranges import with_range, without_range


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 30), st.integers(1, 9)), max_size=12))
def test_painting_masks_is_painting_pixels(strokes):
    masks, painted = (), np.zeros(40, bool)
    for paint, low, width in strokes:
        masks = (with_range if paint else without_range)(masks, low, low + width)
        painted[low : low + width] = paint
    assert [any(low < pixel + 0.5 < high for low, high in masks) for pixel in range(40)] == list(painted)
