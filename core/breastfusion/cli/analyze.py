"""`breastfusion analyze`"""

import argparse
import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from breastfusion.cli.options import add_modality, add_scheduler
from breastfusion.errors import InputError

if TYPE_CHECKING:
    from breastfusion.datasets.case import Case


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="*", metavar="IMAGE")
    parser.add_argument("--manifest", type=Path, metavar="CASES.csv", help="a table of cases")
    add_modality(parser, "recognised from tags and pixels if not given")
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--mask", action="append", metavar="FILE", help="may be given several times")
    place.add_argument("--box", metavar="X0,Y0,X1,Y1|all", help="all: the image is already a crop")
    parser.add_argument("--frame", type=int, metavar="N", help="of a multi-frame file, from 1")
    parser.add_argument("--model", metavar="NAME|DIR", help="the modality's default if not given")
    parser.add_argument("--force", action="store_true", help="analyse an unfamiliar image too")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each image")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write image, mask and heat map")
    add_scheduler(parser)


def run(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from breastfusion.cohorts import records
    from breastfusion.cohorts.batches import in_batches
    from breastfusion.cohorts.jobs import Job, write_pictures
    from breastfusion.recipes.model import model_folder

    model = model_folder(arguments.model) if arguments.model else None
    frame = None if arguments.frame is None else arguments.frame - 1
    jobs = [Job(case.absolute(), model, arguments.force, frame) for case in _cases(arguments)]
    work = partial(records.records_of, with_pictures=arguments.out is not None)
    if arguments.manifest:
        models = records.models_digest(model)
        work = partial(records.resumed_records_of, **work.keywords, models=models)

    unreadable = False
    done = in_batches(work, jobs, title="Analysing", scheduler=arguments.scheduler)
    for job, (fields, pictures) in zip(jobs, done, strict=True):
        if pictures:
            fields["files"] = write_pictures(pictures, arguments.out, job.case.image.stem)
        unreadable |= fields["status"] == "error"
        with tqdm.external_write_mode():
            print(json.dumps(fields) if arguments.json else _summary(fields), flush=True)
    return int(unreadable)


def _cases(arguments: argparse.Namespace) -> list["Case"]:
    from breastfusion.api import case_of
    from breastfusion.datasets.manifest import read_manifest

    if bool(arguments.images) == bool(arguments.manifest):
        raise InputError("Give either images or --manifest.")
    described = partial(
        case_of, modality=arguments.modality, mask=arguments.mask, box=arguments.box
    )
    if arguments.images:
        return [described(image) for image in arguments.images]
    # The options stand in for the cells that a row leaves empty.
    usual = described("")
    cases = []
    for case in read_manifest(arguments.manifest, labels=False):
        place = case if case.masks or case.boxes else usual
        modality = case.modality or usual.modality
        cases.append(replace(case, modality=modality, masks=place.masks, boxes=place.boxes))
    return cases


def _summary(fields: dict[str, Any]) -> str:
    if fields["probability_malignant"] is None:
        verdict = f"{fields['status'].replace('_', ' ')}. {fields['reason']}"
    else:
        verdict = (
            f"{fields['modality']}, probability of malignancy "
            f"{fields['probability_malignant']:.2f}, suspicion {fields['suspicion']}"
        )
    notes = [*fields["warnings"], *fields["files"].values()]
    return "\n  ".join([f"{fields['image']}: {verdict}", *notes])
