"""Which of the four standard views a file is, by its header or else by its name."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from breastfusion.imaging.dicom.tags import VIEW_CODES
from breastfusion.imaging.scan import Tags

SIDES = {"R": "Right", "L": "Left"}


class ViewPosition(NamedTuple):
    side: str
    projection: str

    def __str__(self) -> str:
        return f"{SIDES[self.side]} {self.projection}"


# In hanging order: the reader faces the woman, so her right breast is on the left.
STANDARD_VIEWS = tuple(
    ViewPosition(side, projection) for projection in ("CC", "MLO") for side in SIDES
)

_SIDE, _VIEW = "RIGHT|LEFT|RT|LT|R|L", "|".join(VIEW_CODES)
# A lone R or L may be an initial, so it counts only beside the view.
_SIDE_WORDS = (
    rf"\b({_SIDE}) ?(?:{_VIEW})\b",
    rf"\b(?:{_VIEW}) ?({_SIDE})\b",
    r"\b(RIGHT|LEFT)\b",
)
_VIEW_WORD = rf"\b(?:{_SIDE})?({_VIEW})(?:{_SIDE})?\b"
_PATIENT = re.compile(r"\b(?:P|PT|PAT|PID|PATIENT|CASE|SUBJECT|MRN|ID) (\d+)")


@dataclass(frozen=True)
class Positioning:
    place: ViewPosition | None
    # Where the place came from, or why there is none, to follow "Placed" or "Not placed:".
    basis: str
    # The name says otherwise, and the header was believed.
    disputed: bool = False


def positioning_of(name: str, tags: Tags) -> Positioning:
    stated = tags.laterality, tags.view
    named = _named(name)
    disputed = any(
        tag and said and tag not in said for tag, said in zip(stated, named, strict=True)
    )
    if stated in STANDARD_VIEWS:
        return Positioning(ViewPosition(*stated), "by its header", disputed)
    if tags.laterality not in ("", *SIDES) or tags.view not in ("", "CC", "MLO"):
        return Positioning(None, "its header gives none of the four standard views")
    if disputed:
        return Positioning(None, "its header and its name disagree")
    if any(len(said) > 1 for said in named):
        return Positioning(None, "its name gives more than one side or view")
    side, view = (tag or "".join(said) for tag, said in zip(stated, named, strict=True))
    if (side, view) in STANDARD_VIEWS:
        return Positioning(
            ViewPosition(side, view), "by header and name" if any(stated) else "by its name"
        )
    if side and view:
        return Positioning(None, "its name gives none of the four standard views")
    lacking = " and ".join(word for word, known in (("side", side), ("view", view)) if not known)
    return Positioning(None, f"neither header nor name gives its {lacking}")


def patient_in(name: str) -> int | None:
    """The number in a name such as P_00004_LEFT_CC. A bare number may only count the files."""
    found = _PATIENT.search(_words(name))
    return int(found[1]) if found else None


def rest_of(name: str) -> str:
    """What a name says apart from side, view and extension."""
    words = _words(re.sub(r"\.[A-Za-z]{3,5}$", "", name))
    return " ".join(re.sub(rf"{_VIEW_WORD}|\b(?:{_SIDE})\b", "", words).split())


def _named(name: str) -> tuple[set[str], set[str]]:
    """Every side and every view that the name mentions."""
    # The "cc" in a hash is no view.
    words = _words(re.sub(r"(?i)(?<![a-z\d])[a-f\d]{4,}(?![a-z\d])", "0", name))
    sides = {side[0] for pattern in _SIDE_WORDS for side in re.findall(pattern, words)}
    return sides, set(re.findall(_VIEW_WORD, words))


def _words(name: str) -> str:
    parted = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", parted.upper()))
