"""Training the mass detector, and measuring it beside the classical method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from breastfusion.cards import PREDICTIONS, Card, write_card
from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import FOLDS, assign_folds, patient_of, require_patients
from breastfusion.datasets.loading import load_mask, load_scan
from breastfusion.datasets.pseudonyms import coded
from breastfusion.features.cache import digest_of
from breastfusion.imaging.region import Box, Origin, Region
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.mammography import finder
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.modalities.mammography.finder import MammogramFinder, Mark, MassDetector
from breastfusion.modalities.mammography.mass import mass_candidates
from breastfusion.modalities.profile import profile_of
from breastfusion.modalities.segmenter import View
from breastfusion.models.recipe import UNLIKE, Data, When
from breastfusion.networks import decoders
from breastfusion.networks.backbones import encoder_sha256
from breastfusion.networks.runtime import keras
from breastfusion.training import detector_samples
from breastfusion.training.decoder_fitting import (
    Schedule,
    fit_decoder,
    store_tokens,
    stored_tokens,
)
from breastfusion.training.outlines import key_of, write_outlines
from breastfusion.training.rows import Row, identify
from breastfusion.training.seeds import rng_for
from breastfusion.training.wording import sources_of, split_by, true_of

SCHEDULE = Schedule(steps=1300, batch=8)
# The threshold allows this many false marks on an image of the training folds.
_FALSE_MARKS = 0.8
METHOD = "Detector"


@dataclass(frozen=True, eq=False)
class Prepared:
    case: Case
    view: View
    tokens_key: str
    masses: tuple[Box, ...]
    samples: list[detector_samples.Sample]
    classical: list[Mark]

    def candidates(self, detector: MassDetector) -> list[Mark]:
        return detector.candidates(self.view, stored_tokens(self.tokens_key))


def train(cases: Sequence[Case], out: Path, *, seed: int, schedule: Schedule = SCHEDULE) -> None:
    cases = [c for c in cases if c.boxes != "all" and (c.boxes or c.masks or c.label == "normal")]
    folds = assign_folds(cases)
    training = [case for case in cases if patient_of(case) in folds]
    require_patients([case for case in training if case.label != "normal"], "with boxes or masks")
    images = [
        prepare(case, seed, for_training=patient_of(case) in folds)
        for case in tqdm(cases, "Encoding", unit="image")
    ]
    fold_of = [folds.get(patient_of(case)) for case in cases]
    fold_decoders = [
        fit(
            [image for image, its in zip(images, fold_of, strict=True) if its != fold],
            schedule,
            seed,
            f"Fold {fold + 1}",
        )
        for fold in range(FOLDS)
    ]
    detectors: dict[int | None, MassDetector] = {None: MassDetector(fold_decoders)}
    detectors |= {fold: MassDetector([decoder]) for fold, decoder in enumerate(fold_decoders)}

    rows: list[Row] = []
    for image, fold in zip(images, fold_of, strict=True):
        rows += _rows(image, folds, METHOD, image.candidates(detectors[fold]))
        rows += _rows(image, folds, "Classical", image.classical)
    table = pd.DataFrame(rows).convert_dtypes()
    thresholds = {
        str(method): _threshold(marks)
        for method, marks in table[table.split == "cross-validation"].groupby("method")
    }
    table["shown"] = (table.confidence >= table.method.map(thresholds)).fillna(False)

    decoders.save_decoders(out / decoders.FILE_NAME, fold_decoders)
    table.to_csv(out / PREDICTIONS, index=False, float_format="%.5f")
    write_outlines(out, _outlines(cases, table[(table.method == METHOD) & table.shown]))
    write_card(out, _card(out.name, training, seed, thresholds[METHOD]))


def prepare(case: Case, seed: int, *, for_training: bool) -> Prepared:
    scan = load_scan(case)
    mask = load_mask(case, scan)
    masses = tuple(r.box for r in mask.regions) if mask else tuple(Box(*b) for b in case.boxes)
    breast = find_breast(scan.grey)
    view = finder.view_of(scan.grey, breast)
    return Prepared(
        case,
        view,
        store_tokens(view.picture, finder.BLOCKS),
        masses,
        detector_samples.samples_of(view, masses, rng_for(case, seed)) if for_training else [],
        [Mark(r.box, r.confidence or 0) for r in mass_candidates(scan.grey, breast)],
    )


def fit(images: Sequence[Prepared], schedule: Schedule, seed: int, title: str) -> keras.Model:
    samples = [sample for image in images for sample in image.samples]
    return fit_decoder(
        MassDetector.build_decoder,
        detector_samples.loss,
        detector_samples.batches(samples, schedule.batch, np.random.default_rng(seed)),
        schedule,
        seed=seed,
        data_key=digest_of(*(part for s in samples for part in (s.tokens_key, s.target))),
        title=title,
    )


def _rows(
    image: Prepared, folds: dict[str, int], method: str, marks: Sequence[Mark]
) -> Iterator[Row]:
    """A row for each mark, with the number of the mass that holds its centre, if one does."""
    row = identify(image.case, folds) | {"method": method, "masses": len(image.masses)}
    if not marks:
        yield row
    for box, confidence in marks:
        hits = (n for n, mass in enumerate(image.masses, 1) if mass.contains(*box.centre))
        yield row | box._asdict() | {"confidence": confidence, "hit": next(hits, 0)}


def _outlines(cases: Sequence[Case], marks: pd.DataFrame) -> dict[str, list[Region]]:
    outlines = {}
    for case in tqdm(cases, "Outlining", unit="image"):
        shown = coded(case)
        own = marks[(marks.source == shown.source) & (marks.case == shown.name)]
        image = profile_of(Modality.MAMMOGRAM).clean(load_scan(case))
        outlines[key_of(case)] = [
            MammogramFinder.outlined(
                image, Box(*map(int, (m.x0, m.y0, m.x1, m.y1))), Origin.AUTOMATIC, m.confidence
            )
            for m in own.itertuples()
        ]
    return outlines


def _threshold(marks: pd.DataFrame) -> float:
    allowed = int(_FALSE_MARKS * len(marks.drop_duplicates(["source", "case"])))
    false = marks.confidence[marks.hit == 0].sort_values(ascending=False)
    return float(false.iloc[allowed]) if allowed < len(false) else 0.0


def _card(name: str, cases: Sequence[Case], seed: int, threshold: float) -> Card:
    known = all(case.has_patient_id for case in cases)
    drawn = "patients" if known else f"images, drawn {split_by(cases)}"
    return Card(
        name=name,
        kind="segmenter",
        modality=Modality.MAMMOGRAM,
        recipe="segmenter",
        summary="Places up to three ranked marks on masses: a centre-point detector on a frozen "
        "DINOv2 encoder.",
        intended_input="One whole CC or MLO mammogram, processed for presentation.",
        split=f"{FOLDS} decoders, each trained without one fold of the training {drawn}. The "
        f"threshold allows {_FALSE_MARKS} false marks an image on those held-out folds. Test and "
        "outside images are marked by the decoders' average, as in use.",
        known_failures=true_of(
            [
                "It looks for masses only. Calcifications and distortions are not assessed.",
                "It misses masses, most often small ones and those in dense tissue. No finding "
                "does not mean no cancer.",
                When(
                    Data.NO_NORMALS,
                    "It never saw a normal breast in training, and marks many. Lymph nodes, the "
                    "nipple and overlapping glands draw false marks.",
                    "Lymph nodes, the nipple and overlapping glands draw false marks.",
                ),
                When(
                    Data.FILM,
                    "It learned from scanned film. Its accuracy on digital mammograms is "
                    "unmeasured.",
                    UNLIKE,
                ),
            ],
            cases,
        ),
        sources=sources_of(cases),
        backbones=list(encoder_sha256()),
        backbone_sha256=encoder_sha256(),
        seed=seed,
        settings={"threshold": threshold},
    )
