"""What the torch networks share: the device, layers made from stored weights, the training loop and inference.

Every random draw comes from the caller's NumPy generator, so training is seeded on any device and in any thread.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn
from torch.optim.adam import adam

Loss = Callable[[Tensor], Tensor]  # of a batch's row numbers

# Inference takes this many input values at a time, which keeps a convolution's maps within tens of megabytes.
_VALUES_AT_ONCE = 2**18
_FEW_ROWS = 1_024  # one thread gets through them in milliseconds
# As in the Deep SVDD paper: the last 40% of training runs at a tenth of the learning rate.
_FINE_TUNING_FROM, _FINE_TUNING_RATE = 0.6, 0.1
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}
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


def to_array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().contiguous().numpy()


def linear(matrix: np.ndarray) -> nn.Linear:
    layer = nn.Linear(matrix.shape[1], len(matrix), bias=False, device="meta")
    layer.weight = nn.Parameter(to_tensor(matrix))
    return layer


def convolution(kernel: np.ndarray, stride: int = 1) -> nn.Conv2d:
    outputs, inputs, size, _ = kernel.shape
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False, device="meta")
    layer.weight = nn.Parameter(to_tensor(kernel))
    return layer


class BatchNorm(nn.Module):
    """With no learned scale or bias. It keeps the moments of the latest batch in which a channel had two values."""

    def __init__(self, moments: np.ndarray) -> None:
        super().__init__()
        self.moments = nn.Buffer(to_tensor(moments))

    def forward(self, maps: Tensor) -> Tensor:
        learning = self.training and maps.numel() > maps.shape[1]
        means, variances = self.moments
        return nn.functional.batch_norm(maps, means, variances, training=learning, momentum=1, eps=1e-4)


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    weights: dict[str, np.ndarray] = {}
    for name, kind in (("conv", nn.Conv2d), ("moments", BatchNorm), ("dense", nn.Linear)):
        found = [tensor for one in network.modules() if isinstance(one, kind) for tensor in one.state_dict().values()]
        weights |= {f"{name}{layer}": to_array(tensor) for layer, tensor in enumerate(found)}
    return weights


def fast_products(learning: bool) -> torch.autocast:
    """bfloat16 while learning, where the hardware multiplies it natively. Scores never use it."""
    return torch.autocast(device().type, torch.bfloat16, enabled=learning and _has_bfloat16())


@cache
def _has_bfloat16() -> bool:
    if device().type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def descend(
    network: nn.Module,
    loss: Loss,
    count: int,
    schedule: Schedule,
    rng: np.random.Generator,
    after_epoch: Callable[[int], None] = lambda finished: None,
) -> None:
    """Adam on `loss` over shuffled batches of `count` rows.

    It is torch's functional Adam: the class imports torch's compiler, which takes longer than most of these fits.
    """
    weights: list[Tensor] = list(network.parameters())
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    steps = [torch.zeros((), device=device()) for _ in weights]
    batches = math.ceil(count / schedule.batch_size)
    for epoch in range(schedule.epochs):
        network.train()
        for batch, rows in enumerate(torch.from_numpy(rng.permutation(count)).to(device()).tensor_split(batches)):
            network.zero_grad()
            with torch.enable_grad():
                torch.autograd.backward(loss(rows))
            fine_tuning = epoch + batch / batches >= _FINE_TUNING_FROM * schedule.epochs
            lr = schedule.learning_rate * (_FINE_TUNING_RATE if fine_tuning else 1)
            gradients = [weight.grad for weight in weights if weight.grad is not None]
            with torch.no_grad():
                adam(weights, gradients, means, squares, [], steps, lr=lr, weight_decay=schedule.weight_decay, **_ADAM)
        after_epoch(epoch + 1)


@torch.no_grad()
def settle(network: nn.Module, inputs: Tensor, views: int = 1) -> None:
    """Sets the batch norms from one large batch. A running average would lag behind after a short training."""
    if inputs.ndim == 4:
        network.train()(inputs[:: math.ceil(views * inputs.numel() / _VALUES_TO_SETTLE)])


@torch.no_grad()
def infer(network: nn.Module, inputs: Tensor) -> Tensor:
    rows = max(1, _VALUES_AT_ONCE // math.prod(inputs.shape[1:]))
    # A stream's small batches alternate with numpy's work, and torch's idle threads would spin on the cores it needs.
    with _openmp().limit(limits=1 if len(inputs) <= _FEW_ROWS else None):
        return torch.cat(list(map(network.eval(), torch.split(inputs, rows))))


@cache
def _openmp() -> ThreadpoolController:
    """Its limits hold for the calling thread only."""
    return ThreadpoolController().select(user_api="openmp")
