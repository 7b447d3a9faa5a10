"""What a reader can say of a case, and which of her calls count as positive."""

import unicodedata
from dataclasses import dataclass
from datetime import datetime

# A call is positive if it asks for more than routine or short-interval follow-up.
BI_RADS = {
    "BI-RADS 0": True,
    "BI-RADS 1": False,
    "BI-RADS 2": False,
    "BI-RADS 3": False,
    "BI-RADS 4A": True,
    "BI-RADS 4B": True,
    "BI-RADS 4C": True,
    "BI-RADS 5": True,
    "BI-RADS 6": True,
}
# A diagnosis is positive if it is malignant.
DIAGNOSES = {
    "Normal": False,
    "Benign": False,
    "Atypical": False,
    "Carcinoma in situ": True,
    "Invasive carcinoma": True,
    "Other malignancy": True,
}
ASSESSMENTS = {"BI-RADS": BI_RADS, "Diagnosis": DIAGNOSES}
POSITIVE = BI_RADS | DIAGNOSES

TRUTHS = ("malignant", "benign", "normal")


@dataclass(frozen=True)
class ReaderCall:
    reader: str
    # As it is shown: "BI-RADS 4B" for a mammogram or ultrasound, a diagnosis for a slide.
    assessment: str
    note: str
    made_at: datetime


def reader_key(reader: str | None) -> str:
    """The same however the name was spaced or capitalised."""
    return unicodedata.normalize("NFKC", " ".join((reader or "").split())).casefold()
