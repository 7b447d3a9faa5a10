"""Training the ultrasound U-Net, and measuring it beside the classical method."""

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
from breastfusion.datasets.pseudonyms import coded_source
from breastfusion.evaluation.segmentation import dice
from breastfusion.features.cache import digest_of
from breastfusion.imaging.region import Region, painted
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.profile import profile_of
from breastfusion.modalities.segmenter import View
from breastfusion.modalities.ultrasound import finder
from breastfusion.modalities.ultrasound.finder import LesionUNet
from breastfusion.modalities.ultrasound.hypoechoic import outline_hypoechoic
from breastfusion.modalities.ultrasound.scan_area import find_scan_area
from breastfusion.models.recipe import Data, When
from breastfusion.networks import decoders
from breastfusion.networks.backbones import encoder_sha256
from breastfusion.networks.runtime import keras
from breastfusion.training import unet_samples
from breastfusion.training.decoder_fitting import Schedule, fit_decoder, stored_tokens
from breastfusion.training.outlines import key_of, write_outlines
from breastfusion.training.rows import Row, identify
from breastfusion.training.seeds import rng_for
from breastfusion.training.wording import sources_of, split_by, true_of

SCHEDULE = Schedule(steps=900, batch=16)
# The threshold leaves this share of the training folds' normal images with no finding.
_QUIET_ON_NORMAL = 0.85


@dataclass(frozen=True, eq=False)
class Prepared:
    case: Case
    shape: tuple[int, int]
    annotated: bool
    view: View
    lesions: tuple[Region, ...]
    samples: list[unet_samples.Sample]
    classical: Region | None
    classical_in_box: Region | None

    def candidates(self, unet: LesionUNet) -> list[Region]:
        return unet.candidates(self.view, stored_tokens(self.samples[0].tokens_key))

    def outline(self, unet: LesionUNet) -> list[Region]:
        tokens = stored_tokens(self.samples[0].tokens_key)
        return [unet.outline(self.view, tokens, lesion.box) for lesion in self.lesions[:1]]


def train(cases: Sequence[Case], out: Path, *, seed: int, schedule: Schedule = SCHEDULE) -> None:
    cases = [case for case in cases if case.masks or case.label == "normal"]
    folds = assign_folds(cases)
    cases = [case for case in cases if case.curated and patient_of(case) in folds]
    require_patients([case for case in cases if case.masks], "with masks")
    images = [prepare(case, seed) for case in tqdm(cases, "Encoding", unit="image")]
    fold_of = np.array([folds[patient_of(case)] for case in cases])

    def fitted(chosen: np.ndarray, title: str) -> keras.Model:
        return fit([images[index] for index in np.flatnonzero(chosen)], schedule, seed, title)

    fold_decoders = [fitted(fold_of != fold, f"Fold {fold + 1}") for fold in range(FOLDS)]
    unets = [LesionUNet([decoder]) for decoder in fold_decoders]
    candidates = [
        image.candidates(unets[fold]) for image, fold in zip(images, fold_of, strict=True)
    ]
    confidence = np.array([found[0].confidence for found in candidates])
    normal = np.array([not image.lesions for image in images])

    rows: list[Row] = []
    outlines = {}
    for image, found, fold in zip(images, candidates, fold_of, strict=True):
        threshold = _threshold(confidence[normal & (fold_of != fold)])
        kept = [region for region in found if (region.confidence or 0) >= threshold]
        outlines[key_of(image.case)] = kept
        rows += _rows(image, folds, "U-Net", kept, image.outline(unets[fold]))
        classical = [[r] if r else [] for r in (image.classical, image.classical_in_box)]
        rows += _rows(image, folds, "Classical", *classical)

    source_of = np.array([case.source for case in cases])
    if len(set(source_of)) > 1:
        largest = pd.Series(source_of).mode()[0]
        unet = LesionUNet([fitted(source_of == largest, f"{largest} alone")])
        # With no folds of its own to set a threshold on, it keeps the neutral one.
        for index in np.flatnonzero(source_of != largest):
            image = images[index]
            kept = [region for region in image.candidates(unet) if (region.confidence or 0) >= 0.5]
            method = f"U-Net trained on {coded_source(largest)}"
            rows += _rows(image, folds, method, kept, image.outline(unet))

    decoders.save_decoders(out / decoders.FILE_NAME, fold_decoders)
    pd.DataFrame(rows).to_csv(out / PREDICTIONS, index=False, float_format="%.4f")
    write_outlines(out, outlines)
    write_card(out, _card(out.name, cases, seed, _threshold(confidence[normal])))


