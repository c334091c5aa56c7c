"""The generated part of docs/performance.md."""

from . import tables
from .results import Run

START, END = "<!-- scripts/bench --publish writes from here -->", "<!-- to here -->"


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


def refresh(page: str, runs: list[Run]) -> str:
    head, _, rest = page.partition(START)
    _, found, tail = rest.partition(END)
    if not found:
        raise ValueError(f"the page lacks the marks {START} and {END}")
    return f"{head}{START}\n\n{figures(runs)}\n\n{END}{tail}"
