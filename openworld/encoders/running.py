"""What the pretrained models share when they run."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np


def open_session(model: bytes | str, *, unsigned_weights: bool) -> Any:
    """An ONNX Runtime session. Unsigned 8-bit weights are slower, but right on every CPU."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # official builds report home unless told before they load
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures reach the caller as exceptions
    options.intra_op_num_threads = 1  # `run_all` runs batches side by side instead
    options.add_session_config_entry("session.x64quantprecision", str(int(unsigned_weights)))
    return onnxruntime.InferenceSession(
        model,
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=["SkipLayerNormFusion"],  # the fused kernel is slower than its parts
    )


def run_all[Batch, Result](
    work: Callable[[Batch], Result], batches: Sequence[Batch], side_by_side: bool
) -> list[Result]:
    """Side by side gives each core whole batches, as small matrices split badly. torch has threads of its own."""
    workers = min(len(batches), _cores()) if side_by_side else 1
    if workers <= 1:
        return [work(batch) for batch in batches]
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(work, batches))
    finally:
        pool.shutdown(cancel_futures=True)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    scaled: np.ndarray = vectors / np.maximum(lengths, np.finfo(np.float32).tiny)
    return scaled


def _cores() -> int:
    """Those that this process may use, or as many as OMP_NUM_THREADS allows the other libraries."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return int(asked)
    return os.process_cpu_count() or 1
