"""A training step as a CUDA graph. Python takes longer to launch the step's kernels than a fast GPU to run them."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from inpaint_trainer.data import Sample
from inpaint_trainer.objective import Losses

WARMUP_STEP_COUNT = 3  # compilation, cuDNN's search and the optimizers' state must precede the capture


class CudaGraphStep:
    """Calls `run_step` for the first few batches, then captures it, and replays it for each later batch.

    `run_step` must launch the same operations on the same tensors each time, and never read a value from the device.
    """

    def __init__(self, run_step: Callable[[Sample], Losses], device: torch.device) -> None:
        gc.collect()  # frees earlier graphs, whose destruction during a capture would fail it
        self._run_step = run_step
        self._device = device
        self._stream = torch.cuda.Stream(device)  # the default stream cannot be captured
        self._graph = torch.cuda.CUDAGraph()
        self._inputs: Sample | None = None
        self._outputs: Losses = {}
        self._step_count = 0

    def __call__(self, batch: Sample) -> Losses:
        """Return the step's terms, which the next call overwrites."""
        if self._inputs is None:
            self._inputs = Sample(*(torch.empty_like(part) for part in batch))
        for destination, part in zip(self._inputs, batch, strict=True):
            destination.copy_(part)
        with torch.cuda.device(self._device):
            if self._step_count < WARMUP_STEP_COUNT:
                self._run_warmup_step(self._inputs)
            else:
                if self._step_count == WARMUP_STEP_COUNT:
                    self._capture_step(self._inputs)
                self._graph.replay()
        self._step_count += 1
        return self._outputs

    def _run_warmup_step(self, inputs: Sample) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self._stream), _enable_cudnn_benchmark():
                self._outputs = self._run_step(inputs)
        finally:
            torch.cuda.current_stream().wait_stream(self._stream)

    def _capture_step(self, inputs: Sample) -> None:
        # In thread-local mode, a CUDA call from another thread, such as a data loader's, does not fail the capture.
        capture = torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local")
        with _enable_cudnn_benchmark(), capture:
            self._outputs = self._run_step(inputs)


@contextmanager
def _enable_cudnn_benchmark() -> Iterator[None]:
    """The search for the fastest convolutions pays only for the shapes that are replayed."""
    was_enabled = torch.backends.cudnn.benchmark
    torch.backends.cudnn.benchmark = True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = was_enabled
