"""What each model says of a lesion and what its number is for, in words and as a table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from breastfusion.analysis.comparing import Compared
from breastfusion.analysis.matching import Outcome, Outline, Place
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Scan
from breastfusion.models.catalogue import title_of
from breastfusion.records.kinds import FindingKind
from breastfusion.records.result import Result, Status
from breastfusion.reporting.summary import Summary

Value = str | float | None

WHOLE_IMAGE = "Whole image"
NOT_MARKED = "Did not mark it"
NOTE = (
    "Each model has its own thresholds and case mix, and each heat map is scaled to its own peak."
)
COLUMNS = (
    *("image", "reference", "file", "modality", "place", "x0", "y0", "x1", "y1", "model"),
    *("outlined_by", "answer", "probability_is_for", "probability_malignant"),
    *("probability_abnormal", "lower_threshold", "higher_threshold"),
    *("image_probability_malignant", "forced", "trained_on", "seconds", "model_digest"),
    *("reason", "cautions"),
)
_WHOLE = {FindingKind.IMAGE: "The whole image", FindingKind.VIEW: "The whole breast"}


@dataclass(frozen=True, eq=False)
class Reading:
    """What one model says of one place or, with none, of the whole image."""

    compared: Compared
    model: str
    place: Place | None = None
    # Of the place's outline, where the model was given that in place of its own.
    rescored: Outcome | None = None
    # Needed only to draw it.
    scan: Scan | None = None

    @property
    def title(self) -> str:
        return title_of(self.model)

    @property
    def outcome(self) -> Outcome:
        return self.rescored or self.compared.outcomes[self.model]

    @cached_property
    def result(self) -> Result:
        return self.outcome.restored(self.scan)

    @cached_property
    def of_image(self) -> Summary:
        """The model's own answer for the image, whatever it was given since."""
        return Summary(self.compared.outcomes[self.model].restored())

    @cached_property
    def index(self) -> int | None:
        """Of the finding that the number comes from. None if there is no number."""
        findings = self.result.findings
        if not findings:
            return None
        if self.place is None or self.rescored or findings[0].kind in _WHOLE:
            return 0
        return self.place.findings.get(self.model)

    @cached_property
    def summary(self) -> Summary | None:
        if self.index is None:
            return None
        return Summary(self.result, self.index, alone=self.place is not None)

    @property
    def outline(self) -> Outline | None:
        return None if self.index is None else self.outcome.outlines[self.index]

    @property
    def drawn(self) -> Result:
        """With only what the number is for."""
        if self.place is None:
            return self.result
        if self.index is None:
            return replace(self.result, findings=())
        own = self.result.findings[self.index]
        if own.kind is FindingKind.PATCH and self.scan:
            patch = own.heat_map.frame.clipped(self.scan.shape)
            own = replace(own, region=Region(patch, np.ones((patch.height, patch.width), bool)))
        return replace(self.result, findings=(own,))

    @property
    def passed_over(self) -> bool:
        """The model looked at the image, and has nothing at this place."""
        looked = self.result.status not in (Status.REFUSED, Status.ERROR)
        return bool(self.place and looked and not self.summary and not self.rescored)

    @property
    def headline(self) -> str:
        return NOT_MARKED if self.passed_over else (self.summary or Summary(self.result)).headline

    @property
    def reason(self) -> str:
        """Why there is no number."""
        if self.passed_over:
            return "This model has no score here. That does not rule out cancer."
        return "" if self.summary else self.result.reason or ""

    @property
    def claim(self) -> str:
        return "malignant" if self.summary and self.summary.suspicion else "abnormal"

    @property
    def is_for_place(self) -> bool:
        """Whether the number is for just the lesion or tile that was asked about."""
        if not (self.place and self.summary and self.outline):
            return False
        kind = self.summary.answer.kind
        same_tile = kind is FindingKind.TILE and self.outline.box == self.place.outline.box
        return kind.is_lesion or same_tile

    @property
    def scope(self) -> str:
        """What the number is for."""
        if self.summary is None:
            return ""
        if self.place is None:
            return self._scope_in_image(self.summary)
        kind, place = self.summary.answer.kind, self.place.kind
        if self.is_for_place:
            return f"This {place}"
        if kind in _WHOLE:
            given = self.outline == self.place.outline or self.rescored
            return f"{_WHOLE[kind]}, {'given this outline' if given else f'not this {place}'}"
        if kind is FindingKind.PATCH:
            return "A central patch, not the whole lesion"
        return "A different tile that overlaps this one"

    @property
    def cautions(self) -> list[str]:
        cautions = self.result.cautions
        if finding := self.summary and self.summary.finding:
            cautions = replace(cautions, empty_heat_map=finding.heat_map.empty)
        # A card says which tiles its number is for.
        cautions = replace(cautions, tiles=None) if self.place else cautions
        said = cautions.sentences(self.result.overruled, self.of_image.result.training_overlap)
        disagree = bool(self.summary and self.summary.members_disagree)
        return [*said, *["The ensemble members disagree about this finding."] * disagree]

    def place_of(self, index: int) -> Place | None:
        """The first that this finding of the model's own is matched to."""
        places = self.compared.places
        return next((each for each in places if each.findings.get(self.model) == index), None)

    def _scope_in_image(self, summary: Summary) -> str:
        first, number = self.result.findings[0].kind, len(self.result.findings)
        if first is FindingKind.TILE and number > 1:
            pooled = summary.is_pooled
            return f"All {number} tiles together" if pooled else f"The highest of {number} tiles"
        if first is FindingKind.TILE:
            return "All the tissue, as one tile"
        if summary.answer.kind in _WHOLE:
            return _WHOLE[summary.answer.kind]
        place = self.place_of(0)
        assert place is not None
        patch = "A patch of " * (first is FindingKind.PATCH)
        return f"{patch}{place.name}{', the highest-scoring' * (number > 1)}".capitalize()


