"""All that is said of a patient, decided once. The page, the PDF and DICOM only lay it out."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydicom import Dataset

from breastfusion.analysis.exam import SYNTHETIC, Exam
from breastfusion.analysis.hanging import Hanging
from breastfusion.analysis.lesions import FACTS, Lesion, ViewFinding
from breastfusion.analysis.patient import Patient
from breastfusion.analysis.specimens import Specimen
from breastfusion.analysis.view_position import SIDES
from breastfusion.analysis.views import View
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.profile import profile_of
from breastfusion.records.calls import BI_RADS, ReaderCall
from breastfusion.records.descriptors import Descriptor
from breastfusion.records.kinds import FindingKind
from breastfusion.records.pathology import CATEGORIES, FIELDS, Concordance, contradicts_itself
from breastfusion.records.patient import Assessment
from breastfusion.records.result import Result, Status
from breastfusion.reporting.header import header_of, is_filed
from breastfusion.reporting.summary import Summary
from breastfusion.reporting.wording import HEADLINES, percent, spelled_out
from breastfusion.words import listed

PROPOSED = "*"
FOOTNOTE = f"{PROPOSED} Proposed by the software, and not confirmed by a reader."
SCOPE = (
    "Only masses are marked and scored, and some are missed, so this list does not rule out cancer."
)
_TISSUE_ONLY = "There are only H&E images, so no lesion is listed. This does not rule out cancer."
STALE = "The lesions or their pathology have changed since this text was last edited."
FORCED = "Forced result: the model would have refused an image, so its answer may mean nothing."
_KINDS = {
    FindingKind.LESION: "mass",
    FindingKind.DISTORTION: "architectural distortion",
    FindingKind.NODE: "lymph node",
}
_DAYS_A_MONTH = 30.4


@dataclass(frozen=True, eq=False)
class PatientSummary:
    patient: Patient
    # These name no file and no date.
    cautions: Sequence[str] = ()
    # A file's name, and why it was not read.
    left_out: Sequence[tuple[str, str]] = ()
    # By image, each reader's last.
    calls: Mapping[str, Sequence[ReaderCall]] = field(default_factory=dict)

    synthetic: bool = False

    @classmethod
    def of(
        cls,
        exam: Exam,
        calls: Mapping[str, Sequence[ReaderCall]] | None = None,
        patient: Patient | None = None,
    ) -> "PatientSummary":
        patient = patient or exam.patient()
        cautions = exam.cautions(patient.hanging, named=False)
        return cls(patient, cautions, list(exam.left_out), calls or {}, exam.synthetic)

    @property
    def hanging(self) -> Hanging:
        return self.patient.hanging

    @cached_property
    def reference(self) -> str:
        """Tells patients apart without naming anyone: it comes from the pixels alone."""
        digests = sorted(view.image.scan.digest for view in self.hanging.views)
        return hashlib.sha256("".join(digests).encode()).hexdigest()[:10]

    @property
    def forced(self) -> bool:
        return any(result.forced for result in self.patient.images)

    @cached_property
    def headers(self) -> dict[View, Dataset]:
        """Of her DICOM files, the latest first."""
        views = sorted(self.hanging.views, key=lambda view: view.date, reverse=True)
        read = {view: header_of(view.image.source) for view in views if view.scan.tags.modality}
        found = {view: header for view, header in read.items() if header is not None}
        return dict(sorted(found.items(), key=lambda each: not is_filed(each[1])))

    @property
    def about(self) -> str:
        """Such as "Mammography (8 images, of which 4 prior), ultrasound (1 image)"."""
        parts = []
        for modality in (*Modality, None):
            if views := self.hanging.of_modality(modality):
                priors = sum(view in self.hanging.priors for view in views)
                title = profile_of(modality).title if modality else "other"
                count = f"{len(views)} image{'s' * (len(views) > 1)}"
                parts.append(f"{title} ({count}{f', of which {priors} prior' * bool(priors)})")
        return ", ".join(parts).capitalize()

    # Her text

    @property
    def text(self) -> str:
        own = self.patient.notes.text
        return self.draft if own is None else own

    @property
    def text_is_stale(self) -> bool:
        notes = self.patient.notes
        return notes.text is not None and notes.draft != self.draft

    @property
    def authorship(self) -> str:
        if self.patient.notes.text is None:
            return "Drafted by the software, and not edited."
        return "Edited by a reader." + f" {STALE}" * self.text_is_stale

    @cached_property
    def draft(self) -> str:
        """It holds no score, file name or date."""
        patient = self.patient
        breast = [f"{d.name.capitalize()}: {said(d)}." for d in self.hanging.descriptors if said(d)]
        unread = [self.hanging.title(view) for view in self.hanging.views if view.refused]
        opening = [
            SYNTHETIC * self.synthetic,
            f"{self.about}.",
            f"Not analysed: {'; '.join(unread)}." * bool(unread),
            FORCED * self.forced,
        ]
        paragraphs = [" ".join(filter(None, (*opening, *breast)))]
        paragraphs += map(self._paragraph, self.reported)
        paragraphs += [
            f"{each.name}: {pathology(each)}."
            for each in patient.specimens
            if each.notes.pathology and not each.lesion
        ]
        if self.breasts:
            paragraphs.append(" ".join(f"{side}: {each}." for side, each in self.breasts.items()))
        text = "\n\n".join(paragraphs)
        return text + f"\n\n{FOOTNOTE}" * (PROPOSED in text)

    def _paragraph(self, lesion: Lesion) -> str:
        sentences = [f"{title(lesion)}: {description(lesion)}.", self.seen_in(lesion)]
        for modality, own in lesion.descriptors.items():
            if terms := [f"{each.name} {said(each)}" for each in own if said(each)]:
                sentences.append(f"{profile_of(modality).title}: {', '.join(terms)}.")
        if assessment := lesion.notes.assessment:
            sentences.append(f"{assessment.category}.")
        for specimen in self.patient.specimens_from(lesion):
            if specimen.notes.pathology:
                sentences.append(f"{specimen.name}: {pathology(specimen)}.")
            sentences.append(agreement(specimen))
        return " ".join(filter(None, sentences))

    # Its parts

    @property
    def reported(self) -> list[Lesion]:
        """A mere candidate, or a mark on a prior alone, is a lesion once she says so."""
        lesions = self.patient.lesions
        return [
            each for each in lesions if each.confirmed or not (each.tentative or each.only_prior)
        ]

    @property
    def scope(self) -> str:
        """The limit of that list. No mass is looked for in tissue."""
        kinds = {view.modality for view in self.hanging.views}
        tissue_only = kinds and all(each and profile_of(each).tiled for each in kinds)
        return _TISSUE_ONLY if tissue_only else SCOPE

    @property
    def breasts(self) -> dict[str, str]:
        """Her assessment of each."""
        hers = self.patient.notes.breasts
        return {f"{SIDES[side]} breast": hers[side].category for side in SIDES if side in hers}

    @property
    def flags(self) -> list[str]:
        """What a meeting must not pass over."""
        flags = [
            f"{each.lesion.name}: {agreement(each)}"
            for each in self.patient.specimens
            if each.lesion and each.concordance in (Concordance.DISCORDANT, Concordance.DISCUSS)
        ]
        flags += [
            f"{each.name}: its B-category does not fit its type or grade."
            for each in self.patient.specimens
            if contradicts_itself(each.notes.pathology)
        ]
        for lesion in self.patient.lesions:
            own, breast = lesion.notes.assessment, self.patient.notes.breasts.get(lesion.side or "")
            if own and breast and BI_RADS[own.category] and not BI_RADS[breast.category]:
                flags.append(
                    f"{lesion.name} is {own.category}, but that breast is {breast.category}."
                )
            sampled = (each.sides for each in self.patient.specimens_from(lesion))
            if len(lesion.sides.union(*sampled, filter(None, [lesion.side]))) > 1:
                flags.append(
                    f"{lesion.name} is recorded in both breasts. Check its links and sides."
                )
        return [SYNTHETIC] * self.synthetic + flags

    def seen_in(self, lesion: Lesion) -> str:
        return f"Seen in: {'; '.join(self.source(lesion, each) for each in lesion.findings)}."

    def source(self, lesion: Lesion, finding: ViewFinding) -> str:
        return seen_on(self.hanging, finding) + PROPOSED * (finding in lesion.proposed)

    def answer(self, view: View) -> str:
        """The model's, for the whole image."""
        if view.result is None:
            return "Not analysed"
        if view.refused:
            return f"Not analysed. {view.result.reason}"
        return answer(Summary(view.result))

    @property
    def all_calls(self) -> list[tuple[str, ReaderCall]]:
        """Each with the images that it was made on."""
        made: dict[tuple[str, str, str], tuple[list[str], ReaderCall]] = {}
        for view in self.hanging.views:
            for call in self.calls.get(view.id, ()):
                key = call.reader, call.assessment, call.note
                made.setdefault(key, ([], call))[0].append(self.hanging.title(view))
        return [("; ".join(titles), call) for titles, call in made.values()]

    @property
    def warnings(self) -> list[str]:
        """Each once, with the images that it concerns."""
        concerned: dict[str, list[str]] = {}
        for view in self.hanging.views:
            for warning in view.result.warnings if view.result else ():
                concerned.setdefault(warning, []).append(self.hanging.title(view))
        return [f"{'; '.join(titles)}: {warning}" for warning, titles in concerned.items()]

    def to_dict(self) -> dict[str, Any]:
        """The object that `report --json` prints."""
        places = {view: place for place, view in enumerate(self.hanging.views)}
        unread = (Result(name, Status.ERROR, reason) for name, reason in self.left_out)
        breasts = {side: self.hanging.breast_score(side) for side in SIDES}
        return {
            "images": [result.to_dict() for result in (*self._results(), *unread)],
            "lesions": [self._lesion_dict(lesion, places) for lesion in self.reported],
            "specimens": [_specimen_dict(each, places) for each in self.patient.specimens],
            "breasts": {
                side: {"probability_malignant": s.probability_malignant, "suspicion": s.suspicion}
                for side, s in breasts.items()
                if s
            },
            "descriptors": _descriptor_dict(self.hanging.descriptors),
            "text": self.text,
            "warnings": [*self.flags, *self.cautions],
        }

    def _results(self) -> Iterator[Result]:
        for view in self.hanging.views:
            problem = view.review.problem if view.review else None
            yield view.result or Result(view.name, Status.ERROR, str(problem or "Not analysed."))

    def _lesion_dict(self, lesion: Lesion, places: Mapping[View, int]) -> dict[str, Any]:
        assessment = lesion.notes.assessment
        return {
            "name": lesion.name,
            "kinds": lesion.kinds,
            **{name: lesion.fact(name).value for name in FACTS},
            "quadrant": lesion.quadrant,
            "confirmed": [name for name in FACTS if lesion.fact(name).confirmed],
            "findings": [
                {
                    "image": places[each.view],
                    "finding": each.place,
                    "view": self.hanging.title(each.view),
                    "probability_malignant": each.scored and each.scored.probability_malignant,
                    "link_proposed": each in lesion.proposed,
                }
                for each in lesion.findings
            ],
            "descriptors": {m: _descriptor_dict(own) for m, own in lesion.descriptors.items()},
            "assessment": assessment.category if assessment else None,
        }


