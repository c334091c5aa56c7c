"""Draws the picture of docs/images.md: a made-up scene, and what five pools make of it. Needs Pillow."""

import argparse
from typing import Any

import numpy as np
import poolc
from numpy.typing import NDArray
from PIL import Image, ImageDraw

SIDE, GAP, CAPTION = 128, 6, 16


def scene() -> NDArray[np.uint8]:
    """A ring, a grid of thin lines and a square, with bright and dark specks."""
    y, x = np.mgrid[:SIDE, :SIDE]
    picture = np.full((SIDE, SIDE, 3), (40, 60, 100), np.uint8)
    picture[(x % 24 == 12) | (y % 24 == 12)] = 90, 150, 190
    picture[abs(np.hypot(x - 52, y - 52) - 30) < 8] = 240, 190, 110
    picture[76:116, 76:116] = 200, 90, 110
    specks = np.random.default_rng(0).random((SIDE, SIDE))
    picture[specks < 0.002], picture[specks > 0.998] = 255, 0
    return picture


def filtered(picture: NDArray[np.uint8]) -> dict[str, NDArray[np.uint8]]:
    same: dict[str, Any] = {
        "kernel": 7,
        "stride": 1,
        "pad": "same_lower",
        "border": "symmetric",
        "axes": (0, 1),
    }
    eroded = poolc.min_pool(picture, **same)
    return {
        "picture": picture,
        "max, 7 x 7": poolc.max_pool(picture, **same),
        "min, 7 x 7": eroded,
        "mean, 7 x 7": poolc.avg_pool(picture, **same),
        "min, then max": poolc.max_pool(eroded, **same),
        "mean, stride 8": poolc.avg_pool(picture, kernel=8, axes=(0, 1)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", metavar="OUTPUT.png")
    panels = filtered(scene())
    sheet = Image.new(
        "RGB", (len(panels) * (SIDE + GAP) + GAP, GAP + SIDE + CAPTION), "white"
    )
    for place, (title, panel) in enumerate(panels.items()):
        left = GAP + place * (SIDE + GAP)
        sheet.paste(
            Image.fromarray(panel).resize((SIDE, SIDE), Image.Resampling.NEAREST),
            (left, GAP),
        )
        ImageDraw.Draw(sheet).text((left, GAP + SIDE + 2), title, "black")
    sheet.quantize(256).save(parser.parse_args().output, optimize=True)


if __name__ == "__main__":
    main()
