"""The linear heads that propose BI-RADS descriptors, and their folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file
from scipy.special import softmax

from breastfusion.cards import check_weights, damaged, models_root, read_card
from breastfusion.once import loaded_once
from breastfusion.records.descriptors import Proposal

FILE_NAME = "descriptors.safetensors"

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Head:
    """As the card's settings have it."""

    terms: tuple[str, ...]
    # As in a `Proposal`.
    agreement: dict[str, tuple[int, int]]


@dataclass(frozen=True, eq=False)
class DescriptorHeads:
    # The crop and backbone of the classifiers whose features they read.
    crop: Mapping[str, Any]
    heads: Mapping[str, Head]
    # By descriptor, a row for each term, whose last weight is the bias.
    weights: Mapping[str, Floats]

    def propose(self, names: Mapping[str, object], features: Floats) -> dict[str, Proposal]:
        """Without the descriptors that have no term good enough to propose."""
        heads = {name: self.heads.get(name) for name in names}
        return {
            name: Proposal(
                dict(zip(head.terms, chances(self.weights[name], features).tolist(), strict=True)),
                head.agreement,
            )
            for name, head in heads.items()
            if head and head.agreement
        }


def chances(weights: Floats, features: Floats) -> NDArray[np.float64]:
    return softmax((features @ weights[:, :-1].T + weights[:, -1]).astype(float), axis=-1)


def load_heads(folder: Path) -> DescriptorHeads:
    check_weights(folder)
    card = read_card(folder)
    try:
        heads = msgspec.convert(card.settings, dict[str, Head])
        return DescriptorHeads((card.spec or {})["crop"], heads, load_file(folder / FILE_NAME))
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise damaged(folder, FILE_NAME) from error


@loaded_once
def shipped_heads(modality: str) -> DescriptorHeads:
    return load_heads(models_root() / f"{modality}-descriptors")
