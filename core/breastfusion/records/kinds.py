"""The kinds of finding, and all that follows from each."""

from enum import StrEnum
from typing import Self


class FindingKind(StrEnum):
    """Its value is its name in JSON and in the store, and numbers a finding: "Mass 2"."""

    # What its score is about: "this tissue".
    subject: str
    # What its probability says of that subject.
    claim: str
    # The keyword of its SNOMED code in pydicom.
    snomed: str
    # Or else it is a part of the image, whose outline and size mean nothing.
    is_lesion: bool

    MASS = "mass", "mass", "is malignant", "Mass", True
    LESION = "lesion", "lesion", "is malignant", "Lesion", True
    # Only a reader marks these four, and they get no score.
    CALCIFICATIONS = "calcifications", "", "", "CalcificationOfBreast", True
    DISTORTION = "distortion", "", "", "ArchitecturalDistortionOfBreast", True
    ASYMMETRY = "asymmetry", "", "", "AsymmetricBreastTissue", True
    NODE = "node", "", "", "LymphNode", True
    TILE = "tile", "tissue", "is malignant", "Tissue", False
    REGION = "region", "region", "shows cancer", "Tissue", False
    SLIDE = "slide", "slide", "shows cancer", "Tissue", False
    PATCH = "patch", "patch", "shows cancer", "Tissue", False
    IMAGE = "image", "image", "shows cancer", "Tissue", False
    VIEW = "view", "view", "shows cancer", "Tissue", False

    def __new__(cls, value: str, subject: str, claim: str, snomed: str, is_lesion: bool) -> Self:
        kind = str.__new__(cls, value)
        kind._value_, kind.subject, kind.claim = value, subject, claim
        kind.snomed, kind.is_lesion = snomed, is_lesion
        return kind
