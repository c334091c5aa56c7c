"""The claims of docs/images.md, which are read from that page."""

import re
import sys

import numpy as np
import pandas
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from skimage.measure import block_reduce
from support import SOURCE, run

import poolc

PAGE = (SOURCE / "docs/images.md").read_text()
EQUIVALENTS = re.findall(r"^\| `(.*)` \| `(poolc\..*)` \|$", PAGE, re.MULTILINE)
BORDERS = re.findall(r"^\| `(\w+)`.* \| `(\w+)` \|.*BORDER_", PAGE, re.MULTILINE)
KEYWORDS = {name: eval(text) for name, text in re.findall(r"`(\w+)` is\s`(\{.*\})`", PAGE)}
LIBRARIES = {
    "np": np,
    "poolc": poolc,
    "ndimage": ndimage,
    "block_reduce": block_reduce,
    "sliding_window_view": sliding_window_view,
}


def test_the_page_was_read():
    assert (len(EQUIVALENTS), len(BORDERS), len(KEYWORDS)) == (19, 4, 3)


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@pytest.mark.parametrize(("theirs", "ours"), EQUIVALENTS)
def test_equivalents(theirs, ours):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((14, 19))
    if "skip" in ours:
        x[rng.random(x.shape) < 0.2] = x[3:11, :4] = np.nan
    names = LIBRARIES | KEYWORDS | {"x": x, "frame": pandas.DataFrame(x)}
    for mode, border in BORDERS if "border" in ours else BORDERS[:1]:
        for size in [4, (17, 3)] if "size" in ours else [None]:
            names |= {"mode": mode, "border": border, "size": size}
            assert_allclose(eval(ours, names), np.asarray(eval(theirs, names)), atol=1e-12, strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16])
def test_integer_pictures(dtype):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(limits.min, limits.max, (40, 50, 3), dtype, endpoint=True)
    keys = KEYWORDS["same"] | {"kernel": 5, "border": "symmetric"}
    assert_array_equal(poolc.min_pool(x, **keys), ndimage.minimum_filter(x, (5, 5, 1)), strict=True)
    exact = ndimage.uniform_filter(x.astype(np.float64), (5, 5, 1))
    assert_array_equal(poolc.avg_pool(x, **keys), np.rint(exact).astype(dtype), strict=True)


def test_the_code_runs():
    exec("\n".join(block.split("```")[0] for block in PAGE.split("```python\n")[1:]), names := {})  # noqa: S102
    assert (names["half"].shape, names["mask"].dtype) == ((240, 320, 3), bool)


def test_the_picture_is_the_examples(tmp_path):
    """Apart from the captions, whose font is Pillow's."""
    run(sys.executable, SOURCE / "examples/python/filters.py", tmp_path / "images.png")
    drawn, shown = (
        np.int16(Image.open(at / "images.png").convert("RGB"))[:134] for at in (tmp_path, SOURCE / "docs")
    )
    assert np.abs(drawn - shown).mean() < 1


def test_a_raster_in_chunks_on_a_cluster():
    assert "12 chunks agree" in run(sys.executable, SOURCE / "examples/python/chunked_raster.py").stdout
