"""All communication between ranks. Every rank must make the same calls in the same order."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._modes import lasting

# torch imports this later, and its default arguments then keep the group of that moment alive. Its
# threads would outlive `destroy_process_group`, and now and then abort the interpreter's exit.
if dist.is_available() and not dist.is_initialized():
    import torch.distributed.nn

T = TypeVar("T")

_MISTAKES = (ValueError, TypeError, OSError, MemoryError)


class Ring:
    """The ranks of a group in a circle. At step s each rank deals with those s places away."""

    def __init__(self, group: dist.ProcessGroup | None = None) -> None:
        if not (dist.is_available() and dist.is_initialized()):
            raise RuntimeError("call torch.distributed.init_process_group first")
        self.group = group
        self.rank, self.size = dist.get_rank(group), dist.get_world_size(group)
        if self.rank < 0:
            raise ValueError(f"rank {dist.get_rank()} is not a member of the group")
        self.bytes_sent = 0
        self._agreed: set[Hashable] = set()

    def peer(self, step: int) -> int:
        return (self.rank + step) % self.size

    @lasting
    def gather(self, item: T) -> list[T]:
        """Each rank's small item."""
        items = [item] * self.size
        dist.all_gather_object(items, item, self.group)
        return items

    def sum(self, tensor: Tensor) -> Tensor:
        """The sum over ranks, differentiably."""
        return _Sum.apply(self.group, tensor)

    def check_same(self, name: str, description: str) -> None:
        """Compares a description between ranks the first time that it comes up."""
        if (name, description) not in self._agreed:
            first, *others = self.gather(description)
            for rank, other in enumerate(others, start=1):
                if other != first:
                    raise ValueError(f"{name} is {first} on rank 0, but {other} on rank {rank}")
            self._agreed.add((name, description))

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """Raises the first rank's error on all, so that none is left waiting for the others."""
        cause, failure = None, None
        try:
            yield
        except _MISTAKES as error:
            cause = error
            failure = next(kind for kind in _MISTAKES if isinstance(error, kind)), str(error)
        failures = self.gather(failure)
        for rank, found in enumerate(failures):
            if found is not None:
                kind, message = found
                is_general = failures.count(found) == self.size
                raise kind(message if is_general else f"rank {rank}: {message}") from cause

    def exchange(
        self, own: Tensor, outgoing: Callable[[int], Tensor], rows: Sequence[int], direction: int
    ) -> Iterator[Tensor]:
        """Yields `own`, then the rows[s] rows that the rank `direction * s` places back sends.

        One transfer runs while the caller works on a block and the next to go is made.
        """
        transfer = _Transfer(own, [])
        for step in range(1, self.size):
            block = outgoing(step)
            arrived = transfer.wait()
            transfer = self._start(block, rows[step], direction * step)
            yield arrived
            del arrived
        yield transfer.wait()

    def _start(self, outgoing: Tensor, rows: int, distance: int) -> "_Transfer":
        incoming = _native.empty(outgoing, (*outgoing.shape[:-2], rows, outgoing.size(-1)))
        halves = (dist.irecv, incoming, -distance), (dist.isend, outgoing.contiguous(), distance)
        operations = [
            dist.P2POp(call, tensor, group=self.group, group_peer=self.peer(step))
            for call, tensor, step in halves
            if tensor.numel()
        ]
        self.bytes_sent += outgoing.nbytes
        return _Transfer(incoming, operations)


class _Transfer:
    def __init__(self, incoming: Tensor, operations: list[dist.P2POp]) -> None:
        self._incoming, self._operations = incoming, operations
        self._requests = dist.batch_isend_irecv(operations) if operations else []

    def wait(self) -> Tensor:
        while self._requests:
            self._requests.pop().wait()
        self._operations = []  # frees the block that was sent
        return self._incoming


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, group: dist.ProcessGroup | None, tensor: Tensor) -> Tensor:
        ctx.group = group
        total = tensor.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total, group=group)
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return None, _Sum.apply(ctx.group, grad)


def global_mean(losses: Tensor, group: dist.ProcessGroup | None = None) -> Tensor:
    """The mean of all ranks' elements, however unevenly they are spread.

    Each rank's gradient is that of its own elements times the number of ranks, so that the average
    which `DistributedDataParallel` takes is the gradient of this mean.
    """
    total = losses.sum(dtype=torch.float64)
    total, count = Ring(group).sum(torch.stack([total, total.new_tensor(losses.numel())]))
    return (total / count).to(losses.dtype if losses.is_floating_point() else torch.float64)
