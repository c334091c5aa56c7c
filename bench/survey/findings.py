"""A figure for each case, summed up by class with the worst first."""

import json
import statistics
from collections import defaultdict
from dataclasses import dataclass

from report import tables

from .shapes import Case


@dataclass
class Finding:
    case: Case
    value: float
    cut_off: bool = False  # and so the truth is worse
    remark: str = ""


@dataclass
class Findings:
    title: str
    style: str  # formats a value
    higher_is_worse: bool
    groupings: list[tuple[str, ...]]  # of traits
    members: list[Finding]

    def badness(self, value: float) -> float:
        return value if self.higher_is_worse else -value

    def worst_first(self, members: list[Finding]) -> list[Finding]:
        return sorted(members, key=lambda finding: -self.badness(finding.value))

    def show(self, finding: Finding) -> str:
        return (">" if self.higher_is_worse else "<") * finding.cut_off + self.style.format(finding.value)

    def cells(self, name: str, members: list[Finding]) -> list[str]:
        middle = statistics.median(finding.value for finding in members)
        figures = [self.style.format(value) for value in (mean(members), middle)]
        return [name, str(len(members)), *figures, self.show(self.worst_first(members)[0])]

    def classes(self, traits: tuple[str, ...], most: int) -> tables.Table:
        groups = defaultdict(list)
        for finding in self.members:
            groups[", ".join(finding.case.traits[trait] for trait in traits)].append(finding)
        names = sorted(groups, key=lambda name: -self.badness(mean(groups[name])))
        return [self.cells(name, groups[name]) for name in names[:most]]

    def overall(self) -> list[str]:
        return self.cells(self.title, self.members)

    def text(self, most: int) -> str:
        table = [["class", "specs", "mean", "median", "worst"], self.cells("all", self.members)]
        for traits in self.groupings:
            table += [[""] * len(table[0]), *self.classes(traits, most)]
        worst = [
            f"{self.show(finding):>8}  {json.dumps(finding.case.specs[-1])}  {finding.remark}".rstrip()
            for finding in self.worst_first(self.members)[:most]
        ]
        return "\n".join([f"== {self.title}\n", tables.plain(table), "", *worst, ""])


def mean(members: list[Finding]) -> float:
    return statistics.geometric_mean(finding.value for finding in members)
