"""How a mammogram hangs: which standard view it is, by header or else by name, and its flip.

A flip is for display. The analysis keeps to the pixels as stored, so that a view gets the same
score and the same mask however it is hung.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NamedTuple

from numpy.typing import NDArray

from breastfusion.analysis.editing import Edit
from breastfusion.imaging.dicom.tags import VIEW_CODES
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Scan, Tags
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.preprocessing.morphology import reduced
from breastfusion.records.located import UnscoredFinding
from breastfusion.records.result import Finding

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


@dataclass(frozen=True)
class Flip:
    """Its own inverse: it takes stored pixels to shown ones, and back."""

    shape: tuple[int, int]
    across: bool = False
    down: bool = False

    @property
    def _slices(self) -> tuple[slice, slice]:
        rows, columns = (slice(None, None, -1 if on else 1) for on in (self.down, self.across))
        return rows, columns

    @property
    def ways(self) -> tuple[bool, bool]:
        return self.across, self.down

    def pixels(self, picture: NDArray[Any]) -> NDArray[Any]:
        return picture[self._slices]

    def point(self, point: tuple[float, float]) -> tuple[float, float]:
        (height, width), (x, y) = self.shape, point
        return width - x if self.across else x, height - y if self.down else y

    def box(self, box: Box) -> Box:
        (height, width), (x0, y0, x1, y1) = self.shape, box
        if self.across:
            x0, x1 = width - x1, width - x0
        if self.down:
            y0, y1 = height - y1, height - y0
        return Box(x0, y0, x1, y1)

    def scan(self, scan: Scan) -> Scan:
        """It shares the pixels' memory."""
        return replace(
            scan,
            pixels=scan.pixels[self._slices],
            values=scan.values[self._slices],
            valid=None if scan.valid is None else scan.valid[self._slices],
            spacings=tuple(replace(s, area=s.area and self.box(s.area)) for s in scan.spacings),
        )

    def finding(self, finding: Finding | UnscoredFinding) -> Finding | UnscoredFinding:
        region = finding.region
        region = replace(region, box=self.box(region.box), inside=self.pixels(region.inside))
        if isinstance(finding, UnscoredFinding):
            return replace(finding, region=region)
        heat = finding.heat_map
        heat = replace(heat, frame=self.box(heat.frame), values=self.pixels(heat.values))
        return replace(finding, region=region, heat_map=heat)

    def edit(self, edit: Edit) -> Edit:
        return replace(edit, points=tuple(map(self.point, edit.points)))


def chest_on_left(scan: Scan) -> bool | None:
    """None where no skin line shows, as in a crop."""
    breast = find_breast(reduced(scan.grey, 384))
    body = breast.mask | breast.pectoral
    return breast.chest_on_left if body.any() and not body.all() else None
