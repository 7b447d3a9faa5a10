"""A model's calibration for whole slides, and its test, from the held-out scores that it keeps."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import msgspec
import pandas as pd

from breastfusion.cards import ENSEMBLE_FILE, PREDICTIONS, TILES, read_card
from breastfusion.datasets.case import LEFT_OUT
from breastfusion.errors import ModelError
from breastfusion.evaluation.predictions import ENSEMBLE, NO_FINDING, read_json, read_rows
from breastfusion.learning.slides import Field, SlideCalibration, mosaics, recentred
from breastfusion.learning.thresholds import Thresholds

Splits = Mapping[str, Sequence[Field]]


@lru_cache(maxsize=8)
def slide_calibration(folder: Path, digest: str) -> SlideCalibration:
    """`digest` is the folder's."""
    if not (splits := _held_out_fields(folder)):
        raise ModelError(
            f"{read_card(folder).name} has no held-out scores of both benign and malignant "
            "fields, so it cannot answer for a slide. Choose another model."
        )
    return _calibrated(splits)


@lru_cache(maxsize=8)
def mosaic_answers(folder: Path, digest: str) -> pd.DataFrame:
    """A row for each mosaic. Each half of the patients is tested by the other half's calibration.
    Empty where a half lacks a class. `digest` is the folder's."""
    of_tiles = msgspec.convert(read_json(folder, ENSEMBLE_FILE)["thresholds"], Thresholds)
    halves, rows = _halves(_held_out_fields(folder)), []
    if all(half and all(map(_has_both_classes, half.values())) for half in halves):
        for learned, tested in (halves, halves[::-1]):
            calibration = _calibrated(learned)
            for split, fields in tested.items():
                for made in mosaics(fields, seed=1):
                    answers = zip(
                        made.cancer, calibration.answers(made.grids, of_tiles), strict=True
                    )
                    rows += [(split, made.grids[0].size, own, *answer) for own, answer in answers]
    return pd.DataFrame(rows, columns=["split", "tiles", "cancer", "probability", "answer"])


def _calibrated(splits: Splits) -> SlideCalibration:
    """On as many mosaics from laboratories that were left out as from those that were not. The
    model's own calibration has taken out the former's common shift, so that is done here too."""
    as_shipped = (recentred(own) if split == LEFT_OUT else own for split, own in splits.items())
    return SlideCalibration.fit([each for own in as_shipped for each in mosaics(own)])


def _held_out_fields(folder: Path) -> Splits:
    """By each split that has both classes. Where a model kept no tiles, a field counts as one."""
    rows = read_rows(folder, TILES if (folder / TILES).is_file() else PREDICTIONS, [ENSEMBLE])
    rows = rows[(rows.label != "") & (rows.get("answer", "") != NO_FINDING)]
    tiles: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for *key, score in rows[["split", "source", "patient", "label", "case", ENSEMBLE]].to_numpy():
        tiles[*key].append(score)
    splits = defaultdict(list)
    for (split, source, patient, label, _), scores in tiles.items():
        splits[split].append(Field(source, patient, label == "malignant", scores))
    return {split: own for split, own in splits.items() if _has_both_classes(own)}


def _has_both_classes(fields: Sequence[Field]) -> bool:
    return len({field.malignant for field in fields}) == 2


def _halves(splits: Splits) -> list[Splits]:
    """By turns within each source and class, in an order that the patients' names do not decide."""
    kinds = {(f.source, f.patient): f.malignant for own in splits.values() for f in own}
    ranked = sorted(kinds, key=lambda key: (key[0], kinds[key], zlib.crc32(key[1].encode())))
    return [
        {split: [f for f in own if (f.source, f.patient) in half] for split, own in splits.items()}
        for half in (set(ranked[::2]), set(ranked[1::2]))
    ]
