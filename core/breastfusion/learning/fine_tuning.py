"""A backbone whose last layers are fine-tuned, with radiomics as a second input if asked."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.utils import gen_batches
from sklearn.utils.class_weight import compute_sample_weight

from breastfusion.errors import ModelError
from breastfusion.features.cache import Arrays, digest_of
from breastfusion.features.measurements import RADIOMICS
from breastfusion.features.trunk import TRUNK, Trunk
from breastfusion.learning.base import MulticlassMember
from breastfusion.learning.fitting import Batch, Epoch, Schedule, fit_network
from breastfusion.learning.training_set import (
    Codes,
    Flags,
    Floats,
    Table,
    TrainingSet,
)
from breastfusion.locations import code_digest
from breastfusion.networks.backbones import FEATURE_MAP
from breastfusion.networks.heads import Head
from breastfusion.networks.runtime import CompiledNetwork, keras
from breastfusion.once import BUILDING

Picture = NDArray[np.float32]
_RADIOMICS = "radiomics."
_ROWS_AT_ONCE = 16


@dataclass(eq=False)
class FineTuning(MulticlassMember):
    trunk: Trunk
    head: Head
    schedule: Schedule
    # A transformer of the radiomics block, which keeps all that it learns in `arrays_`.
    radiomics: Any = None
    # Applied anew each epoch, to a trunk that is not reused.
    augment: Callable[[Picture, np.random.Generator], Picture] | None = None
    # Each class weighs as much as any other.
    balanced: bool = False
    # An epoch shows each image once, as one of its tiles or copies at random.
    once_an_image: bool = False

    def fit(
        self,
        X: Table,
        y: Codes,
        sample_weight: Floats | None = None,
        *,
        validation: TrainingSet | None = None,
        groups: Codes | None = None,
        is_copy: Flags | None = None,
        images: Codes | None = None,
    ) -> Self:
        """It stops early on `validation`, if there is one."""
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        weight = weight * compute_sample_weight("balanced" if self.balanced else None, y)
        self.radiomics_ = self.radiomics and clone(self.radiomics)
        if self.radiomics_:
            own = slice(None) if is_copy is None else ~is_copy
            patients = None if groups is None else groups[own]
            self.radiomics_.set_params(random_state=self.random_state)
            self.radiomics_.fit(X[RADIOMICS][own], self.classes.is_positive[y[own]], patients)
        keras.utils.set_random_seed(self.random_state)
        self._build()

        drawn_as = images if self.once_an_image and images is not None else np.arange(len(y))
        count = len(np.unique(drawn_as))
        whole = min(self.schedule.batch, count)
        parts = math.ceil(whole / (self.schedule.at_once or whole))
        size = math.ceil(whole / parts)
        steps = parts * math.ceil(count / (parts * size))

        def batches(epoch: int) -> Iterator[Batch]:
            rng = np.random.default_rng([self.random_state, epoch])
            order = rng.permutation(len(y))
            drawn = rng.permutation(order[np.unique(drawn_as[order], return_index=True)[1]])
            # The last batch is filled from the first: batch norm learns badly from a small one.
            for rows in np.resize(drawn, (steps, size)):
                inputs = self._inputs(X[rows])
                if self.augment:
                    inputs[0] = np.stack([self.augment(picture, rng) for picture in inputs[0]])
                yield inputs, y[rows, None].astype(np.float32), weight[rows]

        data = [*self._content(X), y, weight, drawn_as]
        if validation:
            data += [*self._content(validation.table), validation.target, validation.weight]
        settings = self.trunk, self.head, self.schedule, self.classes, self.random_state
        selected = self.radiomics_.arrays_.values() if self.radiomics_ else ()
        code = code_digest("learning", "networks", "preprocessing", "published")
        losses, binary = keras.losses, len(self.classes_) == 2
        loss = losses.BinaryCrossentropy if binary else losses.SparseCategoricalCrossentropy
        self.history_ = fit_network(
            self.model_,
            self.tuned_,
            loss(from_logits=True),
            self.schedule,
            steps=steps,
            parts=parts,
            batches=batches,
            validate=partial(self._validated, validation) if validation else None,
            key=digest_of(settings, *selected, *data, code),
        )
        # The stored predictions must be those of the weights as they are saved.
        return self._restore(self._arrays())

    def _content(self, X: Table) -> list[NDArray[Any]]:
        return [*X[TRUNK], X[RADIOMICS]] if self.radiomics_ else [*X[TRUNK]]

    def _validated(self, validation: TrainingSet) -> Epoch:
        logits, y = self.logits(validation.table), validation.target
        own = np.take_along_axis(log_softmax(logits, axis=1), y[:, None], axis=1)
        scores, positive = np.nan_to_num(self.classes.log_odds(logits)), validation.positive
        called, auc = scores > 0, 0.5
        if positive.any() and not positive.all():
            auc = roc_auc_score(positive, scores, sample_weight=validation.weight)
        return {
            "validation_loss": float(np.average(-own[:, 0], weights=validation.weight)),
            "validation_auc": float(auc),
            "validation_accuracy": float(np.mean(logits.argmax(axis=1) == y)),
            "false_positives": int((called & ~positive).sum()),
            "false_negatives": int((~called & positive).sum()),
        }

    def _build(self) -> None:
        if keras.backend.backend() != "tensorflow":
            raise ModelError("A fine-tuned model needs Keras' TensorFlow back end.")
        self.backbone_, _, top = self.trunk.build()
        extra = len(self.radiomics_.arrays_["columns"]) if self.radiomics_ else 0
        self.head_ = self.head.build(top.output_shape[-1] + extra, len(self.classes_))
        inputs = [keras.Input(top.input_shape[1:])] + [keras.Input((extra,))] * bool(extra)
        features = top(inputs[0])
        vector = keras.ops.concatenate([keras.ops.mean(features, (1, 2)), *inputs[1:]], -1)
        logits = self.head_(vector)
        self.model_ = keras.Model(inputs, logits)
        self.compiled_ = CompiledNetwork(keras.Model(inputs, [logits, vector, features]))
        layers = [layer for layer in (*top.layers, *self.head_.layers) if layer.trainable]
        self.tuned_ = [variable for layer in layers for variable in layer.weights]

    def _inputs(self, X: Table) -> list[Picture]:
        radiomics = [self.radiomics_.transform(X[RADIOMICS])] if self.radiomics_ else []
        return [block.astype(np.float32) for block in (np.stack([*X[TRUNK]]), *radiomics)]

    def logits(self, X: Table) -> Floats:
        parts = (self._inputs(X[rows]) for rows in gen_batches(len(X), _ROWS_AT_ONCE))
        logits = np.concatenate([self.compiled_(*part)[0] for part in parts]).astype(float)
        return np.hstack([np.zeros_like(logits), logits]) if logits.shape[1] == 1 else logits

    def evidence(self, X: Table) -> Picture:
        """Grad-CAM's sum. The head reads each channel's mean, so the gradient stops there."""
        import tensorflow as tf

        _, vectors, features = self.compiled_(*self._inputs(X))
        vector = tf.constant(vectors)
        with tf.GradientTape() as tape:
            tape.watch(vector)
            log_odds = self._log_odds(self.head_(vector, training=False))
        weights = tape.gradient(log_odds, vector).numpy()[:, : features.shape[-1]]
        return np.einsum("nyxc,nc->nyx", features, weights)

    def flat(self, X: Table) -> keras.Model:
        """From a picture to the log-odds, with the first row's radiomics held fixed."""
        features = keras.layers.Identity(name=FEATURE_MAP)(self.backbone_.output)
        vector = keras.layers.GlobalAveragePooling2D()(features)
        for values in self._inputs(X)[1:]:
            constant = keras.layers.Dense(values.shape[1], kernel_initializer="zeros")
            vector = keras.layers.Concatenate()([vector, constant(vector)])
            constant.bias.assign(values[0])
        return keras.Model([self.backbone_.input], self._log_odds(self.head_(vector)))

    def _log_odds(self, logits: Any) -> Any:
        if logits.shape[-1] == 1:
            return logits
        positive, negative = (
            keras.ops.logsumexp(keras.ops.take(logits, np.flatnonzero(side), 1), 1, keepdims=True)
            for side in (self.classes.is_positive, ~self.classes.is_positive)
        )
        return positive - negative

    def _arrays(self) -> Arrays:
        """Kernels in float16. Biases and variances are few, and can lie beyond its range."""
        arrays = {
            str(index): each.numpy().astype(np.float16 if len(each.shape) > 1 else np.float32)
            for index, each in enumerate(self.tuned_)
        }
        own = self.radiomics_.arrays_ if self.radiomics_ else {}
        return arrays | {_RADIOMICS + name: np.ascontiguousarray(a) for name, a in own.items()}

    def _restore(self, arrays: Arrays) -> Self:
        for index, variable in enumerate(self.tuned_):
            variable.assign(arrays[str(index)].astype(np.float32))
        return self

    def save(self, stem: Path) -> None:
        save_file(self._arrays(), f"{stem}.safetensors")

    def load(self, stem: Path) -> Self:
        arrays = load_file(f"{stem}.safetensors")
        self.radiomics_ = self.radiomics and clone(self.radiomics)
        if self.radiomics_:
            own = [name for name in arrays if name.startswith(_RADIOMICS)]
            self.radiomics_.arrays_ = {name.removeprefix(_RADIOMICS): arrays[name] for name in own}
        with BUILDING:
            self._build()
        return self._restore(arrays)
