"""ConvNeXt's one layer that Keras lacks. Importing this loads the back end."""

from typing import Any

from breastfusion.networks.runtime import keras


@keras.saving.register_keras_serializable("breastfusion")
class LayerScale(keras.Layer):
    def build(self, shape: tuple[Any, ...]) -> None:
        self.gamma = self.add_weight(shape[-1:], keras.initializers.Constant(1e-6), name="gamma")

    def call(self, x: Any) -> Any:
        return x * self.gamma

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return shape
