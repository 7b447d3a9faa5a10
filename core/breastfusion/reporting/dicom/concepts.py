"""The coded terms that results use."""

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from breastfusion.modalities.profile import profile_of
from breastfusion.records.result import Result

# For what the standard has no code for. A private scheme's name starts with 99.
SCHEME = "99BREASTFUSION"

SIDES = {"L": codes.SCT.Left, "R": codes.SCT.Right}
# The units of length and of area, by `Size.unit`.
UNITS = {
    "mm": (codes.UCUM.Millimeter, codes.UCUM.SquareMillimeter),
    "px": (Code("{pixels}", "UCUM", "pixels"),) * 2,
}
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")


def finding_type(result: Result) -> Code:
    return getattr(codes.SCT, result.findings[0].kind.snomed)


def procedure(result: Result) -> Code:
    return getattr(codes.SCT, profile_of(str(result.modality)).procedure)


def own(value: str, meaning: str) -> Code:
    return Code(value, SCHEME, meaning)
