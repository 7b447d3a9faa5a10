"""A biopsy: its H&E fields and slides under one score, and what the pathologist reported."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from breastfusion.analysis.lesions import Lesion
from breastfusion.analysis.scoring import pooled_answer
from breastfusion.analysis.views import View
from breastfusion.learning.thresholds import Suspicion
from breastfusion.modalities.profile import profile_of
from breastfusion.records.pathology import Concordance, concordance
from breastfusion.records.patient import PatientNotes, SpecimenNotes
from breastfusion.records.result import Answer
from breastfusion.records.slide import MOST_SKIPPED


@dataclass(frozen=True, eq=False)
class Specimen:
    id: str
    number: int
    # None where only its report is at hand.
    fields: tuple[View, ...]
    notes: SpecimenNotes
    lesion: Lesion | None

    @property
    def name(self) -> str:
        return f"Specimen {self.number}"

    @property
    def sides(self) -> set[str]:
        return {view.side for view in self.fields if view.side}

    def may_be_from(self, lesion: Lesion) -> bool:
        return not (lesion.side and self.sides - {lesion.side})

    @property
    def scored(self) -> list[View]:
        return [view for view in self.fields if view.findings]

    @property
    def forced(self) -> bool:
        return any(view.result and view.result.forced for view in self.scored)

    @cached_property
    def answer(self) -> Answer | None:
        """Of all its tiles, pooled as one image's are. Two models' scores are not mixed.
        A slide has its own answer, and the most suspicious answers for the specimen."""
        results = [view.result for view in self.scored if view.result]
        models = {result.model.digest: result.model for result in results if result.model}
        if len(models) != 1 or not all(f.suspicion for each in results for f in each.findings):
            return None
        answers = [result.pooled for result in results if result.slide and result.pooled]
        if fields := [result for result in results if not result.slide]:
            assert fields[0].model is not None
            tiles = [finding for result in fields for finding in result.findings]
            answers.append(pooled_answer(tiles, fields[0].model.thresholds))
        answer = max(answers, key=lambda a: ([None, *Suspicion].index(a.suspicion), a.score))
        if answer.suspicion is Suspicion.LOWER and any(map(_is_unread_slide, self.fields)):
            return replace(answer, suspicion=Suspicion.UNCERTAIN)
        return answer

    @property
    def concordance(self) -> Concordance | None:
        if not (self.lesion and (assessment := self.lesion.notes.assessment)):
            return None
        return concordance(assessment.category, self.notes.pathology.get("category"))


def _is_unread_slide(view: View) -> bool:
    found = view.result and view.result.slide
    return view.scan.slide is not None and (not found or found.skipped_share > MOST_SKIPPED)


def specimens_of(
    views: Sequence[View], notes: PatientNotes, lesions: Sequence[Lesion]
) -> list[Specimen]:
    """Unless the reader has said otherwise, fields are one specimen if nothing tells them apart."""
    groups: dict[str, list[View]] = {key: [] for key in notes.specimens}
    alike: dict[Hashable, list[View]] = defaultdict(list)
    for view in views:
        if not (view.modality and profile_of(view.modality).tiled):
            continue
        if view.notes.specimen in groups:
            groups[str(view.notes.specimen)].append(view)
        else:
            container = view.scan.tags.specimen_key or view.image.file.path.parent
            alike[view.side, view.date, container].append(view)
    for fields in alike.values():
        key = fields[0].id
        while key in groups:
            key += "+"
        groups[key] = fields
    # In the order of their fields, so that none changes its number when she records its result.
    order = {view: place for place, view in enumerate(views)}
    ranked = sorted(groups, key=lambda key: order[groups[key][0]] if groups[key] else len(views))
    by_id = {lesion.id: lesion for lesion in lesions}
    noted = [notes.specimens.get(key, SpecimenNotes()) for key in ranked]
    return [
        Specimen(key, number, tuple(groups[key]), own, by_id.get(own.lesion or ""))
        for number, (key, own) in enumerate(zip(ranked, noted, strict=True), start=1)
    ]
