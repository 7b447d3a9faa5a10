"""A patient's lesions and specimens at one moment, and each change that a reader can make.

A change is a function of the notes, so that two which were begun together both hold.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any
from uuid import uuid4

from breastfusion.analysis.hanging import Hanging
from breastfusion.analysis.lesions import Lesion, ViewFinding, lesions_of, obstacle
from breastfusion.analysis.specimens import Specimen, specimens_of
from breastfusion.analysis.views import View
from breastfusion.errors import InputError
from breastfusion.imaging.region import Origin
from breastfusion.modalities.mammography.location import mismatch
from breastfusion.records.calls import BI_RADS
from breastfusion.records.patient import (
    Assessment,
    LesionNotes,
    PatientNotes,
    SpecimenNotes,
)
from breastfusion.records.result import Finding, Result

Change = Callable[[PatientNotes], PatientNotes]


@dataclass(frozen=True, eq=False)
class Patient:
    hanging: Hanging
    notes: PatientNotes

    @property
    def images(self) -> list[Result]:
        """Those that are analysed so far."""
        return [view.result for view in self.hanging.views if view.result]

    @cached_property
    def lesions(self) -> list[Lesion]:
        return lesions_of(self.hanging, self.notes)

    @cached_property
    def specimens(self) -> list[Specimen]:
        return specimens_of(self.hanging.views, self.notes, self.lesions)

    def specimens_from(self, lesion: Lesion) -> list[Specimen]:
        return [specimen for specimen in self.specimens if specimen.lesion is lesion]

    def lesion_at(self, view: View, index: int) -> Lesion | None:
        return self._owners.get((view.id, view.filed.frame, index))

    def lesion_with(self, finding: Finding) -> Lesion:
        for lesion in self.lesions:
            if any(each.finding is finding for each in lesion.findings):
                return lesion
        raise InputError(
            "That finding is not a lesion in this patient's images. Choose one that is."
        )

    def is_symmetric(self, lesion: Lesion) -> bool:
        """Whether the search marked its place in the other breast too, as it does normal glands."""
        marks = [
            each
            for other in self.lesions
            for each in other.findings
            if not each.prior and each.finding.region.origin is Origin.AUTOMATIC
        ]
        return any(
            mismatch(one.offset, other.offset, same_view=True) < 1
            for one in lesion.findings
            for other in marks
            if one in marks and one.offset and other.offset and one.view.place and other.view.place
            if one.view.place.projection == other.view.place.projection
            and one.view.side != other.view.side
        )

    @cached_property
    def _owners(self) -> dict[tuple[str, int, int], Lesion]:
        return {
            (each.view.id, each.in_frame.filed.frame, each.index): lesion
            for lesion in self.lesions
            for each in lesion.findings
        }


def link(lesion: Lesion, *others: Lesion) -> Change:
    """As one lesion, which also confirms what was proposed. Where they differ, the first holds."""
    lesions = list({each.id: each for each in (lesion, *others)}.values())
    findings = [finding for each in lesions for finding in each.findings]
    if reason := obstacle(findings):
        raise InputError(reason)
    gone = {each.id for each in lesions[1:]}

    def change(notes: PatientNotes) -> PatientNotes:
        own = [_noted(notes, each) for each in lesions]
        images = {finding.view.id for finding in findings}
        waiting = (a for each in own for a in each.anchors if a.image not in images)
        joined = LesionNotes(
            (*(finding.anchor for finding in findings), *waiting),
            {name: value for each in own[::-1] for name, value in each.entered.items()},
            next((each.assessment for each in own if each.assessment), None),
            next((each for each in own if each.assessment), own[0]).letter,
            own[0].accepted,
        )
        kept = {key: each for key, each in notes.lesions.items() if key not in gone}
        specimens = {
            key: each.but(lesion=lesion.id) if each.lesion in gone else each
            for key, each in notes.specimens.items()
        }
        return notes.but(lesions=kept | {lesion.id: joined}, specimens=specimens)

    return change


def unlink(lesion: Lesion, finding: ViewFinding) -> Change:
    """What she has said of the lesion stays with its other findings."""
    others = [each for each in lesion.findings if each is not finding]

    def change(notes: PatientNotes) -> PatientNotes:
        notes = notes.but(apart=(*notes.apart, finding.anchor))
        if lesion.id not in notes.lesions:
            return notes
        own = notes.lesions[lesion.id]
        anchors = tuple(
            each
            for each in own.anchors
            if each.image != finding.view.id
            or (each.frame is not None and not finding.overlap(each))
        )
        own = own.but(anchors=anchors or tuple(each.anchor for each in others[:1]))
        return notes.but(lesions=notes.lesions | {lesion.id: own})

    return change


def enter(lesion: Lesion, facts: Mapping[str, str | float | None]) -> Change:
    """None goes back to what the images give."""

    def change(notes: PatientNotes) -> PatientNotes:
        entered = {**_noted(notes, lesion).entered, **facts}
        return _with(notes, lesion, entered={k: v for k, v in entered.items() if v is not None})

    return change


def assess(what: Lesion | str, category: str | None, reader: str | None = None) -> Change:
    """Of a lesion, or of a breast by its side."""
    if category is not None and category not in BI_RADS:
        raise InputError(f"An assessment is one of {', '.join(BI_RADS)}.")
    assessment = Assessment(category, reader) if category else None

    def change(notes: PatientNotes) -> PatientNotes:
        if isinstance(what, Lesion):
            return _with(notes, what, assessment=assessment)
        breasts = {**notes.breasts, what: assessment}
        return notes.but(breasts={side: each for side, each in breasts.items() if each})

    return change


def accept(lesion: Lesion) -> Change:
    """Its proposed pairs, and its measurements as they stand."""
    return lambda notes: _with(link(lesion)(notes), lesion, accepted=lesion.measured)


def keep_letters(patient: Patient) -> Change:
    """Until then, a lesion that she has said nothing of is lettered by its rank."""
    return lambda notes: reduce(_with, patient.lesions, notes)


def write(patient: Patient, text: str | None, draft: str) -> Change:
    """Her findings, in place of that `draft`. None goes back to the software's."""
    if text is None:
        return lambda notes: notes.but(text=None, draft="")
    return lambda notes: keep_letters(patient)(notes).but(text=text, draft=draft)


