"""ResNet (He 2016) as timm defines it: it strides on the 3×3 convolution, unlike Keras' own."""

from typing import Any

from breastfusion.networks.convolutional.parts import Parts, layers, padded, relu


def resnet(parts: Parts, x: Any, depths: tuple[int, ...]) -> Any:
    x = parts.convolution(padded(x, "conv1_pad", 3), "conv1_conv", "conv1", 64, 7, 2)
    x = relu(parts.batch_norm(x, "conv1_bn", "bn1"), "conv1_relu")
    x = layers.MaxPooling2D(3, 2, name="pool1_pool")(padded(x, "pool1_pad"))
    for stage, depth in enumerate(depths):
        for block in range(depth):
            name, key = f"conv{stage + 2}_block{block + 1}", f"layer{stage + 1}.{block}"
            stride = 2 if stage > 0 and block == 0 else 1
            x = _bottleneck(parts, x, name, key, 64 * 2**stage, stride)
    return x


def _bottleneck(parts: Parts, x: Any, name: str, key: str, width: int, stride: int) -> Any:
    def convolve(y: Any, number: int, width: int, size: int = 1, stride: int = 1) -> Any:
        own = f"{name}_{number}"
        y = parts.convolution(y, f"{own}_conv", f"{key}.conv{number}", width, size, stride)
        return parts.batch_norm(y, f"{own}_bn", f"{key}.bn{number}")

    y = relu(convolve(x, 1, width), f"{name}_1_relu")
    if stride > 1:
        y = padded(y, f"{name}_2_pad")
    y = convolve(relu(convolve(y, 2, width, 3, stride), f"{name}_2_relu"), 3, 4 * width)
    if x.shape != y.shape:
        x = parts.convolution(x, f"{name}_0_conv", f"{key}.downsample.0", 4 * width, 1, stride)
        x = parts.batch_norm(x, f"{name}_0_bn", f"{key}.downsample.1")
    return relu(layers.Add(name=f"{name}_add")([x, y]), f"{name}_out")
