"""Measuring the classical nuclei method, which has nothing to train, against known masks."""

from collections.abc import Mapping
from typing import Self

from tqdm import tqdm

from breastfusion.errors import InputError
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import dice
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.histology.nuclei import find_nuclei
from breastfusion.modalities.trainer import LabelledImage, SegmenterEvaluation, SegmenterTrainer


class NucleiTrainer(SegmenterTrainer):
    modality = Modality.HISTOLOGY
    summary = "Finds tissue and single nuclei from stain separation. Nothing in it is trained."
    intended_input = "An H&E field at 40× to 400×."
    split = "Its source is an outside test only."
    known_failures = (
        "Crowded nuclei merge and pale ones are missed, so counts are estimates.",
        "It does not tell tumour nuclei from lymphocytes or stroma.",
    )

    def accepts(self, image: LabelledImage) -> bool:
        return bool(image.nuclei)

    def fit(self, folds: Mapping[LabelledImage, int | None]) -> Self:
        self.truths_ = {image: image.nuclei for image in folds if image.nuclei}
        if not self.truths_:
            raise InputError(
                "Nuclei are found by a classical method, which is only measured, on MoNuSeg. "
                "The data holds no MoNuSeg images."
            )
        return self

    def evaluate(self) -> SegmenterEvaluation:
        rows = []
        for image, truth in tqdm(self.truths_.items(), "Measuring", unit="image"):
            nuclei = find_nuclei(image.scan().pixels)
            row = {"method": "Classical", "given": "nothing", "findings": nuclei.max()}
            rows.append((image, row | {"dice": dice(nuclei > 0, read_scan(truth).grey > 0)}))
        return SegmenterEvaluation(rows)


TRAINER = NucleiTrainer
