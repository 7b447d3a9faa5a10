"""A patient's images, and her lesions across them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from breastfusion.errors import InputError
from breastfusion.imaging.dicom.tags import one_patient
from breastfusion.imaging.scan import Tags
from breastfusion.records.kinds import FindingKind
from breastfusion.records.result import Finding, Result


@dataclass(frozen=True)
class Lesion:
    # One to an image, the most suspicious first.
    findings: tuple[Finding, ...]
    # "L" or "R", if any of its images says.
    side: str | None


@dataclass(frozen=True, eq=False)
class Patient:
    images: tuple[Result, ...]
    # Where an image's name or its reader gives the side. Otherwise its header does.
    sides: Mapping[Result, str] = field(default_factory=dict)
    links: tuple[Lesion, ...] = ()

    @property
    def lesions(self) -> list[Lesion]:
        """The most suspicious first. Until it is linked, a finding is a lesion of its own."""
        linked = {finding for lesion in self.links for finding in lesion.findings}
        single = (
            Lesion((finding,), self._side(image))
            for image in self.images
            for finding in image.findings
            if finding.kind.is_lesion and finding not in linked
        )
        return sorted([*self.links, *single], key=lambda lesion: -lesion.findings[0].score)

    def image_with(self, finding: Finding) -> Result:
        for image in self.images:
            if finding in image.findings:
                return image
        raise InputError("That finding is in none of this patient's images. Take one of theirs.")

    def link(self, *findings: Finding) -> "Patient":
        """With these as one lesion, together with whatever they are linked to already."""
        if len(set(findings)) < 2:
            raise InputError("A link needs at least two different findings.")
        joined = [lesion for lesion in self.links if set(lesion.findings) & set(findings)]
        earlier = (finding for lesion in joined for finding in lesion.findings)
        images = {finding: self.image_with(finding) for finding in (*findings, *earlier)}
        for finding in findings:
            # A tile of a biopsy is tissue of the lesion.
            if not finding.kind.is_lesion and finding.kind is not FindingKind.TILE:
                raise InputError(f"A score of a whole {finding.kind} marks no lesion to link.")
        if len(set(images.values())) < len(images):
            raise InputError("A lesion has one finding in each image, and two of these share one.")
        sides = set(map(self._side, images.values())) - {None}
        if len(sides) > 1:
            raise InputError("These findings are in different breasts, so they are not one lesion.")
        lesion = Lesion(
            tuple(sorted(images, key=lambda each: -each.score)), next(iter(sides), None)
        )
        return replace(self, links=(*(each for each in self.links if each not in joined), lesion))

    def _side(self, image: Result) -> str | None:
        side = self.sides.get(image) or (image.scan.tags.laterality if image.scan else None)
        return side if side in ("L", "R") else None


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
