"""The arithmetic that verdicts assume, whatever the host process has set torch to."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import torch
from torch import backends

_callers_dtype: ContextVar[torch.dtype | None] = ContextVar("callers_dtype", default=None)
_SWITCHES: tuple[Any, ...] = (
    backends.cuda.matmul,
    *(backends.cudnn.conv, backends.cudnn.rnn),  # type: ignore[attr-defined]
    *(backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn),  # type: ignore[attr-defined]
)


@contextmanager
def full_precision() -> Iterator[None]:
    """Make new tensors float32, keep float32 products from rounding, and leave inference mode.

    Everything is put back afterwards. Nested uses cost next to nothing.
    """
    with ExitStack() as undo:
        if torch.is_inference_mode_enabled():  # its tensors can never have a gradient
            undo.enter_context(torch.inference_mode(False))
        if (dtype := torch.get_default_dtype()) != torch.float32:
            undo.callback(_callers_dtype.reset, _callers_dtype.set(dtype))
            undo.enter_context(_default_dtype(torch.float32))
        root: Any = backends
        if root.fp32_precision not in ("none", "ieee"):  # the switches below follow it, unless set
            undo.callback(setattr, root, "fp32_precision", root.fp32_precision)
            root.fp32_precision = "ieee"
        before = [switch.fp32_precision for switch in _SWITCHES]
        if not {"none", "ieee"}.issuperset(before):
            undo.callback(_restore_switches, before)
            # The older switches must agree with the newer, or reading them raises. It does so
            # already in a process that has set only the newer ones, and they are then left alone.
            with suppress(RuntimeError):
                if (matmul := torch.get_float32_matmul_precision()) != "highest":
                    undo.callback(torch.set_float32_matmul_precision, matmul)
                    torch.set_float32_matmul_precision("highest")
            with suppress(RuntimeError):
                if backends.cudnn.allow_tf32:
                    undo.callback(setattr, backends.cudnn, "allow_tf32", True)
                    backends.cudnn.allow_tf32 = False
            for switch in _SWITCHES:
                switch.fp32_precision = "ieee"
        yield


@contextmanager
def callers_dtype() -> Iterator[None]:
    """Within `full_precision`, give the user's own code the default dtype that it counts on."""
    with _default_dtype(_callers_dtype.get() or torch.get_default_dtype()):
        yield


@contextmanager
def _default_dtype(dtype: torch.dtype) -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


def _restore_switches(values: list[str]) -> None:
    for switch, value in zip(_SWITCHES, values, strict=True):
        switch.fp32_precision = "none"  # follows `torch.backends.fp32_precision`, as it may have
        if switch.fp32_precision != value:
            switch.fp32_precision = value
