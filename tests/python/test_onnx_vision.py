"""The operators that sample or resize images."""

import anyshape
import numpy as np
import pytest
from onnx_node_support import check, feed_of, reference, runtime
from onnx_support import floats, integers

IMAGES = [(1, 1, 1, 1), (2, 3, 9, 14), (3, 2, 20, 5)]


def boxes(count, height, width):
    """Some of them are thin, inverted or partly outside the image."""
    corners = floats(count, 4) * 0.4 + [0.3, 0.3, 1.5, 1.5]
    return (corners * [width, height, width, height]).astype(np.float32)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize(
    "options",
    [
        {"opset": 10},
        {"opset": 16},
        {"opset": 16, "coordinate_transformation_mode": "output_half_pixel"},
    ],
    ids=str,
)
def test_roi_align(mode, ratio, options):
    calls = [
        [floats(*shape), boxes(count, *shape[2:]), integers(0, shape[0], (count,))]
        for shape, count in zip([*IMAGES, IMAGES[1]], [1, 12, 7, 0], strict=True)
    ]
    sizes = {"output_height": 3, "output_width": 2, "spatial_scale": 0.7}
    engine = check("RoiAlign", calls, mode=mode, sampling_ratio=ratio, **sizes, **options)
    with pytest.raises(anyshape.Error, match="-1"):
        engine.run(feed_of([*calls[0][:2], np.array([-1])]))


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align_of_boxes_with_no_samples(mode):
    call = [floats(1, 2, 5, 5), np.float32([[1, 1, 1, 3], [2, 2, 2, 2]]), np.array([0, 0])]
    check("RoiAlign", [call], reference, mode=mode, output_height=2, output_width=2)


def test_max_roi_pool():
    def call(shape, count):
        numbers = integers(0, shape[0], (count, 1)).astype(np.float32)
        return [floats(*shape), np.hstack([numbers, boxes(count, *shape[2:]).round()])]

    calls = [call(shape, count) for shape in IMAGES for count in (1, 15)]
    check("MaxRoiPool", calls, opset=19, pooled_shape=[3, 4], spatial_scale=0.5)


@pytest.mark.parametrize(("group", "offset_group"), [(1, 1), (2, 3), (3, 1)])
def test_deform_conv(group, offset_group):
    def call(batch, height, width):
        places = (height + 1) // 2, width
        return [
            floats(batch, 6, height, width),
            floats(6, 6 // group, 3, 2),
            floats(batch, offset_group * 12, *places) * 2,
            floats(6),
            floats(batch, offset_group * 6, *places),
        ]

    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 2]}
    calls = [call(1, 1, 1), call(2, 5, 4), call(3, 2, 9)]
    check("DeformConv", calls, group=group, offset_group=offset_group, **window)


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("sizes", [[(1, 2, 2), (3, 5, 4), (2, 1, 3)], [(1, 2, 2, 2), (2, 3, 1, 5)]])
def test_affine_grid(align_corners, sizes):
    calls = [[floats(n, len(rest), len(rest) + 1), np.array([n, 3, *rest])] for n, *rest in sizes]
    check("AffineGrid", calls, align_corners=align_corners)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("exclude_outside", [0, 1])
@pytest.mark.parametrize("mapping", ["half_pixel", "align_corners", "asymmetric"])
def test_antialiased_resize(mode, exclude_outside, mapping):
    targets = [(2, 3), (4, 20), (3, 2)]
    calls = [
        [floats(*shape), None, None, np.array([*shape[:2], *target])]
        for shape, target in zip(IMAGES, targets, strict=True)
    ]
    options = {"exclude_outside": exclude_outside, "coordinate_transformation_mode": mapping}
    check("Resize", calls, reference, mode=mode, antialias=1, **options)


def test_antialiased_resize_by_scales_and_to_nothing():
    calls = [[floats(*shape), None, np.float32([1, 1, 0.4, 0.7])] for shape in IMAGES[1:]]
    check("Resize", calls, runtime, mode="linear", antialias=1)
    calls = [[floats(4, 5), None, None, np.array([0, 2])]]
    check("Resize", calls, lambda *_: [floats(0, 2)], mode="linear", antialias=1)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16, np.int32])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_resize_of_integers_rounds_and_saturates(dtype, mode):
    limits = np.iinfo(dtype)
    # Doubling makes every weight exact, so halves round alike.
    calls = [
        [integers(limits.min, limits.max, shape, dtype), None, np.float32([1, 1, 2, 2])]
        for shape in IMAGES
    ]
    check("Resize", calls, reference, mode=mode)
