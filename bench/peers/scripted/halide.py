"""Halide, with several hand schedules for each layer. Compiled pipelines are kept in $PEERS_HALIDE_CACHE."""

import ast
import ctypes
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import halide as hl

from .halide_pipelines import Recipe, build
from .halide_recipes import recipes
from .layer import Layer, Plan

VERSION = metadata.version("halide")
HERE = Path(__file__).parent
CACHE = Path(os.environ["PEERS_HALIDE_CACHE"])
TARGET = hl.Target(f"{os.environ['HL_TARGET']}-no_asserts-no_bounds_query-no_runtime")

# What a pipeline depends on beside its recipe. The syntax tree leaves out comments and layout.
SOURCES = (
    ast.dump(ast.parse((HERE / "halide_pipelines.py").read_text())) + (HERE / "halide_call.c").read_text()
)


def compile_library(recipe: Recipe, library: Path) -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        source, output = build(recipe)
        output.compile_to_object(f"{folder}/pool.o", [source], "pool", TARGET)
        command = ["cc", "-O2", "-shared", "-fPIC", "-Wl,-Bsymbolic", f"-I{hl.install_dir()}/include"]
        subprocess.run([*command, HERE / "halide_call.c", "pool.o", "-o", "pool.so"], cwd=folder, check=True)
        Path(folder, "pool.so").replace(library)


def plans(layer: Layer) -> Iterator[Plan]:
    for recipe in [] if layer.backward else recipes(layer.shape, TARGET.natural_vector_size(hl.UInt(8))):
        key = hashlib.sha256(f"{VERSION} {TARGET} {recipe} {SOURCES}".encode()).hexdigest()
        library = CACHE / f"{key[:24]}.so"
        if not library.exists():
            compile_library(recipe, library)
        call = ctypes.cast(ctypes.CDLL(str(library)).call, ctypes.c_void_p)
        yield Plan(recipe.name(), call.value or 0)
