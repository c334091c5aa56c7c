import os
import subprocess
import sys

import pytest

TWO_SHAPES = "import numpy, poolc\nfor n in 4, 6: poolc.max_pool(numpy.ones((1, 1, n), 'f4'), kernel=2)"


@pytest.mark.parametrize(("mode", "warnings"), [(0o700, 0), (0o775, 1)])
def test_an_unusable_folder_gives_one_warning_with_the_remedy(tmp_path, mode, warnings):
    tmp_path.chmod(mode)
    said = subprocess.run(
        [sys.executable, "-W", "always", "-c", TWO_SHAPES],
        env=os.environ | {"POOLC_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    assert said.count("RuntimeWarning") == said.count(f"chmod go-w '{tmp_path}'") == warnings
