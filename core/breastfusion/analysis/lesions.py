"""A lesion across a patient's images: which findings are one, and what they measure together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, count, product
from string import ascii_uppercase
from typing import NamedTuple

from breastfusion.analysis.hanging import Hanging, days_between
from breastfusion.analysis.view_position import SIDES
from breastfusion.analysis.views import View
from breastfusion.imaging.region import Box, Origin
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.mammography import location
from breastfusion.modalities.profile import profile_of
from breastfusion.records.descriptors import Descriptor, descriptors_of
from breastfusion.records.kinds import FindingKind
from breastfusion.records.located import UnscoredFinding
from breastfusion.records.patient import Anchor, LesionNotes, PatientNotes
from breastfusion.records.result import Finding, Result
from breastfusion.records.size import size_of
from breastfusion.records.spot import SAME_FINDING, Spot

# What is stated of a lesion, with its choices. One with none is a length.
FACTS: dict[str, tuple[str, ...]] = {
    "side": tuple(SIDES),
    "size_mm": (),
    "position": location.POSITIONS,
    "depth": location.DEPTHS,
    "distance_mm": (),
    "change": ("new", "larger", "stable", "smaller"),
}
# A lesion has changed in size if it differs by both. Less can come from the outline alone.
CHANGE_SHARE, CHANGE_MM = 0.2, 2.0


@dataclass(frozen=True, eq=False)
class ViewFinding:
    view: View
    # The same, unless it lies in another frame of a loop.
    in_frame: View
    # Its place among the `marked` of that one's result, and among all the image's findings.
    index: int
    place: int
    prior: bool

    @property
    def result(self) -> Result:
        assert self.in_frame.result is not None
        return self.in_frame.result

    @property
    def finding(self) -> Finding | UnscoredFinding:
        return self.result.marked[self.index]

    @property
    def scored(self) -> Finding | None:
        return self.finding if isinstance(self.finding, Finding) else None

    @property
    def box(self) -> Box:
        return self.finding.region.box

    @property
    def spot(self) -> Spot:
        return self.result.spot(self.box)

    @property
    def anchor(self) -> Anchor:
        x0, y0, x1, y1 = map(int, self.box)
        return Anchor(self.view.id, (x0, y0, x1, y1), self.spot.frame)

    @cached_property
    def offset(self) -> location.Offset | None:
        return self.view.offset(self.box)

    @cached_property
    def size_mm(self) -> float | None:
        spacing = self.view.scan.spacing_at(self.box)
        return size_of(self.finding.region, spacing).longest if spacing else None

    def overlap(self, anchor: Anchor) -> float:
        here = anchor.image == self.view.id
        return self.spot.overlap(Box(*anchor.box), anchor.frame) if here else 0


class Fact(NamedTuple):
    value: str | float | None
    # The reader entered or accepted it. Otherwise it is what the images give.
    confirmed: bool


class Change(NamedTuple):
    word: str
    # In the same view, then and now.
    before_mm: float
    now_mm: float
    days: int | None


@dataclass(frozen=True, eq=False)
class Lesion:
    id: str
    # One to an image or frame. Those of the present images come first, the most suspicious leading.
    findings: tuple[ViewFinding, ...]
    notes: LesionNotes
    # Those that the product has joined to it, and the reader has not yet confirmed.
    proposed: frozenset[ViewFinding] = frozenset()
    letter: str = ""

    @property
    def name(self) -> str:
        return f"Lesion {self.letter}"

    @property
    def only_prior(self) -> bool:
        return self.findings[0].prior

    @property
    def present(self) -> list[ViewFinding]:
        return [each for each in self.findings if each.prior == self.only_prior]

    @property
    def kinds(self) -> list[FindingKind]:
        """A lesion in ultrasound goes by what the mammogram shows."""
        kinds = list(dict.fromkeys(each.finding.kind for each in self.present))
        return [kind for kind in kinds if kind is not FindingKind.LESION] or kinds

    @property
    def score(self) -> float:
        """For ranking only. What the reader has marked and no model can judge ranks high."""
        scored = self.findings[0].scored
        return scored.score if scored else 0.5

    @property
    def tentative(self) -> bool:
        return all(each.finding.region.tentative for each in self.findings)

    @property
    def confirmed(self) -> bool:
        """Whether the reader has drawn it, or said anything of it."""
        notes = self.notes
        return bool(
            notes.entered or notes.accepted or notes.assessment or notes.anchors[1:]
        ) or any(
            each.finding.region.origin is not Origin.AUTOMATIC
            or not each.scored
            or each.result.confirmed_at(each.box)
            for each in self.findings
        )

    @property
    def sides(self) -> set[str]:
        return {each.view.side for each in self.findings if each.view.side}

    @property
    def side(self) -> str | None:
        return str(side) if (side := self.fact("side").value) else None

    @property
    def quadrant(self) -> str | None:
        return location.quadrant_of(str(self.fact("position").value), self.side)

    def fact(self, name: str) -> Fact:
        if name in self.notes.entered:
            return Fact(self.notes.entered[name] or None, True)
        value = self.measured[name]
        return Fact(value, value is not None and value == self.notes.accepted.get(name))

    @cached_property
    def measured(self) -> dict[str, str | float | None]:
        """For each of FACTS. None where the images cannot give it."""
        side = next(iter(self.sides)) if len(self.sides) == 1 else None
        size = max((each.size_mm or 0 for each in self.present), default=0)
        views = {e.view.place.projection: e.offset for e in self.present[::-1] if e.view.place}
        offsets = [offset for offset in views.values() if offset]
        cc, mlo, distance = views.get("CC"), views.get("MLO"), location.distance_mm(offsets)
        return {
            "side": side,
            "size_mm": round(size, 1) or None,
            "position": location.position_of(cc, mlo, side) if cc and mlo and side else None,
            "depth": location.depth_of(offsets) if offsets else None,
            "distance_mm": None if distance is None else float(round(distance)),
            "change": self.change.word if self.change else None,
        }

    @cached_property
    def change(self) -> Change | None:
        """Against the latest prior of the same view, in the view where it is largest."""
        pairs = [
            (then.view.date, now.size_mm, then.size_mm, then.view, now.view)
            for now, then in product(self.findings, self.findings)
            if then.prior
            and not now.prior
            and (now.view.modality, now.view.place) == (then.view.modality, then.view.place)
            and now.size_mm
            and then.size_mm
        ]
        if not pairs:
            return None
        _, now_mm, before_mm, earlier, later = max(pairs, key=lambda pair: pair[:2])
        word = "larger" if now_mm > before_mm else "smaller"
        changed = abs(now_mm - before_mm) >= max(CHANGE_MM, CHANGE_SHARE * before_mm)
        days = days_between(earlier, later) if earlier.date and later.date else None
        return Change(word if changed else "stable", before_mm, now_mm, days)

    def described_in(self, modality: Modality) -> list[ViewFinding]:
        return [each for each in self.present if each.scored and each.view.modality is modality]

    @cached_property
    def descriptors(self) -> dict[Modality, list[Descriptor]]:
        return {
            modality: descriptors_of(
                profile_of(modality).lexicon.finding,
                [(e.scored.descriptors, e.result.confirmed_at(e.box)) for e in own if e.scored],
            )
            for modality in Modality
            if (own := self.described_in(modality))
        }


def obstacle(findings: Sequence[ViewFinding]) -> str | None:
    """Why these cannot be one lesion."""
    if len({(each.view.id, each.spot.frame) for each in findings}) < len(findings):
        return (
            "Two of these findings are in the same image, so they cannot be linked as one lesion."
        )
    if len({each.view.side for each in findings} - {None}) > 1:
        return "These findings are in different breasts, so they are not one lesion."
    return None


def lesions_of(hanging: Hanging, notes: PatientNotes) -> list[Lesion]:
    """The most suspicious first. Until it is linked or paired, a finding is a lesion of its own."""
    findings = [
        each
        for view in hanging.views
        for each in _findings_in(view, prior=view in hanging.priors)
        if each.finding.kind.is_lesion
    ]
    owners = _owners(findings, notes.lesions)
    for each in findings:
        # The same on every look, so that what she says of it lands on the same lesion.
        ids = (f"{each.view.id}-{each.place}-{each.anchor.box}-{number}" for number in count())
        owners.setdefault(each, next(key for key in ids if key not in notes.lesions))
    linked = dict(owners)
    apart = (e for e in findings if any(e.overlap(own) >= SAME_FINDING for own in notes.apart))
    for one, other in _pairs(sorted(set(findings).difference(apart), key=findings.index)):
        ours, theirs = ([f for f in findings if owners[f] == owners[end]] for end in (one, other))
        if ours == theirs or obstacle(ours + theirs):
            continue
        if owners[other] in notes.lesions:
            if owners[one] in notes.lesions:
                continue
            one, theirs = other, ours
        owners |= dict.fromkeys(theirs, owners[one])
    lesions = []
    for key in dict.fromkeys(map(owners.__getitem__, findings)):
        own = sorted((each for each in findings if owners[each] == key), key=_rank)
        proposed = frozenset(each for each in own if linked[each] != key)
        lesions.append(Lesion(key, tuple(own), notes.lesions.get(key, LesionNotes()), proposed))
    lesions.sort(key=lambda each: (each.only_prior, each.tentative, -each.score))
    kept = {each.notes.letter: each.id for each in lesions[::-1] if each.notes.letter}
    letters = {key: letter for letter, key in kept.items()}
    free = (letter for letter in _letters() if letter not in kept)
    return [replace(each, letter=letters.get(each.id) or next(free)) for each in lesions]


def _findings_in(view: View, *, prior: bool) -> list[ViewFinding]:
    if view.result is None:
        return []
    frames = {each.frame: view.in_frame(each.frame) for each in view.result.other_frames}
    own = [(view, index) for index in range(len(view.result.marked))]
    own += [(frames[other.frame], index) for other, index in view.result.elsewhere]
    return [ViewFinding(view, on, index, place, prior) for place, (on, index) in enumerate(own)]


def _owners(
    findings: Sequence[ViewFinding], noted: Mapping[str, LesionNotes]
) -> dict[ViewFinding, str]:
    """Each anchor takes the finding that overlaps it most. One whose finding is gone waits."""
    claims = [
        (overlap, key, anchor, each)
        for key, own in reversed([*noted.items()])
        for anchor, each in product(own.anchors, findings)
        if (overlap := each.overlap(anchor)) >= SAME_FINDING
    ]
    owners, filled = dict[ViewFinding, str](), set()
    for _, key, anchor, each in sorted(claims, key=lambda claim: -claim[0]):
        if each not in owners and (key, anchor.image, anchor.frame) not in filled:
            owners[each] = key
            filled.add((key, anchor.image, anchor.frame))
    return owners


def _pairs(findings: Sequence[ViewFinding]) -> list[tuple[ViewFinding, ViewFinding]]:
    """A breast's CC and MLO of one visit, then each view with its prior. The best fit first."""
    found = []
    for one, other in combinations(findings, 2):
        a, b = one.view, other.view
        if not (a.place and b.place and a.side == b.side and one.offset and other.offset):
            continue
        same_view = a.place == b.place
        one_visit = one.prior == other.prior and (not one.prior or a.date == b.date)
        if same_view != one_visit and one.finding.kind is other.finding.kind:
            mismatch = location.mismatch(one.offset, other.offset, same_view=same_view)
            found += [((same_view, mismatch), one, other)] * (mismatch < 1)
    return [(one, other) for _, one, other in sorted(found, key=lambda pair: pair[0])]


def _rank(each: ViewFinding) -> tuple[bool, bool, float]:
    return each.prior, each.finding.region.tentative, -each.scored.score if each.scored else 0


def _letters() -> Iterator[str]:
    for length in count(1):
        yield from map("".join, product(ascii_uppercase, repeat=length))
