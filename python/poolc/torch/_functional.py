"""Makes the functions of poolc.torch."""

import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

import torch

from .._views import kind_obstacle
from ._calls import Call
from ._context import forward_is_transformed
from ._fidelity import departure
from ._run import run
from ._shortcut import remember, repeat

P = ParamSpec("P")


def pooling_function(read: Callable[Concatenate[int, P], Call], rank: int) -> Callable[P, Any]:
    name = f"{read.__name__}{rank}d"
    pytorchs = getattr(torch.nn.functional, name)

    def function(*args: P.args, **kwargs: P.kwargs) -> Any:
        arguments = name, args[1:], kwargs
        result = repeat(args[0], arguments) if args else None  # type: ignore[arg-type]
        if result is not None:
            return result
        proxies = [value for value in (*args, *kwargs.values()) if isinstance(value, torch.fx.Proxy)]
        if proxies:
            return proxies[0].tracer.create_proxy("call_function", function, args, kwargs)
        call = read(rank, *args, **kwargs)
        for tensor in call.input, call.indices:
            if tensor is not None and (reason := kind_obstacle(tensor)):
                raise ValueError(f"{name} cannot take this {type(tensor).__name__}: {reason}")
        if not forward_is_transformed():
            result = run(call)
            remember(call, arguments, result)
            return result
        reason = departure(call)
        if reason is not None:
            raise NotImplementedError(
                f"torch.func, forward-mode autograd and tracing need PyTorch's {name}, but {reason}"
            )
        return pytorchs(*args, **kwargs)

    parameters = list(inspect.signature(read).parameters.values())[1:]
    if name == "avg_pool1d":
        parameters.pop()  # PyTorch has no divisor_override in 1-D.
    function.__dict__["__signature__"] = inspect.Signature(parameters)
    function.__name__ = function.__qualname__ = name
    function.__module__ = "poolc.torch"
    function.__doc__ = f"torch.nn.functional.{name} on poolc's kernels."
    return function
