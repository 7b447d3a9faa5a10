"""One spelling for each thing that is said of a case. None stands for an unknown word."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from breastfusion.imaging.scan import Modality
from breastfusion.modalities.profile import profile_of

T = TypeVar("T")

# From least to most pressing, as the BI-RADS atlas ranks them for an overall assessment.
_ASSESSMENTS = ("1", "2", "3", "6", "0", "4", "4a", "4b", "4c", "5")
_SIDES = {"l": "L", "left": "L", "r": "R", "right": "R"}
_DENSITIES = dict(zip("1234abcd", "ABCDABCD", strict=True))
_LABELS = {
    "benign": ("b", "0", "benign without callback", "non cancer", "no cancer", "noncancer"),
    "malignant": ("m", "1", "malign", "cancer", "cancerous"),
    "normal": ("n", "healthy"),
}
# Cross-validation does the work of a validation set, so its cases are trained on.
_SPLITS = {
    "train": ("training", "train set", "training set", "val", "valid", "validation"),
    "test": ("testing", "test set", "testing set", "holdout"),
}
_ANSWERS = {True: ("1", "y", "yes"), False: ("0", "n", "no")}


def label(written: str) -> str | None:
    return _one_of(_LABELS, written)


def modality(written: str) -> Modality | None:
    return _one_of({each: profile_of(each).synonyms for each in Modality}, written)


def split(written: str) -> str | None:
    return _one_of(_SPLITS, written)


def answer(written: str) -> bool | None:
    return _one_of(_ANSWERS, written)


def _one_of(choices: Mapping[T, tuple[str, ...]], written: str) -> T | None:
    # A hyphen joins words; before a number it is a minus.
    word = " ".join(re.sub(r"_|-(?=[a-z])|[.,]0+$", " ", written.lower()).split())
    return next((c for c, others in choices.items() if word in (str(c).lower(), *others)), None)


def side(written: str) -> str | None:
    return _SIDES.get(written.lower())


def birads(written: str) -> str | None:
    category = re.sub(r"^bi-?rads|[\s:-]|[.,]0$", "", written.lower())
    return category if category in _ASSESSMENTS else None


def most_pressing(assessments: Iterable[str | None]) -> str | None:
    return max(filter(None, assessments), key=_ASSESSMENTS.index, default=None)


def density(written: str) -> str | None:
    """BI-RADS density as a letter. Before 2013 the same four classes had numbers."""
    return _DENSITIES.get(re.sub(r"^acr\s*|[.,]0$", "", written.lower()))


def magnification(written: str) -> str | None:
    power = re.fullmatch(r"[x×]?\s*(\d+)(?:[.,]0)?\s*[x×]?", written.lower())
    return f"{power[1]}×" if power else written or None
