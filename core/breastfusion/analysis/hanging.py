"""A patient's images together: whether they are one patient's, and where each one hangs."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import combinations

from breastfusion.analysis.breasts import BreastScore, score_breast
from breastfusion.analysis.view_position import SIDES, STANDARD_VIEWS, ViewPosition, rest_of
from breastfusion.analysis.views import PatientId, View
from breastfusion.imaging.dicom.header import shown_date
from breastfusion.imaging.dicom.tags import one_patient
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.profile import profile_of
from breastfusion.records.descriptors import Descriptor, descriptors_of
from breastfusion.words import listed

# Images this much older than the latest of their modality are priors, and not the same work-up.
PRIOR_DAYS = 90

Places = dict[ViewPosition, View]


@dataclass(frozen=True, eq=False)
class Hanging:
    views: tuple[View, ...]
    # The images that the reader has declared to be one patient's.
    one_patient: tuple[str, ...] = ()

    # Whose they are

    @cached_property
    def patients(self) -> dict[PatientId, list[View]]:
        """Headers that differ only in how they write her name go under the first of them."""
        alike: list[list[str]] = []
        patients: dict[PatientId, list[View]] = {}
        for view in self.views:
            key = view.image.patient_id.in_header
            if key:
                own = next((ks for ks in alike if all(one_patient(key, k) for k in ks)), None)
                if own is None:
                    alike.append(own := [])
                own.append(key)
                key = own[0]
            patients.setdefault(view.image.patient_id._replace(in_header=key), []).append(view)
        return patients

    @property
    def differing(self) -> str | None:
        """What says that there is more than one patient, if anything does."""
        signs = zip(("headers", "names", "folders"), zip(*self.patients, strict=True), strict=False)
        return next((sign for sign, values in signs if _differ(values)), None)

    @property
    def in_question(self) -> bool:
        """The views must not be shown together until the reader has answered."""
        return self.differing is not None and any(
            not any(view.id in self.one_patient for view in views)
            for patient, views in self.patients.items()
            if patient != PatientId()
        )

    # Where they hang

    @cached_property
    def priors(self) -> frozenset[View]:
        def superseded(view: View) -> bool:
            return bool(view.date) and any(
                other.date
                and other.modality is view.modality
                and not other.called_prior
                and days_between(view, other) > (0 if same_place(view, other) else PRIOR_DAYS)
                for other in self.views
            )

        def same_place(view: View, other: View) -> bool:
            return view.place is not None and view.place == other.place and not other.refused

        return frozenset(
            view
            for view in self.views
            if (superseded(view) if view.called_prior is None else view.called_prior)
        )

    @cached_property
    def hung(self) -> Places:
        return _placed([view for view in self.views if view not in self.priors])

    @cached_property
    def hung_priors(self) -> dict[str, Places]:
        """By date, the latest first."""
        priors = [view for view in self.views if view in self.priors and view.place]
        dates = sorted({view.date for view in priors}, reverse=True)
        return {day: _placed([view for view in priors if view.date == day]) for day in dates}

    @cached_property
    def spare(self) -> list[View]:
        """Repeated, special and unplaced. They are analysed too, since a mass may be in one."""
        placed = {v for places in (self.hung, *self.hung_priors.values()) for v in places.values()}
        return [view for view in self.views if view.paired and view not in placed]

    @property
    def missing(self) -> list[ViewPosition]:
        return [place for place in STANDARD_VIEWS if place not in self.hung]

    def of_modality(self, modality: Modality | None) -> list[View]:
        """Priors come last."""
        own = [view for view in self.views if view.modality is modality]
        return sorted(own, key=self.priors.__contains__)

    def title(self, view: View) -> str:
        """No two are alike, and none names a file or a date."""
        return self._titles[view.id]

    @cached_property
    def _titles(self) -> dict[str, str]:
        latest_first = sorted(self.views, key=lambda view: view.date, reverse=True)
        plain = {view.id: self._plain_title(view) for view in latest_first}
        counts, seen, titles = Counter(plain.values()), Counter[str](), {}
        for image, title in plain.items():
            seen[title] += 1
            titles[image] = f"{title} {seen[title]}" if counts[title] > 1 else title
        return titles

    def _plain_title(self, view: View) -> str:
        if view.paired:
            side, projection = view.positioning.projection
            name = view.place or f"{SIDES.get(side, '')} {projection}".strip() or "Mammogram"
            title = ", ".join((str(name), *view.positioning.modifiers))
            if view.place and view in self.spare:
                title += ", with implant" if view.scan.tags.implant else ", repeated"
            title = title if view.place or view.is_special else ""
        else:
            kind = profile_of(view.modality).title if view.modality else "Image"
            title = f"{SIDES[view.side]} {kind.lower()}" if view.side else kind
        return (title or "Not placed") + ", prior" * (view in self.priors)

    # What several views give together

    def breast_score(self, side: str) -> BreastScore | None:
        """As `score_breast`, of the present views that are analysed so far."""
        present = [view for view in self.views if view not in self.priors]
        cc, mlo = (
            [view.result for view in present if view.result and view.place == (side, projection)]
            for projection in ("CC", "MLO")
        )
        return score_breast(cc, mlo)

    @cached_property
    def described(self) -> list[View]:
        """The present views whose breast has descriptors of its own, such as density."""
        own = [view for view in self.views if view.result and not (view.refused or view.is_special)]
        return [
            v for v in own if v not in self.priors and profile_of(str(v.modality)).lexicon.image
        ]

    @property
    def descriptors(self) -> list[Descriptor]:
        views = [
            (v.result.descriptors, v.result.confirmed.image) for v in self.described if v.result
        ]
        lexicons = [profile_of(str(view.modality)).lexicon.image for view in self.described]
        return descriptors_of(lexicons[0], views) if lexicons else []

    def notes(self, *, named: bool = True) -> list[str]:
        """Unless `named`, they give no file's name and no date."""
        notes = self._on_the_patient()

        def name(view: View) -> str:
            return view.name if named else self.title(view)

        if len(dates := sorted({view.date for view in self.hung.values()} - {""})) > 1:
            days = f": {listed(map(shown_date, dates))}" * named
            notes.append(f"The current views are from different study dates{days}.")
        repeats = defaultdict(list)
        for view in filter(lambda each: each.place and not each.refused, self.views):
            visit = view in self.priors and view.date
            repeats[view.place, visit, view.positioning.modifiers].append(name(view))
        notes += [f"{p} is repeated: {listed(own)}." for (p, *_), own in repeats.items() if own[1:]]
        for one, other in combinations(self.views, 2):
            if one.image.digest == other.image.digest and (
                one.place != other.place or not one.place
            ):
                notes.append(f"{name(one)} and {name(other)} are copies of one file.")
        for view in filter(lambda each: each.paired and not each.is_special, self.views):
            if view.place is None:
                subject = view.name if named else "A mammogram"
                notes.append(f"{subject} is not placed: {view.positioning.basis}.")
            elif view.positioning.disputed:
                notes.append(
                    f"{name(view)} is {view.place} by its header, but its file name disagrees."
                )
        if mirrored := [self.title(view) for view in self.views if view.mirrored]:
            notes.append(
                f"Mirrored to hang back to back: {listed(mirrored)}. Check the side and "
                "orientation against the marker."
            )
        return notes

    def _on_the_patient(self) -> list[str]:
        if self.differing:
            return [
                f"The {self.differing} indicate different patients. You confirmed that they are "
                "one patient."
            ]
        confirmed = any(None not in values for values in zip(*self.patients, strict=True))
        if confirmed or len({rest_of(view.image.file.name) for view in self.views}) < 2:
            return []
        if any(patient.in_header for patient in self.patients):
            unnamed = sum(not view.image.patient_id.in_header for view in self.views)
            return [f"No patient is named in {unnamed} of the images. Check that they are hers."]
        return ["Nothing in these files confirms that they are from one patient."]


def days_between(earlier: View, later: View) -> int:
    return (date.fromisoformat(later.date) - date.fromisoformat(earlier.date)).days


def _placed(views: list[View]) -> Places:
    """Of two files for one place, the first that was not refused and shows no implant."""
    ranked = sorted(views, key=lambda view: (view.refused, view.scan.tags.implant))
    taken = {view.place: view for view in ranked[::-1]}
    return {place: taken[place] for place in STANDARD_VIEWS if place in taken}


def _differ(values: Iterable[Hashable]) -> bool:
    return len(set(values) - {None}) > 1
