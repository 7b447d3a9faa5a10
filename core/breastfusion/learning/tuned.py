"""A backbone whose last layers are fine-tuned, with radiomics as a second input if asked."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from breastfusion.errors import ModelError
from breastfusion.features.cache import digest_of
from breastfusion.features.trunk import TRUNK, Trunk
from breastfusion.learning.epochs import Epoch, fit_epochs
from breastfusion.learning.radiomics_input import RadiomicsInput
from breastfusion.learning.selectors import Selector
from breastfusion.learning.training_set import Classes, Floats, Table, TrainingSet
from breastfusion.locations import code_digest
from breastfusion.networks.backbones import FEATURE_MAP
from breastfusion.networks.heads import Head
from breastfusion.networks.runtime import CompiledNetwork, keras
from breastfusion.networks.schedule import Schedule
from breastfusion.once import BUILDING

Picture = NDArray[np.float32]
_RADIOMICS = "radiomics."
_ROWS_AT_ONCE = 16


@dataclass(frozen=True)
class FineTuning:
    trunk: Trunk
    head: Head
    schedule: Schedule
    selector: Selector | None = None
    # Applied anew each epoch, to a trunk that is not reused.
    augment: Callable[[Picture, np.random.Generator], Picture] | None = None

    def fit(self, training_set: TrainingSet) -> "TunedNetwork":
        assert training_set.validation is not None
        radiomics = RadiomicsInput.fit(training_set, self.selector) if self.selector else None
        keras.utils.set_random_seed(training_set.seed)
        network = TunedNetwork(self, training_set.classes, radiomics)

        def batch(rows: NDArray[np.int64], rng: np.random.Generator) -> list[Picture]:
            inputs = network.inputs(
                {name: block[rows] for name, block in training_set.table.items()}
            )
            if self.augment:
                inputs[0] = np.stack([self.augment(picture, rng) for picture in inputs[0]])
            return inputs

        key = digest_of(
            (
                self.trunk,
                self.head,
                self.schedule,
                self.selector,
                training_set.classes,
                training_set.seed,
            ),
            *(
                a
                for e in (training_set, training_set.validation)
                for a in (*e.table.values(), e.target, e.weight)
            ),
            code_digest("learning", "networks", "preprocessing"),
        )
        network.history = fit_epochs(
            network.model,
            network.tuned,
            training_set,
            self.schedule,
            batch=batch,
            logits=network.logits,
            key=key,
        )
        # The stored predictions must be those of the weights as they are saved.
        network.restore(network.arrays())
        return network

    def load(self, folder: Path, name: str, classes: Classes) -> "TunedNetwork":
        arrays = load_file(folder / f"{name}.safetensors")
        own = {k.removeprefix(_RADIOMICS): v for k, v in arrays.items() if k.startswith(_RADIOMICS)}
        with BUILDING:
            network = TunedNetwork(self, classes, RadiomicsInput(own) if self.selector else None)
        network.restore(arrays)
        return network


class TunedNetwork:
    def __init__(self, settings: FineTuning, classes: Classes, radiomics: RadiomicsInput | None):
        if keras.backend.backend() != "tensorflow":
            raise ModelError("A fine-tuned model needs Keras' TensorFlow back end.")
        self.classes, self._radiomics = classes, radiomics
        self.history: list[Epoch] = []
        self.whole, _, top = settings.trunk.build()
        extra = len(radiomics.columns) if radiomics else 0
        self.head = settings.head.build(top.output_shape[-1] + extra, len(classes.names))
        inputs = [keras.Input(top.input_shape[1:])] + [keras.Input((extra,))] * bool(extra)
        features = top(inputs[0])
        vector = keras.ops.concatenate([keras.ops.mean(features, (1, 2)), *inputs[1:]], -1)
        logits = self.head(vector)
        self.model = keras.Model(inputs, logits)
        self._run = CompiledNetwork(keras.Model(inputs, [logits, vector, features]))
        self.tuned = [
            variable
            for layer in (*top.layers, *self.head.layers)
            if layer.trainable
            for variable in layer.weights
        ]

    def inputs(self, table: Table) -> list[Picture]:
        radiomics = [self._radiomics(table)] if self._radiomics else []
        return [block.astype(np.float32) for block in (table[TRUNK], *radiomics)]

    def logits(self, table: Table) -> Floats:
        starts = range(0, len(table[TRUNK]), _ROWS_AT_ONCE)
        parts = (
            {n: b[start : start + _ROWS_AT_ONCE] for n, b in table.items()} for start in starts
        )
        logits = np.concatenate([self._run(*self.inputs(part))[0] for part in parts]).astype(float)
        return np.hstack([np.zeros_like(logits), logits]) if logits.shape[1] == 1 else logits

    def score(self, table: Table) -> Floats:
        return self.classes.log_odds(self.logits(table))

    def evidence(self, table: Table) -> Picture:
        """Grad-CAM's sum. The head reads each channel's mean, so the gradient stops there."""
        import tensorflow as tf

        _, vectors, features = self._run(*self.inputs(table))
        vector = tf.constant(vectors)
        with tf.GradientTape() as tape:
            tape.watch(vector)
            log_odds = self._log_odds(self.head(vector, training=False))
        weights = tape.gradient(log_odds, vector).numpy()[:, : features.shape[-1]]
        return np.einsum("nyxc,nc->nyx", features, weights)

    def flat(self, table: Table) -> keras.Model:
        """From a picture to the log-odds, with the first row's radiomics held fixed."""
        features = keras.layers.Identity(name=FEATURE_MAP)(self.whole.output)
        vector = keras.layers.GlobalAveragePooling2D()(features)
        for values in self.inputs(table)[1:]:
            constant = keras.layers.Dense(values.shape[1], kernel_initializer="zeros")
            vector = keras.layers.Concatenate()([vector, constant(vector)])
            constant.bias.assign(values[0])
        return keras.Model([self.whole.input], self._log_odds(self.head(vector)))

    def _log_odds(self, logits: Any) -> Any:
        if logits.shape[-1] == 1:
            return logits
        positive, negative = (
            keras.ops.logsumexp(keras.ops.take(logits, np.flatnonzero(side), 1), 1, keepdims=True)
            for side in (self.classes.is_positive, ~self.classes.is_positive)
        )
        return positive - negative

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Kernels in float16. Biases and variances are few, and can lie beyond its range."""
        arrays = {
            str(index): each.numpy().astype(np.float16 if len(each.shape) > 1 else np.float32)
            for index, each in enumerate(self.tuned)
        }
        own = self._radiomics.arrays if self._radiomics else {}
        return arrays | {_RADIOMICS + name: np.ascontiguousarray(a) for name, a in own.items()}

    def restore(self, arrays: dict[str, NDArray[Any]]) -> None:
        for index, variable in enumerate(self.tuned):
            variable.assign(arrays[str(index)].astype(np.float32))

    def save(self, folder: Path, name: str) -> None:
        save_file(self.arrays(), folder / f"{name}.safetensors")
