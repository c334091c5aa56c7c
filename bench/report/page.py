"""The generated parts of docs/performance.md and of the README."""

from pathlib import Path

from . import tables
from .results import Run

END = "<!-- to here -->"


def leading(runs: list[Run]) -> list[Run]:
    """Those with the setting of the first."""
    return [run for run in runs if run.setting() == runs[0].setting() and run.contested()]


def figures(runs: list[Run]) -> str:
    first = runs[0]
    versions = ", ".join(f"{name} {version}" for name, version in first.versions.items())
    losses = tables.losses(runs)
    parts = [
        f"Measured on {first.processor} (`{first.target}`) with {versions}.",
        tables.markdown(tables.summary(runs)),
        "Against each peer, over the specs that it can compute, whose number is in brackets:",
        tables.markdown(tables.by_peer(runs)),
        "### Losses",
        tables.markdown(losses) if len(losses) > 1 else "No peer was faster on any spec.",
        f"### Every spec, {first.setting()}",
    ]
    for run in leading(runs):
        parts += [
            f"<details><summary>{run.workloads}</summary>",
            tables.markdown(tables.rows(run)),
            "</details>",
        ]
    return "\n\n".join(parts)


def headline(runs: list[Run]) -> str:
    first = runs[0]
    sentence = (
        f"On {first.processor} (`{first.target}`, {first.setting()}) and without tuning: against the fastest "
        "library on each layer, against Halide\nwith hand schedules, and against a loop that only reads the "
        "input and writes the output. Each geometric mean has the worst layer beside it."
    )
    return f"{sentence}\n\n{tables.markdown(tables.headline(leading(runs)))}"


def refreshed(path: Path, script: str, text: str) -> str:
    """The page, with `text` between the script's marks."""
    start = f"<!-- {script} --publish writes from here -->"
    head, _, rest = path.read_text(encoding="utf-8").partition(start)
    _, found, tail = rest.partition(END)
    if not found:
        raise ValueError(f"{path} lacks the marks {start} and {END}")
    return f"{head}{start}\n\n{text}\n\n{END}{tail}"
