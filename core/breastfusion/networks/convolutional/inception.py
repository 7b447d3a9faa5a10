"""InceptionV3 (Szegedy 2016), and GoogLeNet (Szegedy 2015), from which it grew."""

from dataclasses import replace
from typing import Any

from breastfusion.networks.convolutional.parts import Parts, layers, padded, relu

_ROW, _COLUMN = (1, 7), (7, 1)

# GoogLeNet's widths of: 1×1; the second branch's two convolutions; the third's two; the pool's 1×1.
_MODULES = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}
_POOL_AFTER = {"3b": ("pool3", 3), "4e": ("pool4", 2)}


def inception_v3(parts: Parts, x: Any) -> Any:
    parts = replace(parts, norm_epsilon=1e-3)
    x = _unit(parts, x, "Conv2d_1a_3x3", 32, 3, 2)
    x = _unit(parts, x, "Conv2d_2a_3x3", 32, 3, 1, "valid")
    x = _unit(parts, x, "Conv2d_2b_3x3", 64, 3)
    x = layers.MaxPooling2D(3, 2, name="pool1")(x)
    x = _unit(parts, x, "Conv2d_3b_1x1", 80)
    x = _unit(parts, x, "Conv2d_4a_3x3", 192, 3, 1, "valid")
    x = layers.MaxPooling2D(3, 2, name="pool2")(x)
    for number, (key, width) in enumerate((("5b", 32), ("5c", 64), ("5d", 64))):
        x = _joined(f"mixed{number}", _fine_module(parts, x, f"Mixed_{key}", width))
    x = _joined("mixed3", _first_reduction(parts, x, "Mixed_6a"))
    for number, (key, width) in enumerate((("6b", 128), ("6c", 160), ("6d", 160), ("6e", 192)), 4):
        x = _joined(f"mixed{number}", _middle_module(parts, x, f"Mixed_{key}", width))
    x = _joined("mixed8", _second_reduction(parts, x, "Mixed_7a"))
    for number, key in enumerate(("7b", "7c"), 9):
        x = _joined(f"mixed{number}", _coarse_module(parts, x, f"Mixed_{key}"))
    return x


def _joined(name: str, branches: list[Any]) -> Any:
    return layers.Concatenate(name=name)(branches)


def _chain(parts: Parts, x: Any, key: str, *units: tuple[Any, ...]) -> Any:
    for number, unit in enumerate(units, 1):
        x = _unit(parts, x, f"{key}_{number}", *unit)
    return x


def _pooled(parts: Parts, x: Any, key: str, width: int) -> Any:
    # Torch's average counts the padding, and Keras' "same" does not.
    x = padded(x, f"{key.lower()}_pad")
    x = layers.AveragePooling2D(3, 1, name=f"{key.lower()}_pool")(x)
    return _unit(parts, x, f"{key}.branch_pool", width)


def _fine_module(parts: Parts, x: Any, key: str, pooled_width: int) -> list[Any]:
    return [
        _unit(parts, x, f"{key}.branch1x1", 64),
        _chain(parts, x, f"{key}.branch5x5", (48, 1), (64, 5)),
        _chain(parts, x, f"{key}.branch3x3dbl", (64, 1), (96, 3), (96, 3)),
        _pooled(parts, x, key, pooled_width),
    ]


def _first_reduction(parts: Parts, x: Any, key: str) -> list[Any]:
    return [
        _unit(parts, x, f"{key}.branch3x3", 384, 3, 2),
        _chain(parts, x, f"{key}.branch3x3dbl", (64, 1), (96, 3), (96, 3, 2)),
        layers.MaxPooling2D(3, 2, name=f"{key.lower()}_pool")(x),
    ]


def _middle_module(parts: Parts, x: Any, key: str, width: int) -> list[Any]:
    double = ((width, 1), (width, _COLUMN), (width, _ROW), (width, _COLUMN), (192, _ROW))
    return [
        _unit(parts, x, f"{key}.branch1x1", 192),
        _chain(parts, x, f"{key}.branch7x7", (width, 1), (width, _ROW), (192, _COLUMN)),
        _chain(parts, x, f"{key}.branch7x7dbl", *double),
        _pooled(parts, x, key, 192),
    ]


def _second_reduction(parts: Parts, x: Any, key: str) -> list[Any]:
    factored = ((192, 1), (192, _ROW), (192, _COLUMN), (192, 3, 2))
    return [
        _chain(parts, x, f"{key}.branch3x3", (192, 1), (320, 3, 2)),
        _chain(parts, x, f"{key}.branch7x7x3", *factored),
        layers.MaxPooling2D(3, 2, name=f"{key.lower()}_pool")(x),
    ]


def _coarse_module(parts: Parts, x: Any, key: str) -> list[Any]:
    def forked(y: Any, fork: str) -> Any:
        across = _unit(parts, y, f"{key}.{fork}a", 384, (1, 3))
        down = _unit(parts, y, f"{key}.{fork}b", 384, (3, 1))
        return _joined(f"{key.lower()}_{fork}", [across, down])

    return [
        _unit(parts, x, f"{key}.branch1x1", 320),
        forked(_chain(parts, x, f"{key}.branch3x3", (384, 1)), "branch3x3_2"),
        forked(_chain(parts, x, f"{key}.branch3x3dbl", (448, 1), (384, 3)), "branch3x3dbl_3"),
        _pooled(parts, x, key, 192),
    ]


def googlenet(parts: Parts, x: Any) -> Any:
    """As torchvision defines it: with batch norm, and 3×3 for 5×5."""
    parts = replace(parts, norm_epsilon=1e-3)
    x = _unit(parts, padded(x, "conv1_pad", 3), "conv1", 64, 7, 2)
    x = _unit(parts, _halved(x, "pool1", 3), "conv2", 64)
    x = _halved(_unit(parts, x, "conv3", 192, 3), "pool2", 3)
    for module, widths in _MODULES.items():
        x = _module(parts, x, f"inception{module}", widths)
        if module in _POOL_AFTER:
            x = _halved(x, *_POOL_AFTER[module])
    return x


def _halved(x: Any, name: str, size: int) -> Any:
    """A max pool whose last window may overhang. After a ReLU, zeros cannot win it."""
    overhang = tuple((0, (side - size) % 2) for side in x.shape[1:3])
    x = layers.ZeroPadding2D(overhang, name=f"{name}_pad")(x)
    return layers.MaxPooling2D(size, 2, name=name)(x)


def _module(parts: Parts, x: Any, key: str, widths: tuple[int, ...]) -> Any:
    branches = [_unit(parts, x, f"{key}.branch1", widths[0])]
    for number, (narrow, wide) in enumerate((widths[1:3], widths[3:5]), 2):
        y = _unit(parts, x, f"{key}.branch{number}.0", narrow)
        branches.append(_unit(parts, y, f"{key}.branch{number}.1", wide, 3))
    pooled = layers.MaxPooling2D(3, 1, "same", name=f"{key}_pool")(x)
    branches.append(_unit(parts, pooled, f"{key}.branch4.1", widths[5]))
    return _joined(key, branches)


def _unit(
    parts: Parts,
    x: Any,
    name: str,
    width: int,
    size: int | tuple[int, int] = 1,
    stride: int = 1,
    padding: str = "same",
) -> Any:
    """Convolution, batch norm and ReLU, named after the checkpoint."""
    own = name.lower().replace(".", "_")
    x = parts.convolution(x, f"{own}_conv", f"{name}.conv", width, size, stride, padding=padding)
    return relu(parts.batch_norm(x, f"{own}_bn", f"{name}.bn"), f"{own}_relu")
