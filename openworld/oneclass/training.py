"""Runs the networks: the device, the training loop and inference.

A network is a function of a dict of tensors. Every random draw comes from the caller's NumPy generator, so training
is seeded on any device and in any thread, and torch's global random state is never read or changed.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

Weights = dict[str, Tensor]

# Inference takes this many input values at a time, which keeps a convolution's maps within tens of megabytes.
_VALUES_AT_ONCE = 2**18
_FEW_ROWS = 1_024  # one thread gets through them in milliseconds
# As in the Deep SVDD paper: the last 40% of training runs at a tenth of the learning rate.
_FINE_TUNING_FROM, _FINE_TUNING_RATE = 0.6, 0.1
_BATCH_NORM_EPSILON = 1e-4
_VALUES_TO_SETTLE = 2**21  # a few hundred colour images of 32 × 32


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0


@cache
def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def to_tensor(array: np.ndarray) -> Tensor:
    """A float32 copy on the device. Images and filters get the layout in which convolutions are fastest."""
    tensor = torch.from_numpy(np.array(array, np.float32, order="C")).to(device())
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor


def to_tensors(arrays: Mapping[str, np.ndarray]) -> Weights:
    return {name: to_tensor(array) for name, array in arrays.items()}


def to_arrays(weights: Weights) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in weights.items()}


def draw(rng: np.random.Generator, *shape: int) -> Tensor:
    """A trainable weight of shape (outputs, inputs, ...), drawn as torch's own layers draw theirs."""
    bound = math.prod(shape[1:]) ** -0.5
    return to_tensor(rng.uniform(-bound, bound, shape)).requires_grad_()


def new_moments(channels: int) -> Tensor:
    """The state of one `batch_norm`: a row of means and a row of variances."""
    return to_tensor(np.stack([np.zeros(channels), np.ones(channels)]))


def batch_norm(maps: Tensor, moments: Tensor, training: bool) -> Tensor:
    """Batch normalisation with no learned scale or bias. `moments` keeps those of the latest training batch."""
    has_variance = maps.numel() > maps.shape[1]
    return functional.batch_norm(
        maps, moments[0], moments[1], training=training and has_variance, momentum=1, eps=_BATCH_NORM_EPSILON
    )


def settling_batch(inputs: Tensor, views: int = 1) -> Tensor:
    """One large batch to end training on. A running average would lag behind the weights after a short training."""
    return inputs[:: math.ceil(views * inputs.numel() / _VALUES_TO_SETTLE)]


def fast_products(learning: bool) -> torch.autocast:
    """bfloat16 while learning, where the hardware multiplies it natively. Scores never use it."""
    return torch.autocast(device().type, torch.bfloat16, enabled=learning and _has_bfloat16())


@cache
def _has_bfloat16() -> bool:
    if device().type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def epochs_of_descent(
    weights: list[Tensor], loss: Callable[[Tensor], Tensor], count: int, schedule: Schedule, rng: np.random.Generator
) -> Iterator[int]:
    """Adam on `loss(rows)` over shuffled batches of `count` rows. Yields the number of each finished epoch."""
    trained = [weight for weight in weights if weight.requires_grad]
    means, squares = ([torch.zeros_like(weight) for weight in trained] for _ in range(2))
    steps = [torch.zeros((), device=device()) for _ in trained]
    batches = math.ceil(count / schedule.batch_size)
    for epoch in range(schedule.epochs):
        order = torch.from_numpy(rng.permutation(count)).to(device())
        for batch, rows in enumerate(order.tensor_split(batches)):
            with torch.enable_grad():
                gradients = list(torch.autograd.grad(loss(rows), trained))
            fine_tuning = epoch + batch / batches >= _FINE_TUNING_FROM * schedule.epochs
            # torch.optim.Adam would import the compiler, which takes longer than most of these fits.
            with torch.no_grad():
                adam(
                    trained,
                    [_laid_out_like(weight, gradient) for weight, gradient in zip(trained, gradients, strict=True)],
                    means,
                    squares,
                    [],
                    steps,
                    fused=True,
                    amsgrad=False,
                    beta1=0.9,
                    beta2=0.999,
                    lr=schedule.learning_rate * (_FINE_TUNING_RATE if fine_tuning else 1),
                    weight_decay=schedule.weight_decay,
                    eps=1e-8,
                    maximize=False,
                )
        yield epoch + 1


def descend(
    weights: list[Tensor], loss: Callable[[Tensor], Tensor], count: int, schedule: Schedule, rng: np.random.Generator
) -> None:
    for _ in epochs_of_descent(weights, loss, count, schedule, rng):
        pass


def _laid_out_like(weight: Tensor, gradient: Tensor) -> Tensor:
    """Fused Adam walks memory in order, so it needs the same strides on both."""
    return gradient if gradient.stride() == weight.stride() else torch.empty_like(weight).copy_(gradient)


@torch.no_grad()
def infer(network: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    rows = max(1, _VALUES_AT_ONCE // math.prod(inputs.shape[1:]))
    # A stream's small batches alternate with numpy's work, and torch's idle threads would spin on the cores it needs.
    with _openmp().limit(limits=1 if len(inputs) <= _FEW_ROWS else None):
        return torch.cat([network(batch) for batch in torch.split(inputs, rows)])


@cache
def _openmp() -> ThreadpoolController:
    """Its limits hold for the calling thread only."""
    return ThreadpoolController().select(user_api="openmp")