def biopsied(specimen: Specimen, lesion: Lesion | None) -> Change:
    if lesion and not specimen.may_be_from(lesion):
        raise InputError(f"{specimen.name} and {lesion.name} are from different breasts.")

    def change(notes: PatientNotes) -> PatientNotes:
        notes = _with(notes, lesion) if lesion else notes
        return _with_specimen(notes, specimen, lesion=lesion and lesion.id)

    return change


def record_pathology(specimen: Specimen, entries: Mapping[str, str | None]) -> Change:
    def change(notes: PatientNotes) -> PatientNotes:
        merged = {**notes.specimens.get(specimen.id, SpecimenNotes()).pathology, **entries}
        return _with_specimen(notes, specimen, pathology={k: v for k, v in merged.items() if v})

    return change


def add_specimen(*fields: View) -> Change:
    def change(notes: PatientNotes) -> PatientNotes:
        return _with_specimen(notes, Specimen(uuid4().hex, 0, fields, SpecimenNotes(), None))

    return change


def move_field(field: View, specimen: Specimen) -> Change:
    return lambda notes: _with_specimen(notes, specimen).with_image(field.id, specimen=specimen.id)


def remove_specimen(specimen: Specimen) -> Change:
    return lambda notes: notes.but(
        specimens={key: each for key, each in notes.specimens.items() if key != specimen.id}
    )


def _noted(notes: PatientNotes, lesion: Lesion) -> LesionNotes:
    """A first note leaves a proposed pair as a proposal."""
    own = (each.anchor for each in lesion.findings if each not in lesion.proposed)
    return notes.lesions.get(lesion.id) or LesionNotes(tuple(own), letter=lesion.letter)


def _with(notes: PatientNotes, lesion: Lesion, **changes: Any) -> PatientNotes:
    return notes.but(lesions=notes.lesions | {lesion.id: _noted(notes, lesion).but(**changes)})


def _with_specimen(notes: PatientNotes, specimen: Specimen, **changes: Any) -> PatientNotes:
    """Its fields are then fixed, so that its report cannot pass to others."""
    if specimen.id not in notes.specimens:
        for view in specimen.fields:
            notes = notes.with_image(view.id, specimen=specimen.id)
    own = notes.specimens.get(specimen.id, SpecimenNotes()).but(**changes)
    return notes.but(specimens=notes.specimens | {specimen.id: own})
