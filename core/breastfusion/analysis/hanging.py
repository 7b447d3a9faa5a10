"""An exam's views at one moment: which hangs where, and what the reader has to be told."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from breastfusion.analysis.exam_view import ExamView, Patient
from breastfusion.analysis.view_position import SIDES, STANDARD_VIEWS, ViewPosition, rest_of
from breastfusion.imaging.dicom.tags import one_patient


@dataclass(frozen=True, eq=False)
class Hanging:
    views: tuple[ExamView, ...]
    # Those whom the reader has declared to be one patient.
    one_patient: frozenset[Patient] = frozenset()

    @cached_property
    def hung(self) -> dict[ViewPosition, ExamView]:
        """Of two files for one place, the first that was not refused."""
        latest_first = sorted(self.views, key=lambda view: view.refused)[::-1]
        taken = {view.place: view for view in latest_first}
        return {place: taken[place] for place in STANDARD_VIEWS if place in taken}

    @property
    def spare(self) -> list[ExamView]:
        """Repeated and unplaced. They are shown and analysed too, since a mass may be in one."""
        return [view for view in self.views if view not in self.hung.values()]

    @property
    def missing(self) -> list[ViewPosition]:
        return [place for place in STANDARD_VIEWS if place not in self.hung]

    def title(self, view: ExamView) -> str:
        if view.place is None:
            return "Not placed"
        return f"{view.place}, repeated" if view in self.spare else str(view.place)

    @property
    def patients(self) -> dict[Patient, list[ExamView]]:
        """Headers that differ only in how they write her name go under the first of them."""
        alike: list[list[str]] = []
        patients: dict[Patient, list[ExamView]] = {}
        for view in self.views:
            key = view.patient.in_header
            if key:
                own = next((ks for ks in alike if all(one_patient(key, k) for k in ks)), None)
                if own is None:
                    alike.append(own := [])
                own.append(key)
                key = own[0]
            patients.setdefault(view.patient._replace(in_header=key), []).append(view)
        return patients

    @property
    def differing(self) -> str | None:
        """What says that there is more than one patient, if anything does."""
        if _differ(patient.in_header for patient in self.patients):
            return "headers"
        return "names" if _differ(patient.in_name for patient in self.patients) else None

    @property
    def in_question(self) -> bool:
        """The views must not be shown together until the reader has answered."""
        return self.differing is not None and not self.one_patient >= self.patients.keys()

    def by_breast(self) -> dict[str | None, list[ExamView]]:
        """Sides, then views, by their most suspicious mass. Unplaced views are under None."""
        ranked = sorted([*self.hung.values(), *self.spare], key=lambda view: -_highest(view))
        sides: dict[str | None, list[ExamView]] = {
            side: [view for view in ranked if (view.place.side if view.place else None) == side]
            for side in (*SIDES, None)
        }
        order = sorted(sides, key=lambda side: -max(map(_highest, sides[side]), default=-1))
        return {side: sides[side] for side in order if side or sides[side]}

    def notes(self) -> list[str]:
        """All but the missing views, which the caller names once every file is read."""
        notes = self._on_the_patient()
        dates = sorted({view.scan.tags.study_date for view in self.views} - {""})
        if len(dates) > 1:
            days = (f"{date[:4]}-{date[4:6]}-{date[6:]}" for date in dates)
            notes.append(f"The views are from different study dates: {_listed(days)}.")
        for place in STANDARD_VIEWS:
            names = [view.name for view in self.views if view.place == place]
            if len(names) > 1:
                notes.append(f"{place} is repeated: {_listed(names)}.")
        for one, other in combinations(self.views, 2):
            if one.file_digest == other.file_digest and one.place != other.place:
                notes.append(f"{one.name} and {other.name} are copies of one file.")
        for view in self.views:
            if view.place is None:
                notes.append(f"{view.name} is not placed: {view.placing.basis}.")
            elif view.placing.disputed:
                notes.append(f"{view.name} is {view.place} by its header, against its name.")
        if mirrored := [self.title(view) for view in self.views if view.flip.across]:
            notes.append(
                f"Mirrored to hang back to back: {_listed(mirrored)}. Check the side, and which "
                "way is up, against the marker."
            )
        return notes

    def _on_the_patient(self) -> list[str]:
        if self.differing:
            return [f"The {self.differing} give different patients. You said that they are one."]
        patients = self.patients
        confirmed = all(each.in_header for each in patients) or all(
            each.in_name is not None for each in patients
        )
        if not confirmed and len({rest_of(view.name) for view in self.views}) > 1:
            return ["Nothing in these files confirms that they are from one patient."]
        return []


def _differ(values: Iterable[Hashable]) -> bool:
    return len(set(values) - {None}) > 1


def _highest(view: ExamView) -> float:
    return max((finding.score for finding in view.findings), default=-1)


def _listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
