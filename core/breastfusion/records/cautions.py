"""What a reader has to know before she trusts a result, and the sentence for each."""

from collections.abc import Iterable
from dataclasses import dataclass

from breastfusion.imaging.scan import Correction

SEEN = "This image was in the model's training data, so its score proves nothing."
_PATIENT_SEEN = (
    "The model was trained on other images of this patient, so this score proves little."
)
NO_SKILL = (
    "This model was not clearly better than chance on held-out cases, so it gives no verdict. "
    "Choose another model."
)
SYNTHETIC = "This image is synthetic. Its score shows how the software works, and nothing else."
BURNED_IN = (
    "This image seems to have burned-in text, which may name the patient. The text is visible in "
    "DICOM results, PNG files and a report that names the patient."
)
# From these, a video's compression moved the score, and moved it more. See docs/loops.md.
COMPRESSED, HEAVILY_COMPRESSED = 8, 50
_CORRECTIONS = {
    Correction.SCREENSHOT: "The image was cropped from a screenshot, which has less detail than "
    "the original file.",
    Correction.INVERTED: "This mammogram was stored as a negative, so it was inverted.",
    Correction.EYEPIECE: "This photograph was taken through an eyepiece, so it was cropped and its "
    "lighting evened out. The model was not trained on such photographs.",
    Correction.TURNED: "This mammogram was stored turned or flipped. It was reoriented according "
    "to its header.",
    Correction.NOT_TURNED: "The header says that this mammogram is rotated, but it does not look "
    "rotated, so it was left as it is. Check the orientation.",
}


@dataclass(frozen=True)
class TrainingOverlap:
    """The model learned from this image or from its patient, so its score proves nothing."""

    same_image: bool
    # From the cross-validation, where the image was in it. The answer may be "no_finding".
    held_out_answer: str | None = None
    held_out_probability: float | None = None
    held_out_outline: str | None = None

    def __str__(self) -> str:
        outline, score = self.held_out_outline, self.held_out_probability
        if outline is None:
            return SEEN if self.same_image else _PATIENT_SEEN
        outcome = "no finding was marked" if score is None else f"it scored {score:.0%}"
        given = {
            "supplied": " and given the data set's outline",
            "automatic": " and analysed unaided",
        }
        return f"{SEEN} When it was left out of training{given.get(outline, '')}, {outcome}."


@dataclass(frozen=True, kw_only=True)
class Cautions:
    # What the page that opened the image says of where it came from.
    provenance: str | None = None

    # The search found only a tentative candidate.
    no_clear_lesion: bool = False
    # The interval of the model's held-out AUC reaches down to chance.
    no_skill: bool = False
    other_detector: bool = False
    # What the readers of the image's file, and of its outlines, had to assume or leave out.
    file: tuple[str, ...] = ()
    outlines: tuple[str, ...] = ()
    corrections: tuple[Correction, ...] = ()
    # Its kind in words, if it is none of the standard views.
    special_view: str = ""
    # The kinds that the reader has marked beside a scored finding.
    unscored: tuple[str, ...] = ()
    # A video's, to one, where that is enough to move the score.
    compression: int | None = None
    annotated: bool = False
    # For a model that works in millimetres, where the file has no scale.
    assumed_height_mm: int | None = None
    # The model's own, which stands beside all its results.
    caveat: str | None = None
    empty_heat_map: bool = False
    # How many were scored, if there were several and the model reports the highest.
    tiles: int | None = None
    # Of a result that was stored with sentences only. They stand for all of its analysis.
    as_stored: tuple[str, ...] | None = None

    # These two are known only once it is exported.
    burned_in_text: bool = False
    export_error: str | None = None

    def sentences(
        self, overruled: str | None, overlap: TrainingOverlap | None, of_whole: Iterable[str] = ()
    ) -> tuple[str, ...]:
        """With the cautions that `Result` holds itself. The gravest come first."""
        analysis = (
            overruled and f"Analysed on request, and the score may mean nothing. {overruled}",
            self.no_skill and overruled != NO_SKILL and NO_SKILL,
            self.other_detector
            and "This model was calibrated on another detector's findings, so the probability may "
            "be wrong. Supply an outline, or train the model again.",
            overlap,
            *of_whole,
            self.no_clear_lesion
            and "No clear lesion was found, so the outline is only the best candidate. This does "
            "not rule out cancer. If you see a lesion, mark it.",
            self.unscored
            and f"The score does not cover what you marked as {' and '.join(self.unscored)}.",
            self.special_view
            and f"This is a special view ({self.special_view}). The model was trained on standard "
            "views, and its test figures do not apply here.",
            *map(_CORRECTIONS.get, self.corrections),
            self.compression and _compressed(self.compression),
            *self.file,
            *self.outlines,
            self.annotated
            and "Calipers or text are burned into this image. They were removed before the "
            "analysis.",
            self.assumed_height_mm
            and "This model needs a pixel size and the file gives none, so the image was assumed "
            f"to be {self.assumed_height_mm} mm high.",
            self.caveat,
            self.empty_heat_map
            and "The heat map is empty: no part of the finding raised the score.",
            self.tiles
            and f"The image was scored in {self.tiles} tiles and the highest score is shown, which "
            "tends to exceed a single field's. The other tiles are listed as findings.",
        )
        said = (
            self.provenance,
            *(analysis if self.as_stored is None else self.as_stored),
            self.burned_in_text and BURNED_IN,
            self.export_error
            and "Not all files were written, since the image has to be read again. "
            + self.export_error,
        )
        return tuple(str(each) for each in said if each)


def _compressed(ratio: int) -> str:
    if ratio < HEAVILY_COMPRESSED:
        return (
            f"This video is compressed about {ratio} to 1, which can move the score either way. If "
            "the score is near a threshold, use the scanner's DICOM file."
        )
    return (
        f"This video is heavily compressed, about {ratio} to 1, and the score may be far off. Use "
        "the scanner's DICOM file, or export the video at a higher quality."
    )
