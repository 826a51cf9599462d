"""Deep SVDD as a scikit-learn outlier detector."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from openworld.oneclass import scaling
from openworld.oneclass.detector import Detector, NonNegative, Positive, Seed, Sizes
from openworld.oneclass.embedding import embed

_TABLE_WIDTHS = (128, 64, 32)
# With no biases φ(0) = 0, so centred rows would make the most typical one an anomaly. Their mean goes here instead.
_TABLE_MEAN = 2.0
# On tables an autoencoder start lowered the AUC: it shrinks the directions of least variance, where anomalies show.
_IMAGE_PRETRAIN_EPOCHS, _TABLE_PRETRAIN_EPOCHS = 10, 0
# At the paper's batch size, a few hundred items would get too few steps to learn anything.
_LEAST_STEPS_PER_EPOCH, _BATCH_SIZES = 10, (16, 200)
# The paper's LeNets, as filters and widths: for MNIST and for CIFAR-10.
_GREY_LENET, _COLOUR_LENET = ((8, 4), (32,)), ((32, 64, 128), (128,))


@dataclass(kw_only=True, eq=False, repr=False)
class DeepSVDD(Detector):
    """Learns a network φ that maps normal items close to a fixed centre c. The score is ‖φ(x) − c‖².

    From Ruff et al., "Deep One-Class Classification", ICML 2018. Tables get an MLP and images a LeNet.

    Args:
        objective: "one-class" pulls in every item. "soft-boundary" pulls only on the ν share outside the sphere.
        nu: The share of training items left outside the sphere, which `predict` calls anomalies.
        widths: Units of the dense layers, the last being φ's dimensions. None picks them by the kind of item.
        filters: For images, the filters of each 5×5 convolution. None takes the paper's, for grey or for colour.
        epochs: Passes over the items. Far more than the default make φ ignore ever more of its input.
        pretrain_epochs: Passes as an autoencoder before that. None takes 10 for images and 0 for tables.
        batch_size: Items per step of Adam. None takes the paper's 200, or fewer if that makes under 10 steps a pass.
        learning_rate: Adam's; the last 40% of each stage runs at a tenth of it.
        weight_decay: The paper's λ.
        random_state: Makes a fit repeatable on one machine.

    >>> normal = np.random.default_rng(0).normal([20, 3000], [1, 100], (500, 2))
    >>> DeepSVDD(random_state=0).fit(normal).predict([[20, 3000], [35, 3000]]).tolist()
    [1, -1]
    """

    objective: Literal["one-class", "soft-boundary"] = "one-class"
    nu: Annotated[float, Field(gt=0, le=1)] = 0.05
    widths: Sizes | None = None
    filters: Sizes | None = None
    epochs: NonNegativeInt = 20
    pretrain_epochs: NonNegativeInt | None = None
    batch_size: PositiveInt | None = None
    learning_rate: Positive = 1e-3
    weight_decay: NonNegative = 1e-6
    random_state: Seed = None

    def _fit(self, items: np.ndarray, rng: np.random.Generator) -> None:
        from openworld.oneclass import sphere, training

        items = _normalised(items)
        scale = scaling.standard(items, mean=_TABLE_MEAN) if items.ndim == 2 else scaling.unit_range(items)
        scaled = scaling.scaled(items, scale)
        inputs = training.to_tensor(scaled)
        phi = sphere.draw_phi(items.shape[1:], *self._layers(items), rng)
        batch_size = self.batch_size or int(np.clip(len(items) // _LEAST_STEPS_PER_EPOCH, *_BATCH_SIZES))
        schedule = training.Schedule(self.epochs, batch_size, self.learning_rate, self.weight_decay)
        sphere.pretrain(phi, inputs, replace(schedule, epochs=self._pretrain_epochs(items)), rng)

        centre = sphere.first_pass_centre(phi, inputs)
        if self.objective == "one-class":
            sphere.contract(phi, inputs, centre.expand(len(inputs), -1), schedule, rng)
        else:
            sphere.contract_softly(phi, inputs, centre, self.nu, schedule, rng)
        self.arrays_ = scale | training.weights_of(phi) | {"centre": training.to_array(centre)}
        self._set_offset(self._squared_distances(scaled), self.nu)

    def _strangeness(self, items: np.ndarray) -> np.ndarray:
        return self._squared_distances(scaling.scaled(_normalised(items), self.arrays_))

    def _squared_distances(self, scaled: np.ndarray) -> np.ndarray:
        offsets = embed(self.arrays_, scaled).astype(np.float64, copy=False) - self.arrays_["centre"]
        return np.asarray(np.einsum("nk,nk->n", offsets, offsets))

    def _pretrain_epochs(self, items: np.ndarray) -> int:
        default = _TABLE_PRETRAIN_EPOCHS if items.ndim == 2 else _IMAGE_PRETRAIN_EPOCHS
        return default if self.pretrain_epochs is None else self.pretrain_epochs

    def _layers(self, items: np.ndarray) -> tuple[Sizes, Sizes]:
        if items.ndim == 2:
            return (), self.widths or _TABLE_WIDTHS
        filters, widths = _GREY_LENET if items.shape[1] == 1 else _COLOUR_LENET
        return self.filters or filters, self.widths or widths


def _normalised(items: np.ndarray) -> np.ndarray:
    return items if items.ndim == 2 else scaling.contrast_normalised(items)
