"""The one loop that trains a Keras network. A stopped run resumes from its last whole epoch.

Keras' own `fit` cannot resume with its best weights and its count of stale epochs.
"""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any, Literal

import numpy as np
from tqdm import tqdm

from breastfusion.errors import ModelError
from breastfusion.features.cache import ArrayCache, Arrays, from_json, to_json
from breastfusion.networks.runtime import keras

Epoch = dict[str, float]
# Inputs, targets, and sample weights if there are any.
Batch = tuple[Any, ...]

_CHECKPOINTS = ArrayCache("checkpoints", limit_bytes=4 * 2**30)
_WARM_UP = 0.1


@dataclass(frozen=True, kw_only=True)
class Schedule:
    epochs: int
    batch: int
    # The highest that the learning rate gets.
    rate: float
    shape: Literal["constant", "cyclical", "cosine", "warm-up and cosine"] = "constant"
    cycle_epochs: int = 10
    # Epochs without a lower validation loss, after which it stops.
    patience: int = 5
    # A higher AUC counts in its place. On a few patients the loss rises as soon as the network
    # grows sure of itself, which calibration undoes.
    stops_on_auc: bool = False
    weight_decay: float | None = None
    clip_norm: float | None = None
    # A larger batch goes through in parts of at most this size, whose gradients are averaged.
    at_once: int | None = None

    def rate_at(self, epoch: float) -> float:
        done = epoch / self.epochs
        if self.shape == "warm-up and cosine":
            if done < _WARM_UP:
                return self.rate * (0.05 + 0.95 * done / _WARM_UP)
            done = (done - _WARM_UP) / (1 - _WARM_UP)
        if self.shape == "cyclical":
            # Smith's triangle, from a tenth of the rate and back.
            height = 1 - abs(2 * (epoch / self.cycle_epochs % 1) - 1)
            return self.rate * (0.1 + 0.9 * height)
        return self.rate * (1 if self.shape == "constant" else (1 + math.cos(math.pi * done)) / 2)


def fit_network(
    model: keras.Model,
    tuned: Sequence[keras.Variable],
    loss: Any,
    schedule: Schedule,
    *,
    steps: int,
    batches: Callable[[int], Iterable[Batch]],
    validate: Callable[[], Epoch] | None = None,
    key: str,
    parts: int = 1,
    title: str = "Epoch {} of {}",
) -> list[Epoch]:
    """`batches` gives each epoch's `steps` batches, and `key` covers all that decides the outcome.
    The weights change after every `parts` of them. It leaves `tuned` as after the epoch that
    validated best, or else the last."""
    # Keras' Adam with a weight decay is AdamW.
    optimiser = keras.optimizers.Adam(
        schedule.rate,
        weight_decay=schedule.weight_decay,
        clipnorm=schedule.clip_norm,
        gradient_accumulation_steps=parts if parts > 1 else None,
    )
    optimiser.build(model.trainable_variables)
    model.compile(optimiser, loss)
    state = [*tuned, *optimiser.variables]
    history: list[Epoch] = []
    best: Arrays = {}
    if saved := _CHECKPOINTS.get(key):
        _assign(state, saved, "last")
        history = from_json(saved["history"])
        best = {name: array for name, array in saved.items() if name.startswith("best")}

    stale = partial(_stale_epochs, history, on_auc=schedule.stops_on_auc)
    while (done := len(history)) < schedule.epochs and stale() < schedule.patience:
        started, rates, losses = time.process_time(), [], []
        progress = tqdm(batches(done), title.format(done + 1, schedule.epochs), steps, unit="step")
        for step, batch in enumerate(progress):
            rates.append(schedule.rate_at(done + (step - step % parts) / steps))
            optimiser.learning_rate = rates[-1]
            losses.append(_train_on(model, batch))
        epoch: Epoch = {"epoch": done + 1, "learning_rate": fmean(rates), "loss": fmean(losses)}
        if validate:
            epoch |= validate()
            if not np.isfinite(list(epoch.values())).all():
                raise ModelError(
                    "The training diverged. Lower the rate, with --set learning-rate=…"
                )
        history.append(epoch | {"seconds": time.process_time() - started})
        if stale() == 0:
            best = _arrays(tuned, "best")
        _CHECKPOINTS.put(key, _arrays(state, "last") | best | {"history": to_json(history)})
    _assign(tuned, best, "best")
    return history


def _train_on(model: keras.Model, batch: Batch) -> float:
    """The batch's loss without the penalty on the weights, as the validation loss is."""
    penalty = float(sum(model.losses))
    return model.train_on_batch(*batch, return_dict=True)["loss"] - penalty


def _stale_epochs(history: Sequence[Epoch], *, on_auc: bool) -> int:
    ranks = [
        (-epoch["validation_auc"] if on_auc else 0, epoch["validation_loss"])
        for epoch in history
        if "validation_loss" in epoch
    ]
    return len(ranks) - 1 - ranks.index(min(ranks)) if ranks else 0


def _arrays(variables: Sequence[keras.Variable], prefix: str) -> Arrays:
    return {f"{prefix} {index}": each.numpy() for index, each in enumerate(variables)}


def _assign(variables: Sequence[keras.Variable], arrays: Arrays, prefix: str) -> None:
    for index, variable in enumerate(variables):
        variable.assign(arrays[f"{prefix} {index}"].reshape(variable.shape))
