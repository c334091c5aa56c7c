import numpy as np

import poolc


def test_none_inside_quant_is_the_default():
    x = np.uint8([[[1, 3, 5, 9]]])
    y = poolc.avg_pool(x, kernel=2, p=None, quant={"x_scale": None, "y_zero": 1, "rounding": None})
    assert y.tolist() == [[[3, 8]]]


def test_none_leaves_the_index_type_to_the_array():
    y, indices = poolc.max_pool(np.float32([[[1, 3, 5, 2]]]), kernel=2, indices=True, index_type="tap")
    x = poolc.max_unpool(y, indices, input=(1, 1, 4), kernel=2, index_type=None)
    assert x.tolist() == [[[0, 3, 5, 0]]]
