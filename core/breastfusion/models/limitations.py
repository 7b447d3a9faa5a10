"""What a card says of a model's limits. Much of that depends on the data that it learned from."""

from enum import Enum, auto
from typing import NamedTuple


class Data(Enum):
    """What may be so of a training set."""

    FILM = auto()
    CBIS_MASSES = auto()
    WITH_CDD_CESM = auto()
    MIAS = auto()
    MIAS_AS_JPEG = auto()
    PUBLIC_ULTRASOUND = auto()
    WITH_BUSI = auto()
    NORMALS_OF_BUSI = auto()
    NO_NORMALS = auto()
    WITH_BACH = auto()
    BREAKHIS = auto()
    # The part of it, mostly at 100×, that the shipped models learned from, with any other sets.
    BREAKHIS_SAMPLE = auto()


class When(NamedTuple):
    """A statement that holds only for some training data, and what to say of any other."""

    data: Data
    text: str
    otherwise: str | None = None


class Caveat(NamedTuple):
    """Stands beside every result."""

    text: str
    # The source that the text describes, and what stands there for a model of other data.
    source: str | None = None
    otherwise: str | None = None
    # Whether the text also holds with further sources.
    among_others: bool = False


UNLIKE = "It is untested on images from other machines or hospitals."
CASE_MIX = "Its probabilities hold for a case mix like the training data's."
MASSES_ONLY = Caveat(
    "Only masses were assessed, not calcifications, distortions or asymmetries. The model was "
    "trained on scanned film, and has had little testing on digital mammograms.",
    "CBIS-DDSM",
    "The search marks masses only, and not calcifications or distortions.",
)
KNOWN_TISSUE = "The model recognises only the kinds of tissue that it was trained on."
TUMOURS_ONLY = Caveat(
    "The model was trained on benign and malignant tumours only, not on normal tissue or atypia.",
    "BreakHis",
    KNOWN_TISSUE,
)
KNOWS_TUMOURS_ONLY = When(
    Data.BREAKHIS,
    "It was trained on benign and malignant tumours only, not on normal tissue or atypia.",
    KNOWN_TISSUE,
)
