"""Reuses augmented examples, since making one costs more than training a small network on it."""

from collections.abc import Callable

import torch
from torch import Tensor

MIN_FILL_COUNT = 10


class ReplayBuffer:
    """The last `capacity` batches of `generate_batch`, which is called once for every `reuse_count` batches drawn.

    Row i of a drawn batch is row i of a stored one, so the rows of a batch may be of different kinds.
    """

    def __init__(self, generate_batch: Callable[[], tuple[Tensor, ...]], reuse_count: int, capacity: int = 120) -> None:
        self._generate_batch, self._reuse_count = generate_batch, reuse_count
        self._stores = [torch.zeros(capacity, *tensor.shape, dtype=tensor.dtype) for tensor in generate_batch()]
        self._priorities = torch.zeros(self._stores[0].shape[1], capacity)
        self._draw_count = self._fill_count = 0

    def draw_batch(self) -> list[Tensor]:
        if self._draw_count % self._reuse_count == 0 or self._fill_count < MIN_FILL_COUNT:
            slot = self._fill_count % self._priorities.shape[1]
            for store, tensor in zip(self._stores, self._generate_batch(), strict=True):
                store[slot] = tensor
            self._priorities[:, slot] = 1
            self._fill_count += 1
        self._draw_count += 1
        self._slots, self._rows = torch.multinomial(self._priorities, 1)[:, 0], torch.arange(len(self._priorities))
        return [store[self._slots, self._rows] for store in self._stores]

    def set_priorities(self, priorities: Tensor) -> None:
        """Set how often the examples of the last batch are drawn again. A new example has priority 1."""
        self._priorities[self._rows, self._slots] = priorities
