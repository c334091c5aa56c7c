from collections.abc import Sequence
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

_Tensors: TypeAlias = tuple[tuple[str, str, tuple[Any, ...]], ...]

version: str

@final
class Kernel:
    def __new__(cls, spec_json: str, cuda_device: int = -1, /) -> Kernel: ...
    def bind(self, input: Sequence[int], /) -> Kernel:
        """This kernel for an x of one shape, with any batch. An open kernel runs only so."""
    def bind_tensor(
        self, shape: Sequence[int], strides: Sequence[int], /
    ) -> tuple[Kernel, tuple[int, ...], tuple[int, ...]] | None:
        """`bind` for a dense N, C, ... tensor, with the shape and strides of y. None for any other."""
    def tensors(self) -> tuple[_Tensors, _Tensors]:
        """Its inputs and its outputs."""
    def run_arrays(self, out: object, threads: int, /, *inputs: object) -> Any:
        """Checks the arrays, and makes the outputs if `out` is None."""

    def run_addresses(self, batch: int, threads: int, stream: int, /, *addresses: int) -> None:
        """Trusts the caller for what lies at the addresses of the inputs and outputs."""

def as_array(source: object, /) -> NDArray[Any]: ...
def check_generator() -> None:
    """Loads the compiler, or raises RuntimeError."""

def counters() -> dict[str, int]: ...
def describe(spec_json: str, /) -> tuple[str, tuple[_Tensors, _Tensors]]:
    """Checks a spec without compiling it. Gives its shape key, its inputs and its outputs."""

def is_usable_name(name: str, /) -> bool: ...
