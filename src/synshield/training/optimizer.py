"""Adam that touches only the embedding rows that a batch used."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
import torch.distributed as distributed
from torch import Tensor
from torch.optim.adam import adam


def mean_over_processes(weight: Tensor) -> Tensor:
    """Average an embedding's gradient by dense collectives, and keep it sparse.

    The result lists each row that any process used, even where its gradient is 0.
    """
    gradient = weight.grad
    assert gradient is not None
    if not gradient.is_sparse:  # the weight is tied to another layer
        distributed.all_reduce(gradient)
        return gradient / distributed.get_world_size()
    own = gradient.coalesce()
    used = weight.new_zeros(len(weight)).index_fill_(0, own.indices()[0], 1)
    distributed.all_reduce(used)
    rows = used.nonzero().squeeze(1)
    values = weight.new_zeros(len(rows), weight.shape[1])
    values[torch.searchsorted(rows, own.indices()[0])] = own.values()
    distributed.all_reduce(values)
    values /= distributed.get_world_size()
    return torch.sparse_coo_tensor(
        rows[None], values, weight.shape, is_coalesced=True, check_invariants=False
    )


class RowAdam(torch.optim.Optimizer):
    """AdamW for dense gradients; for sparse ones, the same update on the listed rows alone.

    One optimiser for both lets Lightning step it, where `Adam` plus `SparseAdam` would not.
    """

    def __init__(self, params: Iterable[Any], lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for parameter in group["params"]:
                    if parameter.grad is not None:
                        self._update(parameter, parameter.grad, group)
        return loss

    def _update(self, parameter: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state = self.state[parameter]
        if not state:
            state["step"] = torch.zeros(())
            state["mean"], state["square"] = (
                torch.zeros_like(parameter),
                torch.zeros_like(parameter),
            )
        state["step"] = state["step"].to(parameter.device)  # the fused kernel wants it there
        whole = touched = [parameter, state["mean"], state["square"]]
        if sparse := gradient.is_sparse:
            gradient = gradient.coalesce()
            rows, gradient = gradient.indices()[0], gradient.values()
            touched = [tensor.index_select(0, rows) for tensor in whole]
        adam(
            [touched[0]],
            [gradient],
            [touched[1]],
            [touched[2]],
            [],
            [state["step"]],
            fused=True,
            decoupled_weight_decay=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-8,
            maximize=False,
        )
        if sparse:
            for tensor, updated in zip(whole, touched, strict=True):
                tensor.index_copy_(0, rows, updated)