def title(lesion: Lesion) -> str:
    side = f"{SIDES[lesion.side].lower()} breast" if lesion.side else "side not stated"
    return f"{lesion.name}, {side}"


def seen_on(hanging: Hanging, finding: ViewFinding) -> str:
    frame = finding.spot.frame
    return hanging.title(finding.view) + ("" if frame is None else f", frame {frame + 1}")


def kind_words(lesion: Lesion) -> str:
    if lesion.tentative and not lesion.confirmed:
        return "candidate"
    return listed(_KINDS.get(kind, kind) for kind in lesion.kinds)


def description(lesion: Lesion) -> str:
    parts = [kind_words(lesion) + PROPOSED * (not lesion.confirmed)]
    for name in list(FACTS)[1:]:
        value, confirmed = lesion.fact(name)
        if value is not None:
            parts.append(fact_words(lesion, name, value) + PROPOSED * (not confirmed))
    return ", ".join(parts + ["on a prior only"] * lesion.only_prior)


def fact_words(lesion: Lesion, name: str, value: str | float) -> str:
    if not isinstance(value, str):
        length = value if name in lesion.notes.entered else round(value)
        return f"{length:g} mm" + " from the nipple" * (name == "distance_mm")
    if name == "depth":
        return f"{value} third"
    if name == "position" and lesion.quadrant not in (None, value):
        return f"{value} ({lesion.quadrant})"
    if name == "change" and (change := lesion.change) and change.word == value:
        months = f" in {round(change.days / _DAYS_A_MONTH)} months" if change.days else ""
        return f"{value} ({change.before_mm:.0f} to {change.now_mm:.0f} mm{months})"
    return str(value)


