"""The processes that train together under torchrun. Alone, a process is a team of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from inpaint_gui.engine.devices import choose_device


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader validates and writes."""
        return self.rank == 0

    @property
    def spare_cores(self) -> int:
        """For making samples. Training on the CPU leaves none."""
        return 0 if self.device.type == "cpu" else min(12, (os.process_cpu_count() or 1) // self.size)

    def all_reduce_mean(self, values: Tensor) -> None:
        """Replace `values` with their mean over the processes."""
        if self.size > 1:
            distributed.all_reduce(values)
            values.div_(self.size)

    def greatest(self, *values: float) -> list[float]:
        """Each value's maximum over the team, so that all decide alike."""
        if self.size == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return shared.tolist()


@contextmanager
def join_team(device_name: str) -> Iterator[Team]:
    device = choose_device(device_name)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(device)
        return
    if device.type == "cuda":
        device = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(device)
    else:
        device = torch.device("cpu")  # MPS has no collectives
    distributed.init_process_group(distributed.get_default_backend_for_device(device))
    try:
        yield Team(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
