"""Adam for a model with both dense weights and a table that has sparse gradients."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class LazyAdam(torch.optim.Optimizer):
    """Touches only the rows that have a gradient, as `SparseAdam` does, but with a fused kernel."""

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, defaults={})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self._update(parameter, parameter.grad, group["lr"])

    def _update(self, parameter: Tensor, gradient: Tensor, rate: float) -> None:
        state = self.state[parameter]
        if not state:
            state["step"] = parameter.new_zeros(())
            state["mean"], state["square"] = (torch.zeros_like(parameter) for _ in range(2))
        tensors = [parameter, state["mean"], state["square"]]
        if not gradient.is_sparse:
            _adam(tensors, gradient, state["step"], rate)
            return
        gradient = gradient.coalesce()
        rows = gradient.indices()[0]
        touched = [tensor.index_select(0, rows) for tensor in tensors]
        _adam(touched, gradient.values(), state["step"], rate)
        for tensor, new_rows in zip(tensors, touched, strict=True):
            tensor.index_copy_(0, rows, new_rows)


def _adam(tensors: list[Tensor], gradient: Tensor, step: Tensor, rate: float) -> None:
    weights, mean, square = tensors
    adam(
        [weights],
        [gradient.contiguous()],
        [mean],
        [square],
        [],
        [step],
        fused=True,
        amsgrad=False,
        beta1=0.9,
        beta2=0.999,
        lr=rate,
        weight_decay=0.0,
        eps=1e-8,
        maximize=False,
    )
