"""Measuring the classical nuclei method, which has nothing to train, against known masks."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from breastfusion.cards import PREDICTIONS, Card, write_card
from breastfusion.datasets.case import Case
from breastfusion.datasets.loading import load_scan
from breastfusion.errors import InputError
from breastfusion.evaluation.segmentation import dice
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.histology.nuclei import find_nuclei
from breastfusion.training.rows import identify
from breastfusion.training.wording import sources_of


def measure(cases: Sequence[Case], out: Path, *, seed: int) -> None:
    truths = {case: case.nuclei for case in cases if case.nuclei}
    if not truths:
        raise InputError(
            "Nuclei are found by a classical method, which is only measured, on MoNuSeg. "
            "The data holds no MoNuSeg images."
        )
    rows = []
    for case, truth in tqdm(truths.items(), "Measuring", unit="image"):
        nuclei = find_nuclei(load_scan(case).pixels)
        overlap = dice(nuclei > 0, read_scan(truth).grey > 0)
        found = {"method": "Classical", "given": "nothing", "findings": nuclei.max()}
        rows.append(identify(case, {}) | found | {"dice": overlap})
    pd.DataFrame(rows).to_csv(out / PREDICTIONS, index=False, float_format="%.4f")
    card = Card(
        name=out.name,
        kind="segmenter",
        modality=Modality.HISTOLOGY,
        recipe="segmenter",
        summary="Finds tissue and single nuclei from stain separation. Nothing in it is trained.",
        intended_input="An H&E field at 40× to 400×.",
        split="Its source is an outside test only.",
        known_failures=[
            "Crowded nuclei merge and pale ones are missed, so counts are estimates.",
            "It does not tell tumour nuclei from lymphocytes or stroma.",
        ],
        sources=sources_of(list(truths)),
        backbones=[],
        seed=seed,
    )
    write_card(out, card)
