import os
import tempfile

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_caches():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["POOLC_CACHE_DIR"] = f"{folder}/poolc"
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{folder}/inductor"
        yield
