"""Makes the replay of a forward pass choose between poolc and PyTorch as the forward pass did.

Activation checkpointing drops the tensors that a forward pass saves, runs it again during the backward pass,
and matches the tensors up by their order. poolc saves other tensors than PyTorch, so one choice made
differently hands each later operator the wrong ones. Yet PyTorch carries neither `intercept` nor a transform
over to the replay.

Every such replay, whichever library it is from, starts in the unpack hook of a `saved_tensors_hooks`. So each
unpack hook is tied to the surroundings in which it was set. PyTorch has no way to ask for that, hence the
wrapper around its function that sets the hooks. Reentrant checkpoints need nothing: they differentiate the
replay alone.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._compile import _disable_dynamo
from torch.overrides import _get_current_function_mode_stack as _modes

from ._context import eager_callback, forward_is_transformed, replaying_forward
from ._intercept import intercept

Unpack = Callable[[Any], Tensor]


def _intercepts() -> list[object]:
    return [mode for mode in _modes() if isinstance(mode, intercept)]


def _set_modes(modes: list[object]) -> None:
    for _ in _modes():
        torch._C._pop_torch_function_stack()
    for mode in modes:
        torch._C._push_on_torch_function_stack(mode)


@_disable_dynamo  # Compiled autograd cannot trace a change of modes.
def _unpack_within(intercepts: list[object], transformed: bool, unpack: Unpack, packed: Any) -> Tensor:
    modes = _modes()
    _set_modes([mode for mode in modes if not isinstance(mode, intercept)] + intercepts)
    try:
        with replaying_forward(transformed):
            return unpack(packed)
    finally:
        _set_modes(modes)


def _tied_to_surroundings(unpack: Unpack) -> Unpack:
    intercepts, transformed = _intercepts(), forward_is_transformed()

    @eager_callback
    def tied(packed: Any) -> Tensor:
        if intercepts or transformed or _intercepts() or forward_is_transformed():
            return _unpack_within(intercepts, transformed, unpack, packed)
        return unpack(packed)

    return tied


def tie_unpack_hooks() -> None:
    push = torch._C._autograd._push_saved_tensors_default_hooks

    @eager_callback
    def push_tied(pack: Callable[[Tensor], Any], unpack: Unpack) -> None:
        # torch.compile inlines a hook that is a traced graph, and knows it by its type.
        push(pack, unpack if isinstance(unpack, torch.fx.GraphModule) else _tied_to_surroundings(unpack))

    torch._C._autograd._push_saved_tensors_default_hooks = push_tied  # type: ignore[assignment]
