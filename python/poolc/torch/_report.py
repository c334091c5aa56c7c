"""`report`: what `replace` does for each pooling call of a model."""

import timeit
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor, nn

from ._callers import TOO_SLIGHT, gains_too_little
from ._calls import FUNCTIONS, Call
from ._fallback import GPU_KERNELS_ARE_PROVEN, serves_gpu
from ._fidelity import attempt
from ._inductor import has_convolutions, inductor_is_faster
from ._modules import REPLACEMENTS, is_small_call
from ._plan import NoKernel
from ._replace import is_replaced, survey
from ._watch import Sighting, watch

_TIMED_CALLS = 7


class Entry(NamedTuple):
    """One pooling call. The times are in microseconds, and None where there is nothing to time."""

    layer: str
    function: str
    shape: tuple[int, ...]
    reason: str | None
    """Why PyTorch keeps the call, or None if poolc serves it."""
    compiled: bool
    """Whether poolc serves it under torch.compile too."""
    pytorch_us: float | None
    poolc_us: float | None

    @property
    def served(self) -> bool:
        return self.reason is None


def _row(entry: Entry) -> list[str]:
    times = ["-" if time is None else f"{time:.1f}" for time in (entry.pytorch_us, entry.poolc_us)]
    verdict = "poolc" if entry.compiled else "poolc, but Inductor under torch.compile"
    shape = "x".join(map(str, entry.shape))
    return [
        entry.layer,
        entry.function,
        shape,
        *times,
        verdict if entry.served else f"PyTorch: {entry.reason}",
    ]


class Report(list[Entry]):
    """The calls in the order in which they ran. It prints as a table."""

    def __str__(self) -> str:
        rows = [["layer", "function", "input", "PyTorch us", "poolc us", "runs on"], *map(_row, self)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<<>><", widths, strict=True)
            )
            for row in rows
        ]
        total = f"poolc serves {sum(entry.served for entry in self)} of {len(self)} pooling calls"
        return "\n".join([*map(str.rstrip, lines), total])


def _best_time(function: Callable[[], object]) -> float:
    return 1e6 * min(timeit.repeat(function, number=1, repeat=_TIMED_CALLS))


class _Reporter:
    def __init__(self, model: nn.Module) -> None:
        self.entries = Report()
        self.convolutions = has_convolutions(model)
        self.reasons = {id(module): reason for _, module, reason in survey(model, strict=False)}
        self.reasons |= {id(module): None for module in model.modules() if is_replaced(module)}
        self.strict = {id(module) for module in model.modules() if vars(module).get("poolc_strict")}

    def _reason_of_module(self, module: nn.Module, x: Tensor) -> str | None:
        reason = self.reasons[id(module)]
        if reason is not None or id(module) in self.strict:
            return reason
        if is_small_call(module, x):
            return "it is faster at so small a call"
        return TOO_SLIGHT if gains_too_little(module, x) else None

    def _reason_of_modules(self, modules: tuple[nn.Module, ...], x: Tensor) -> str | None:
        reasons = [self._reason_of_module(module, x) for module in modules if id(module) in self.reasons]
        if None in reasons:
            return None
        return (
            reasons[-1] if reasons else "the module's code does not name the function; intercept catches it"
        )

    def _leaves_gpu(self, index: int, modules: tuple[nn.Module, ...]) -> bool:
        return self.strict.isdisjoint(map(id, modules)) and not serves_gpu(index)

    def _serves_compiled(self, module: nn.Module, call: Call) -> bool:
        if type(module) not in REPLACEMENTS or call.indices is not None:
            return False
        return id(module) in self.strict or not inductor_is_faster(call, self.convolutions)

    def note(self, seen: Sighting) -> None:
        func, args, kwargs = seen.invocation.func, seen.invocation.args, seen.invocation.keywords
        x = args[0] if args else kwargs["input"]
        theirs: Callable[[], object] | None = seen.invocation
        ours: Callable[[], object] | None = None
        reason, compiled = None, False
        if isinstance(seen.call, str):
            reason = seen.call
        elif func in FUNCTIONS and x.is_cuda and self._leaves_gpu(x.device.index, seen.modules):
            reason = (
                "poolc has no kernels for this GPU"
                if GPU_KERNELS_ARE_PROVEN
                else "poolc's GPU kernels have not run on hardware"
            )
        elif func in FUNCTIONS:
            ours = partial(attempt, FUNCTIONS[func], args, kwargs)
            try:
                if ours() is None:
                    raise ValueError("tensor subclasses and transforms need PyTorch's operator")
                reason = self._reason_of_modules(seen.modules, x)
            except (ValueError, TypeError, NoKernel) as refusal:
                ours, reason = None, str(refusal)
            compiled = reason is None and self._serves_compiled(seen.modules[-1], seen.call)
        elif hasattr(func, "_qualified_op_name"):  # The model calls poolc.torch itself.
            theirs, ours, compiled = None, seen.invocation, True
        else:
            reason = "it is written as a reduction, and replace takes only pooling modules and functions"
        times = [_best_time(each) if each and x.is_cpu else None for each in (theirs, ours)]
        self.entries.append(Entry(seen.layer, func.__name__, tuple(x.shape), reason, compiled, *times))


def report(model: nn.Module, /, *args: Any, **kwargs: Any) -> Report:
    """Runs `model(*args, **kwargs)` once without gradients, and times each pooling call on its own.

    It tells what `replace` has done to the model, or would do. The model is left as it was.
    """
    reporter = _Reporter(model)
    watch(model, args, kwargs, reporter.note)
    return reporter.entries
