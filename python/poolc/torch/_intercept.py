"""`intercept`: catches PyTorch's pooling functions, wherever they are called from."""

from collections.abc import Callable
from typing import Any

from torch._C import _len_torch_function_stack
from torch.compiler import is_compiling
from torch.overrides import TorchFunctionMode, _get_current_function_mode

from ._calls import FUNCTIONS
from ._fidelity import stand_in


class Catcher(TorchFunctionMode):
    """Within its `with` block, each call of a PyTorch function on this thread goes to `catch` instead."""

    def catch(self, func: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        raise NotImplementedError

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        return self.catch(func, args, kwargs or {})


class intercept(Catcher):
    """Within `with intercept():` this thread's pooling runs on poolc, be it a module or a function.

    A call whose results would change, or that poolc refuses, stays with PyTorch; with `strict` it raises
    ValueError.
    """

    def __init__(self, *, strict: bool = False) -> None:
        super().__init__()
        self.strict = strict

    def catch(self, func: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        function = FUNCTIONS.get(func)
        if function is not None:
            result = stand_in(function, args, keywords, f"{function.family}{function.rank}d", self.strict)
            if result is not None:
                return result
        return func(*args, **keywords)


def is_intercepting() -> bool:
    """Whether `intercept` is the first to see a call now."""
    if is_compiling() or not _len_torch_function_stack():
        return False
    return isinstance(_get_current_function_mode(), intercept)
