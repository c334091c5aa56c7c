"""Filters a raster chunk by chunk on a Dask cluster, and checks the result against one call on all of it."""

import argparse
from typing import Any

import dask.array as da
import numpy as np
import poolc
from distributed import Client
from numpy.typing import NDArray


def local_relief(
    heights: NDArray[np.float32], radius: int, **border: Any
) -> NDArray[np.float32]:
    """From the lowest to the highest point within `radius`. NaN stands for a missing height."""
    window: dict[str, Any] = {
        "kernel": 2 * radius + 1,
        "stride": 1,
        "nan": "skip",
        "axes": (0, 1),
        **border,
    }
    relief: NDArray[np.float32] = poolc.max_pool(heights, **window) - poolc.min_pool(
        heights, **window
    )
    return relief


def in_chunks(raster: Any, radius: int) -> Any:
    """Each chunk comes with a margin, which the windows use up. So there is nothing left to trim."""
    return da.map_overlap(
        local_relief,
        raster,
        radius=radius,
        depth=radius,
        boundary="reflect",  # poolc's "symmetric"
        trim=False,
        allow_rechunk=False,
        chunks=raster.chunks,
        meta=np.empty((0, 0), raster.dtype),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--workers", type=int, default=2, help="the processes of the local cluster"
    )
    options = parser.parse_args()

    # A real raster would come from da.from_zarr, and its result go to to_zarr.
    noise = da.random.default_rng(0).random((1500, 2100), dtype=np.float32, chunks=600)
    raster, radius = da.where(noise < 0.01, np.nan, noise), 7

    with Client(
        n_workers=options.workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
    ):
        relief, heights = da.compute(in_chunks(raster, radius), raster)
    np.testing.assert_array_equal(
        relief, local_relief(heights, radius, pad=radius, border="symmetric")
    )
    print(f"{raster.npartitions} chunks agree with the whole raster")


if __name__ == "__main__":
    main()
