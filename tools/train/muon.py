"""Muon (Jordan et al., 2024). `torch.optim.Muon` iterates in bfloat16, which most CPUs only emulate."""

from collections.abc import Sequence

import torch

MOMENTUM = 0.95
NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.7750, 2.0315


class Muon(torch.optim.Optimizer):
    """Updates have AdamW's root mean square, so `lr` has the same meaning."""

    def __init__(self, matrices: Sequence[torch.Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})
        self._momenta = [torch.zeros_like(matrix) for matrix in matrices]

    @torch.no_grad()
    def step(self) -> None:
        group, (a, b, c) = self.param_groups[0], NEWTON_SCHULZ_COEFFICIENTS
        for matrix, momentum in zip(group["params"], self._momenta, strict=True):
            gradient = matrix.grad.nan_to_num(0, 0, 0)
            update = gradient.lerp(momentum.lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
            update = update / (update.norm() + 1e-12)
            for _ in range(5):
                gram = update @ update.T
                update = torch.addmm(update, torch.addmm(gram, gram, gram, beta=b, alpha=c), update, beta=a)
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.add_(update, alpha=-0.2 * group["lr"] * max(matrix.shape) ** 0.5)
