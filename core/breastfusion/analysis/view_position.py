"""Where a mammogram hangs: which standard view it is, by its header or else by its name."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import PurePosixPath
from typing import NamedTuple

from breastfusion.imaging.dicom.tags import VIEW_CODES
from breastfusion.imaging.dicom.views import modifiers_in
from breastfusion.imaging.scan import Modifier, Scan, Tags, special
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.preprocessing.morphology import reduced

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
    # For a special view, its side and projection as far as they are known.
    projection: tuple[str, str] = ("", "")
    modifiers: tuple[Modifier, ...] = ()


def positioning_of(name: str, tags: Tags) -> Positioning:
    """A special view has no place, since it would stand for the whole breast there."""
    positioning = _as_standard(name, tags)
    # A header that gives the view has said all of it, and a name may be the patient's.
    named = () if tags.view else modifiers_in(_words(PurePosixPath(name).name))
    modifiers = tags.modifiers or named
    if not special(modifiers):
        return replace(positioning, modifiers=modifiers)
    side, view = positioning.place or (side_in(name, tags) or "", tags.view)
    return Positioning(None, "it is a special view", False, (side, view), modifiers)


def _as_standard(name: str, tags: Tags) -> Positioning:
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
        return Positioning(None, "its header and its file name disagree")
    if any(len(said) > 1 for said in named):
        return Positioning(None, "its file name gives more than one side or view")
    side, view = (tag or "".join(said) for tag, said in zip(stated, named, strict=True))
    if (side, view) in STANDARD_VIEWS:
        return Positioning(
            ViewPosition(side, view),
            "by header and file name" if any(stated) else "by its file name",
        )
    if side and view:
        return Positioning(None, "its file name gives none of the four standard views")
    lacking = " and ".join(word for word, known in (("side", side), ("view", view)) if not known)
    return Positioning(None, f"neither header nor file name gives its {lacking}")


def patient_in(name: str) -> int | None:
    """The number in a name such as P_00004_LEFT_CC. A bare number may only count the files."""
    found = _PATIENT.search(_words(name))
    return int(found[1]) if found else None


def side_in(name: str, tags: Tags) -> str | None:
    """By the header, or else by a whole word of the name."""
    if tags.laterality:
        return tags.laterality if tags.laterality in SIDES else None
    sides = {word[0] for word in re.findall(r"\b(RIGHT|LEFT|RT|LT)\b", _words(name))}
    return sides.pop() if len(sides) == 1 else None


def date_in(text: str, *, since: int = 1900) -> str:
    """As DICOM writes it. Empty unless there is just one, with the year first."""
    days = set()
    for year, _, month, day in re.findall(r"(?<![\d.])(\d{4})([-_.]?)(\d\d)\2(\d\d)(?!\d)", text):
        with suppress(ValueError):
            if since <= int(year) and date(int(year), int(month), int(day)) <= date.today():
                days.add(year + month + day)
    return days.pop() if len(days) == 1 else ""


def study_date_of(name: str, tags: Tags) -> str:
    """By the header, or else by the name."""
    return date_in(tags.study_date) or date_in(name, since=2000)


def is_called_prior(name: str) -> bool:
    return bool(re.search(r"\b(PRIORS?|PREVIOUS)\b", _words(name)))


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


def chest_on_left(scan: Scan) -> bool | None:
    """None where no skin line shows, as in a crop."""
    breast = find_breast(reduced(scan.grey, 384))
    body = breast.mask | breast.pectoral
    return breast.chest_on_left if body.any() and not body.all() else None