def said(descriptor: Descriptor) -> str:
    """Her term, or else the model's with its mark."""
    if descriptor.confirmed:
        return spelled_out(descriptor.confirmed)
    return spelled_out(descriptor.proposed) + PROPOSED if descriptor.proposed else ""


def answer(summary: Summary) -> str:
    score = f"{summary.probability}, " if summary.finding else ""
    return f"{score}{summary.headline}{', forced' * summary.result.forced}"


def finding_answer(finding: ViewFinding) -> str:
    return answer(Summary(finding.result, finding.index, alone=True))


def assessed(assessment: Assessment | None) -> str:
    if assessment is None:
        return "Not assessed"
    return assessment.category + f" ({assessment.reader})" * bool(assessment.reader)


def specimen_answer(specimen: Specimen) -> str:
    joint = specimen.answer
    if joint is None or joint.suspicion is None:
        return "No score" if specimen.fields else "No image"
    kinds = dict.fromkeys("slides" if view.scan.slide else "fields" for view in specimen.fields)
    fields = f"{len(specimen.scored)} of {len(specimen.fields)} {' and '.join(kinds)}"
    return f"{percent(joint.score)}, {HEADLINES[joint.suspicion]}, from {fields}" + (
        ", forced" * specimen.forced
    )


def pathology(specimen: Specimen) -> str:
    entries = specimen.notes.pathology
    words = {name: f"{name} {entries[name]}" for name in FIELDS if name in entries}
    if category := entries.get("category"):
        words["category"] = f"{category} ({CATEGORIES[category]})"
    if "type" in entries:
        words["type"] = entries["type"]
    return ", ".join(words.values())


def agreement(specimen: Specimen) -> str:
    """Of imaging and pathology."""
    if not (specimen.concordance and specimen.lesion and specimen.lesion.notes.assessment):
        return ""
    both = specimen.lesion.notes.assessment.category, specimen.notes.pathology["category"]
    return f"{specimen.concordance.capitalize()}: {' with '.join(both)}."


def _descriptor_dict(descriptors: Sequence[Descriptor]) -> dict[str, dict[str, str | None]]:
    return {d.name: {"proposed": d.proposed, "confirmed": d.confirmed} for d in descriptors}


def _specimen_dict(specimen: Specimen, places: Mapping[View, int]) -> dict[str, Any]:
    joint = specimen.answer
    return {
        "name": specimen.name,
        "images": [places[view] for view in specimen.fields],
        "probability_malignant": joint and joint.probability_malignant,
        "suspicion": joint and joint.suspicion,
        "subtype_probabilities": dict(joint.subtypes) if joint else {},
        "lesion": specimen.lesion and specimen.lesion.name,
        "pathology": specimen.notes.pathology,
        "concordance": specimen.concordance,
    }
