"""The README's chart: a dot for each spec, at poolc's speed over the best peer's."""

import math
from html import escape

from .results import Row, Run

WIDTH, LEFT, RIGHT, TOP, LANE, BOTTOM = 800, 130, 690, 84, 64, 52
RADIUS = 4
INK, FAINT, GRID = "#1f2328", "#656d76", "#e4e7eb"
FIRST, LAST = "#0969da", "#d4690f"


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
        text(16, middle + 14, f"{len(rows)} layers", f'fill="{FAINT}" font-size="12"'),
        text(
            WIDTH - 16,
            middle + 6,
            f"{run.ratio():.1f}×",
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


def draw(runs: list[Run]) -> str:
    """The runs have one setting, and each has a row that some peer can compute."""
    scale = Scale([row.ratio() for run in runs for row in run.contested()])
    bottom = TOP + LANE * len(runs)
    height, small = bottom + BOTTOM, f'fill="{FAINT}" font-size="12"'
    parts = [
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>',
        text(
            16,
            28,
            "Speed of poolc over the fastest other library, layer by layer",
            'font-size="16" font-weight="600"',
        ),
        text(
            16,
            48,
            f"Best of {', '.join(runs[0].peers())}. {runs[0].processor}, {runs[0].setting()}.",
            small,
        ),
        text(WIDTH - 16, TOP - 14, "geometric mean", f'text-anchor="end" {small}'),
    ]
    for power in range(scale.low, scale.high + 1):
        x = scale.x(2.0**power)
        parts.append(upright(x, TOP - 8, bottom, GRID if power else FAINT))
        parts.append(text(x, bottom + 16, f"{2.0**power:g}×", f'text-anchor="middle" {small}'))
    for number, run in enumerate(runs):
        parts += lane(run, scale, TOP + LANE * (number + 0.5))
    for x, colour, label in (
        (LEFT, FIRST, "channels first"),
        (LEFT + 120, LAST, "channels last"),
    ):
        parts += [
            dot(x, height - 16, colour, label),
            text(x + 10, height - 12, label, small),
        ]
    font = f'font-family="Helvetica, Arial, sans-serif" font-size="14" fill="{INK}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" {font}>'
    )
    return "\n".join([opening, *parts, "</svg>\n"])
