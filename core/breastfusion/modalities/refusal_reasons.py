"""Why an image is not scored."""

from enum import Enum


class RefusalReason(Enum):
    UNFAMILIAR = (
        "This does not look like the breast images that the models learned from. They know "
        "mammograms, B-mode breast ultrasound and H&E sections."
    )
    OTHER_SCANNER = "The file's modality is {tagged}, which no model here knows."
    OTHER_BODY_PART = "The file says that this image shows another part of the body."
    WRONG_MODALITY = "This looks like {seen}, but was given as {given}."
    DOPPLER = (
        "This appears to be a Doppler image, and the model knows plain B-mode only. "
        "Use the B-mode image of the same lesion."
    )
    COLOUR_MAP = (
        "This image appears to show elastography or another colour map, which the model does not "
        "know. Use the plain grey image."
    )
    SPLIT_SCREEN = (
        "This appears to be a split screen, and the model knows single views only. "
        "Use a single view, or crop the image to one."
    )
    IMPLANT = "This breast appears to have an implant, and the model did not learn from implants."
    TOMOSYNTHESIS = "This is a tomosynthesis slice, and the model knows 2D views only."
    RAW = (
        'This appears to be a raw "for processing" image or a negative, and the model knows '
        'mammograms as they are read. Use the "for presentation" copy.'
    )
    OTHER_STAIN = "This does not show the colours of H&E, the only stain that the model knows."