def prepare(case: Case, seed: int) -> Prepared:
    scan = load_scan(case)
    mask = load_mask(case, scan)
    lesions = mask.regions if mask else ()
    image = profile_of(Modality.ULTRASOUND).clean(scan)
    grey = image.picture
    area = find_scan_area(grey)
    return Prepared(
        case,
        scan.shape,
        image.annotated or bool(case.annotated),
        finder.view_of(grey, area),
        lesions,
        unet_samples.samples_of(grey, area, lesions, rng_for(case, seed)),
        outline_hypoechoic(grey),
        outline_hypoechoic(grey, lesions[0].box) if lesions else None,
    )


def fit(images: Sequence[Prepared], schedule: Schedule, seed: int, title: str) -> keras.Model:
    samples = [sample for image in images for sample in image.samples]
    return fit_decoder(
        LesionUNet.build_decoder,
        [unet_samples.outline_loss, unet_samples.presence_loss],
        unet_samples.batches(samples, schedule.batch, np.random.default_rng(seed)),
        schedule,
        seed=seed,
        data_key=digest_of(
            *(sample.tokens_key for sample in samples),
            *(cells for sample in samples for cells, _ in sample.lesions),
        ),
        title=title,
    )


def _threshold(normal_confidences: np.ndarray) -> float:
    if not len(normal_confidences):
        return 0.0
    return float(np.quantile(normal_confidences, _QUIET_ON_NORMAL))


def _rows(
    image: Prepared,
    folds: dict[str, int],
    method: str,
    found: Sequence[Region],
    in_box: Sequence[Region],
) -> Iterator[Row]:
    """Unaided against every lesion, and given the largest lesion's box against that lesion."""
    row = identify(image.case, folds) | {"annotated": image.annotated, "method": method}
    for given, regions, truth in (
        ("nothing", found, image.lesions),
        ("box", in_box, image.lesions[:1]),
    ):
        if truth or given == "nothing":
            overlap = dice(painted(regions, image.shape), painted(truth, image.shape))
            yield row | {"given": given, "findings": len(regions), "dice": overlap}


def _card(name: str, cases: Sequence[Case], seed: int, threshold: float) -> Card:
    return Card(
        name=name,
        kind="segmenter",
        modality=Modality.ULTRASOUND,
        recipe="segmenter",
        summary="Finds and outlines lesions: a U-Net decoder on a frozen DINOv2 encoder.",
        intended_input="One B-mode breast ultrasound frame, cropped or as a whole screen, "
        "with or without a box around the lesion.",
        split=f"{FOLDS}-fold cross-validation {split_by(cases)}. Each image is "
        "outlined by the one decoder that did not train on it, at a threshold set on the other "
        "folds. In use, the decoders are averaged.",
        known_failures=true_of(
            [
                "It misses some lesions, most often faint or very small ones. No finding does not "
                "mean no cancer.",
                "Ribs, fat lobules, ducts and shadows can be outlined as lesions.",
                "The deep edge of a shadowing mass is a guess.",
                "It misses more lesions, and outlines them less well, on scanners it has not seen.",
                When(
                    Data.NORMALS_OF_BUSI, "Nearly all of its normal images come from one hospital."
                ),
                When(
                    Data.NO_NORMALS,
                    "It never saw a normal image, so it outlines something in each.",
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
