"""Fitting a network epoch by epoch. A stopped run resumes from its last whole epoch."""

import time
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.utils.class_weight import compute_sample_weight
from tqdm import tqdm

from breastfusion.errors import ModelError
from breastfusion.features.cache import ArrayCache, Arrays, from_json, to_json
from breastfusion.learning.training_set import Floats, Table, TrainingSet
from breastfusion.networks.runtime import keras
from breastfusion.networks.schedule import Schedule

Epoch = dict[str, float]
# The network's inputs for some rows of the training set.
Batch = Callable[[NDArray[np.int64], np.random.Generator], list[NDArray[np.float32]]]

_CHECKPOINTS = ArrayCache("checkpoints", limit_bytes=4 * 2**30)


def fit_epochs(
    model: keras.Model,
    tuned: Sequence[keras.Variable],
    training_set: TrainingSet,
    schedule: Schedule,
    *,
    batch: Batch,
    logits: Callable[[Table], Floats],
    key: str,
) -> list[Epoch]:
    """Leaves `tuned` as they were after the epoch with the lowest validation loss."""
    assert training_set.validation is not None
    optimiser = _compile(model, schedule, binary=len(training_set.classes.names) == 2)
    state = [*tuned, *optimiser.variables]
    history: list[Epoch] = []
    best: Arrays = {}
    if saved := _CHECKPOINTS.get(key):
        _assign(state, saved, "last")
        history = from_json(saved["history"])
        best = {name: array for name, array in saved.items() if name.startswith("best")}

    while len(history) < schedule.epochs and _stale_epochs(history) < schedule.patience:
        started = time.process_time()
        epoch = _one_epoch(model, training_set, schedule, batch, len(history))
        epoch |= _validated(logits(training_set.validation.table), training_set.validation)
        if not np.isfinite(list(epoch.values())).all():
            raise ModelError("The training diverged. Lower the rate, with --set learning-rate=…")
        history.append(epoch | {"seconds": time.process_time() - started})
        if _stale_epochs(history) == 0:
            best = _arrays(tuned, "best")
        _CHECKPOINTS.put(key, _arrays(state, "last") | best | {"history": to_json(history)})
    _assign(tuned, best, "best")
    return history


def _compile(model: keras.Model, schedule: Schedule, *, binary: bool) -> keras.Optimizer:
    # Keras' Adam with a weight decay is AdamW.
    optimiser = keras.optimizers.Adam(
        schedule.rate, weight_decay=schedule.weight_decay, clipnorm=schedule.clip_norm
    )
    optimiser.build(model.trainable_variables)
    loss = keras.losses.BinaryCrossentropy if binary else keras.losses.SparseCategoricalCrossentropy
    model.compile(optimiser, loss(from_logits=True))
    return optimiser


def _one_epoch(
    model: keras.Model, training_set: TrainingSet, schedule: Schedule, batch: Batch, done: int
) -> Epoch:
    weight = training_set.weight
    if schedule.class_weights:
        weight = weight * compute_sample_weight("balanced", training_set.target)
    rng = np.random.default_rng([training_set.seed, done])
    size = min(schedule.batch, len(weight))
    steps = -(-len(weight) // size)
    # The last batch is filled from the first, since batch norm learns badly from a small one.
    order = np.resize(rng.permutation(len(weight)), (steps, size))
    rates, losses = [], []
    for step, rows in enumerate(tqdm(order, f"Epoch {done + 1} of {schedule.epochs}", unit="step")):
        rates.append(schedule.rate_at(done + step / steps))
        model.optimizer.learning_rate = rates[-1]
        target = training_set.target[rows, None].astype(np.float32)
        losses.append(model.train_on_batch(batch(rows, rng), target, weight[rows]))
    return {
        "epoch": done + 1,
        "learning_rate": float(np.mean(rates)),
        "loss": float(np.mean(losses)),
    }


def _validated(logits: Floats, validation: TrainingSet) -> Epoch:
    own = np.take_along_axis(log_softmax(logits, axis=1), validation.target[:, None], axis=1)
    called, positive = validation.classes.log_odds(logits) > 0, validation.positive
    return {
        "validation_loss": float(np.average(-own[:, 0], weights=validation.weight)),
        "validation_accuracy": float(np.mean(logits.argmax(axis=1) == validation.target)),
        "false_positives": int((called & ~positive).sum()),
        "false_negatives": int((~called & positive).sum()),
    }


def _stale_epochs(history: Sequence[Epoch]) -> int:
    losses = [epoch["validation_loss"] for epoch in history]
    return len(losses) - 1 - int(np.argmin(losses)) if losses else 0


def _arrays(variables: Sequence[keras.Variable], prefix: str) -> Arrays:
    return {f"{prefix} {index}": each.numpy() for index, each in enumerate(variables)}


def _assign(variables: Sequence[keras.Variable], arrays: Arrays, prefix: str) -> None:
    for index, variable in enumerate(variables):
        variable.assign(arrays[f"{prefix} {index}"].reshape(variable.shape))
