"""The README's chart: a dot for each spec, at poolc's speed over the best library's and over Halide's."""

import math
from html import escape

from .results import HALIDE, Row, Run

WIDTH, LEFT, RIGHT, TOP, LANE, BOTTOM = 800, 130, 690, 60, 56, 52
HEADING, RADIUS = 30, 4
INK, FAINT, GRID = "#1f2328", "#656d76", "#e4e7eb"
FIRST, LAST = "#0969da", "#d4690f"
SMALL = f'fill="{FAINT}" font-size="12"'


class Scale:
    """Logarithmic, between powers of two."""

    def __init__(self, ratios: list[float]) -> None:
        self.low = math.floor(math.log2(min(*ratios, 0.99)))
        self.high = math.ceil(math.log2(max(*ratios, 2)))

    def x(self, ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(ratio) - self.low) / (self.high - self.low)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def upright(x: float, top: float, bottom: float, colour: str, width: float = 1) -> str:
    return f'<path d="M{x:.1f} {top}V{bottom}" stroke="{colour}" stroke-width="{width}"/>'


def dot(x: float, y: float, colour: str, title: str) -> str:
    shape = f'cx="{x:.1f}" cy="{y:.1f}" r="{RADIUS}" fill="{colour}"'
    return f"<circle {shape}><title>{escape(title)}</title></circle>"


def swarm(xs: list[float]) -> list[float]:
    """For each x, the least offset from the lane's middle at which its dot covers no earlier one."""
    offsets: list[float] = []
    choices = sorted(range(RADIUS + 2 - LANE // 2, LANE // 2 - RADIUS - 1), key=abs)
    for x in xs:
        placed = list(zip(xs, offsets, strict=False))
        free = (y for y in choices if all(math.dist((x, y), other) > 2 * RADIUS for other in placed))
        offsets.append(next(free, 0))
    return offsets


def lane(run: Run, scale: Scale, middle: float) -> list[str]:
    rows = sorted(run.contested(), key=Row.ratio)
    xs = [scale.x(row.ratio()) for row in rows]
    parts = [
        text(16, middle - 2, run.workloads, 'font-weight="600"'),
        text(16, middle + 14, f"{len(rows)} layers", SMALL),
        text(
            WIDTH - 16,
            middle + 6,
            f"{run.ratio():.{1 + (run.ratio() < 2)}f}×",
            'text-anchor="end" font-size="20" font-weight="600"',
        ),
    ]
    for row, x, offset in zip(rows, xs, swarm(xs), strict=True):
        channels_last = any(layout in row.key.split() for layout in ("nwc", "nhwc", "ndhwc"))
        title = f"{row.name}: {row.ratio():.2f}× {row.best_peer()}"
        parts.append(dot(x, middle + offset, LAST if channels_last else FIRST, title))
    return [
        *parts,
        upright(scale.x(run.ratio()), middle - LANE / 2 + 8, middle + LANE / 2 - 8, INK, 2),
    ]


def panel(runs: list[Run], scale: Scale, top: int) -> list[str]:
    peers = list(dict.fromkeys(name for run in runs for name in run.entered()))
    title = (
        "Halide, with the best of several hand schedules"
        if HALIDE in peers
        else f"The best of {', '.join(peers)}"
    )
    parts = [text(16, top + 20, title, SMALL)]
    for power in range(scale.low, scale.high + 1):
        bottom = top + HEADING + LANE * len(runs)
        parts.append(upright(scale.x(2.0**power), top + HEADING, bottom, GRID if power else FAINT))
    for number, run in enumerate(runs):
        parts += lane(run, scale, top + HEADING + LANE * (number + 0.5))
    return parts


def draw(runs: list[Run]) -> str:
    """The runs have one setting, and each has a row that some peer can compute."""
    kinds = [[run.against(halide) for run in runs] for halide in (False, True)]
    panels = [[run for run in kind if run.contested()] for kind in kinds]
    scale = Scale([row.ratio() for each in panels for run in each for row in run.contested()])
    bottom, lanes = TOP, []
    for each in filter(None, panels):
        lanes += panel(each, scale, bottom)
        bottom += HEADING + LANE * len(each)
    height = bottom + BOTTOM
    parts = [
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>',
        text(
            16, 28, "Speed of poolc over that of others, layer by layer", 'font-size="16" font-weight="600"'
        ),
        text(16, 48, f"{runs[0].processor}, {runs[0].setting()}", SMALL),
        text(WIDTH - 16, TOP + 20, "geometric mean", f'text-anchor="end" {SMALL}'),
        *lanes,
    ]
    for power in range(scale.low, scale.high + 1, 1 + (scale.high - scale.low) // 12):
        label = f"{2**power}×" if power >= 0 else f"1/{2**-power}"
        parts.append(text(scale.x(2.0**power), bottom + 16, label, f'text-anchor="middle" {SMALL}'))
    for x, colour, label in (
        (LEFT, FIRST, "channels first"),
        (LEFT + 120, LAST, "channels last"),
    ):
        parts += [
            dot(x, height - 16, colour, label),
            text(x + 10, height - 12, label, SMALL),
        ]
    font = f'font-family="Helvetica, Arial, sans-serif" font-size="14" fill="{INK}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" {font}>'
    )
    return "\n".join([opening, *parts, "</svg>\n"])
