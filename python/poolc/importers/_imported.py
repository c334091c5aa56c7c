"""Collects the layers that an importer finds."""

import os
import re
from pathlib import Path
from typing import Any

from .. import _core
from .._output import write_output
from .._spec import Spec, describe, to_json

_LONGEST_STEM = 100  # leaves room for a prefix and a number within the limit on names


class Imported:
    """A model's pooling layers. Equal ones share a spec, which is named after the first."""

    def __init__(self) -> None:
        self.specs: list[dict[str, Any]] = []
        self.names: list[tuple[str, str]] = []
        """Each layer's name in the model, with the name of its spec."""
        self.skipped: list[tuple[str, str]] = []
        """Each layer that no spec expresses, with the reason."""
        self._name_by_meaning: dict[tuple[str, int | None], str] = {}
        self._taken: set[str] = set()
        self._last_number: dict[str, int] = {}

    def _new_name(self, layer: str) -> str:
        stem = "_".join(re.findall("[A-Za-z0-9]+", layer))[-_LONGEST_STEM:] or "layer"
        if not _core.is_usable_name(stem) or not _core.is_usable_name(f"{stem}_2"):
            stem = f"layer_{stem}"
        name = stem
        while name in self._taken:
            self._last_number[stem] = self._last_number.get(stem, 1) + 1
            name = f"{stem}_{self._last_number[stem]}"
        self._taken.add(name)
        return name

    def _add(self, layer: str, spec: Spec) -> None:
        """Raises ValueError if the spec is refused."""
        meaning = describe(spec).key, spec["input"][0]
        if meaning not in self._name_by_meaning:
            self._name_by_meaning[meaning] = self._new_name(layer)
            self.specs.append({"name": self._name_by_meaning[meaning], **spec})
        self.names.append((layer, self._name_by_meaning[meaning]))

    def to_json(self) -> str:
        """The text of a spec file, with a spec on each line."""
        return "[\n" + ",\n".join(f"  {to_json(spec)}" for spec in self.specs) + "\n]\n"

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes a spec file whole or not at all. Missing folders are made, and a file keeps its mode."""
        write_output(Path(path), self.to_json())
