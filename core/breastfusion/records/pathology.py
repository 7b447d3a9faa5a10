"""A biopsy's result as the pathologist gave it, and whether it agrees with the imaging."""

from collections.abc import Mapping
from enum import StrEnum

from breastfusion.records.calls import BI_RADS

CATEGORIES = {
    "B1": "normal or inadequate",
    "B2": "benign",
    "B3": "uncertain malignant potential",
    "B4": "suspicious",
    "B5a": "malignant, in situ",
    "B5b": "malignant, invasive",
    "B5c": "malignant, invasion not assessable",
}
# What is recorded of a specimen, and the usual entries. Its type may be any text.
FIELDS = {
    "category": tuple(CATEGORIES),
    "type": (
        *("Invasive carcinoma of no special type", "Invasive lobular carcinoma"),
        *("Ductal carcinoma in situ", "Atypical ductal hyperplasia", "Lobular neoplasia"),
        *("Radial scar", "Papilloma", "Phyllodes tumour", "Fibroadenoma", "Fibrocystic change"),
    ),
    "grade": ("1", "2", "3", "low", "intermediate", "high"),
    "ER": ("positive", "low positive", "negative"),
    "PR": ("positive", "negative"),
    "HER2": ("positive", "equivocal", "low", "negative"),
}


class Concordance(StrEnum):
    CONCORDANT = "concordant"
    DISCUSS = "to discuss"
    DISCORDANT = "discordant"


RULE = (
    "Discordant: B4 or B5 after BI-RADS 1 to 3; B1 after BI-RADS 4 to 6; B2 or B3 after BI-RADS 4C "
    "to 6. To discuss: any other B3 or B4; B1 after BI-RADS 3; B2 after BI-RADS 4B. The rest is "
    "concordant. The model's score is not used."
)
_C, _T, _D = Concordance
# For B1 to B5.
_RULE = {
    ("1", "2"): (_C, _C, _T, _D, _D),
    ("3",): (_T, _C, _T, _D, _D),
    ("4A",): (_D, _C, _T, _T, _C),
    ("4B",): (_D, _T, _T, _T, _C),
    ("4C", "5", "6"): (_D, _D, _D, _T, _C),
}


def contradicts_itself(entries: Mapping[str, str]) -> bool:
    """A category below B4 beside a cancer's name or grade."""
    cancer = "grade" in entries or "carcinoma" in entries.get("type", "").lower()
    lobular_in_situ = entries.get("type", "").lower() == "lobular carcinoma in situ"
    return cancer and not lobular_in_situ and entries.get("category") in ("B1", "B2", "B3")


def concordance(assessment: str | None, category: str | None) -> Concordance | None:
    """None without both, and for BI-RADS 0, which is no assessment yet."""
    if assessment not in BI_RADS or category not in CATEGORIES:
        return None
    rows = (row for steps, row in _RULE.items() if str(assessment).split()[-1] in steps)
    return next((row[int(str(category)[1]) - 1] for row in rows), None)