def readings_of(
    compared: Compared, place: Place | None, *, same_outline: bool = False, scan: Scan | None = None
) -> list[Reading]:
    """With `same_outline`, each model's score of the place's outline, where it has one."""
    runs = compared.runs_on(place) if place and same_outline else {}
    rescored = {model: compared.rescored.get(run) for model, run in runs.items()}
    return [Reading(compared, name, place, rescored.get(name), scan) for name in compared.outcomes]


def shared_cautions(readings: Sequence[Reading]) -> list[str]:
    """Each once, after the names of the models that give it, unless all do."""
    models: dict[str, list[str]] = {}
    for reading in readings:
        for caution in reading.cautions:
            models.setdefault(caution, []).append(reading.title)
    return [
        caution if len(names) == len(readings) else f"{', '.join(names)}: {caution}"
        for caution, names in models.items()
    ]


def in_brief(summary: Summary) -> str:
    """Such as "80%, higher"."""
    forced = ", forced" * summary.result.forced
    if summary.finding is None:
        return summary.headline.lower() + forced
    if summary.suspicion:
        answer = summary.headline.lower().removesuffix(" suspicion")
        return f"{summary.probability}, {answer}{forced}"
    name, probability = next(iter(summary.ranked_classes.items()))
    return f"{probability} {name}{forced}"


def comparison_table(
    images: Iterable[Compared], *, identify: bool = False
) -> Iterator[Sequence[Value]]:
    """A row for each image, place and model, and one more for each outline scored on request.
    Only with `identify` does it name the files, which may name a patient."""
    columns = [name for name in COLUMNS if identify or name != "file"]
    yield columns
    for number, compared in enumerate(images, start=1):
        image: dict[str, Value] = {
            "image": number,
            "reference": compared.reference,
            "file": compared.name,
            "modality": compared.modality,
        }
        for row in _rows(compared):
            yield [(image | row).get(name) for name in columns]


def _rows(compared: Compared) -> Iterator[dict[str, Value]]:
    if unrecognised := compared.unrecognised:
        summary = Summary(unrecognised.result)
        yield {"place": WHOLE_IMAGE, "answer": summary.headline, "reason": summary.reason}
    for place in (None, *compared.places):
        given = [each for each in readings_of(compared, place, same_outline=True) if each.rescored]
        yield from map(_row, [*readings_of(compared, place), *given])


def _row(reading: Reading) -> dict[str, Value]:
    result, summary, place, own = reading.result, reading.summary, reading.place, reading.of_image
    row: dict[str, Value] = {
        "place": place.name if place else WHOLE_IMAGE,
        "model": reading.model,
        "answer": reading.headline,
        "probability_is_for": reading.scope,
        "image_probability_malignant": own.result.probability_malignant,
        "forced": int(result.forced),
        "trained_on": int(own.result.training_overlap is not None),
        "seconds": round(result.seconds, 3),
        "model_digest": result.model.digest if result.model else None,
        "reason": reading.reason,
        "cautions": " ".join(reading.cautions),
    }
    if place:
        # The model's own box, where it marked the place.
        marked = reading.outline if reading.model in place.findings else None
        row |= dict(zip(Box._fields, map(int, (marked or place.outline).box), strict=True))
        if marked or reading.rescored:
            row["outlined_by"] = place.outlined_by if reading.rescored else reading.model
    if summary:
        row[f"probability_{reading.claim}"] = summary.answer.score
    if summary and summary.suspicion:
        row["lower_threshold"] = summary.thresholds.lower
        row["higher_threshold"] = summary.thresholds.higher
    return row
