"""All that a reader says of one patient, beyond each image's outlines and descriptors.

It is stored as it stands here, so a field keeps its name, and a new one needs a default.
"""

from collections.abc import Mapping
from typing import Any, Self

from msgspec import Struct, field
from msgspec.structs import replace

from breastfusion.imaging.dicom.tags import one_patient
from breastfusion.imaging.scan import Tags


class _Notes(Struct, frozen=True, omit_defaults=True):
    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)


class ImageNotes(_Notes, frozen=True):
    """None leaves it to the file. An empty text says that it is not known."""

    side: str | None = None
    projection: str | None = None
    # As DICOM writes it.
    date: str | None = None
    prior: bool | None = None
    # These two are said of the stored pixels, once any that lie on their side are transposed.
    chest_on_left: bool | None = None
    upside_down: bool | None = None
    # (x, y) in the stored pixels.
    nipple: tuple[float, float] | None = None
    specimen: str | None = None


class Anchor(_Notes, frozen=True):
    """A finding by its place, so that it is still known when its outline has been corrected."""

    image: str
    box: tuple[int, int, int, int]
    # Only in a loop.
    frame: int | None = None


class Assessment(_Notes, frozen=True):
    category: str
    reader: str | None = None


class LesionNotes(_Notes, frozen=True):
    anchors: tuple[Anchor, ...] = ()
    # In place of what is measured. An empty text or 0 leaves that unstated.
    entered: dict[str, str | float] = field(default_factory=dict)
    assessment: Assessment | None = None
    # Kept from her first note on, since her text and her colleagues go by it.
    letter: str = ""
    # Measurements that she confirmed. Each lapses when the images come to give another.
    accepted: dict[str, str | float | None] = field(default_factory=dict)


class SpecimenNotes(_Notes, frozen=True):
    lesion: str | None = None
    # By the names in `pathology.FIELDS`.
    pathology: dict[str, str] = field(default_factory=dict)


class PatientNotes(_Notes, frozen=True):
    # What she calls the patient, where the files do not say.
    name: str = ""
    # These three go by ids that are never used again.
    images: dict[str, ImageNotes] = field(default_factory=dict)
    lesions: dict[str, LesionNotes] = field(default_factory=dict)
    specimens: dict[str, SpecimenNotes] = field(default_factory=dict)
    # Findings that she has taken out of a lesion. They are not proposed for any again.
    apart: tuple[Anchor, ...] = ()
    # By side.
    breasts: dict[str, Assessment] = field(default_factory=dict)
    # The images that she has declared to be one patient's.
    one_patient: tuple[str, ...] = ()
    # Her findings, and the draft that she wrote them over.
    text: str | None = None
    draft: str = ""

    def with_image(self, image: str, **changes: Any) -> Self:
        own = self.images.get(image, ImageNotes()).but(**changes)
        return self.but(images=self.images | {image: own})

    def renamed(self, ids: Mapping[str, str]) -> Self:
        """With new ids for the images."""

        def moved(anchor: Anchor) -> Anchor:
            return anchor.but(image=ids.get(anchor.image, anchor.image))

        return self.but(
            images={ids.get(image, image): own for image, own in self.images.items()},
            lesions={
                key: own.but(anchors=tuple(map(moved, own.anchors)))
                for key, own in self.lesions.items()
            },
            apart=tuple(map(moved, self.apart)),
            one_patient=tuple(ids.get(image, image) for image in self.one_patient),
        )

    def joined(self, later: "PatientNotes") -> Self:
        """Where both assess a breast, the later holds. Both texts are kept."""
        texts = dict.fromkeys(filter(None, (self.text, later.text)))
        return self.but(
            name=later.name or self.name,
            images=self.images | later.images,
            lesions=self.lesions | later.lesions,
            specimens=self.specimens | later.specimens,
            apart=self.apart + later.apart,
            breasts=self.breasts | later.breasts,
            one_patient=later.one_patient or self.one_patient,
            text="\n\n".join(texts) or None,
            draft=later.draft or self.draft,
        )


def mismatches(present: Tags, earlier: Tags) -> list[str]:
    """What two headers say against comparing their images."""
    found = []
    keys = present.patient_key, earlier.patient_key
    if all(keys) and not one_patient(*keys):
        found.append("The earlier image is from a different patient, according to its header.")
    if present.laterality and earlier.laterality and present.laterality != earlier.laterality:
        found.append("The earlier image shows the other side.")
    if present.study_date and earlier.study_date > present.study_date:
        found.append("The earlier image is dated after the present one.")
    return found
