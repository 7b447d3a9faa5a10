"""`breastfusion analyze`"""

import argparse
import json
import os
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from breastfusion.cli.options import add_modality, add_scheduler
from breastfusion.errors import InputError

if TYPE_CHECKING:
    from breastfusion.datasets.case import Case


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "images", nargs="*", metavar="IMAGE", help="an image, folder, ZIP or DICOMDIR"
    )
    parser.add_argument("--manifest", type=Path, metavar="CASES.csv", help="a table of cases")
    add_modality(parser, "recognised from tags and pixels if not given")
    place = parser.add_mutually_exclusive_group()
    place.add_argument(
        "--mask",
        action="append",
        metavar="FILE",
        help="a file that outlines the lesion; may be repeated",
    )
    place.add_argument(
        "--box",
        metavar="X0,Y0,X1,Y1|all",
        help="a box around the lesion, in pixels; all if the image is already a crop",
    )
    parser.add_argument(
        "--frame", type=int, metavar="N", help="the frame to analyse, counting from 1"
    )
    parser.add_argument("--model", metavar="NAME|DIR", help="the modality's default if not given")
    parser.add_argument(
        "--force", action="store_true", help="analyse an image that would be refused"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object for each image")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write image, mask and heat map")
    parser.add_argument("--report", action="store_true", help="with --out: write a PDF report")
    parser.add_argument("--dicom", action="store_true", help="with --out: write DICOM results")
    parser.add_argument(
        "--outlines",
        action="store_true",
        help="with --out: write outlines for 3D Slicer and QuPath",
    )
    parser.add_argument("--identify", action="store_true", help="name the patient in the report")
    add_scheduler(parser)


def run(arguments: argparse.Namespace) -> int:
    with ExitStack() as cleanup:
        return _analyze(arguments, cleanup)


def _analyze(arguments: argparse.Namespace, cleanup: ExitStack) -> int:
    from tqdm import tqdm

    from breastfusion.analysis.batches import in_batches
    from breastfusion.analysis.jobs import Job, models_digest, plain_results, resumed_results
    from breastfusion.imaging.formats import stem_of
    from breastfusion.reporting.exports import Exports, exported_results, write_files

    exports = Exports(
        report=arguments.report,
        dicom=arguments.dicom,
        outlines=arguments.outlines,
        identify=arguments.identify,
    )
    exports.check(arguments.out)
    model = None
    if arguments.model:
        from breastfusion.models.folder import model_folder

        model = model_folder(arguments.model)
    frame = None if arguments.frame is None else arguments.frame - 1
    cases = _cases(arguments, cleanup)
    jobs = [Job(case.absolute(), model, arguments.force, frame) for case in cases]

    pictures = arguments.out is not None
    if exports.wanted:
        work = partial(exported_results, exports=exports)
    elif arguments.manifest:
        work = partial(resumed_results, with_pictures=pictures, models=models_digest(model))
    else:
        work = partial(plain_results, with_pictures=pictures)

    unreadable = False
    results = in_batches(work, jobs, title="Analysing", scheduler=arguments.scheduler)
    for job, result in zip(jobs, results, strict=True):
        fields, stem = result.fields, stem_of(job.case.image)
        if result.pictures:
            groups = (stem, result.pictures), (result.exports_stem, result.exports)
            fields["files"] = write_files(arguments.out, *groups)
        unreadable |= fields["status"] == "error"
        with tqdm.external_write_mode():
            print(json.dumps(fields) if arguments.json else summary_of(fields), flush=True)
    return int(unreadable)


def _cases(arguments: argparse.Namespace, cleanup: ExitStack) -> list["Case"]:
    from breastfusion.api import case_of
    from breastfusion.datasets.manifest import read_manifest
    from breastfusion.datasets.sorting import is_archive, with_whole_discs
    from breastfusion.imaging.slides.files import one_file_a_slide

    if bool(arguments.images) == bool(arguments.manifest):
        raise InputError("Give either images or --manifest.")
    described = partial(
        case_of, modality=arguments.modality, mask=arguments.mask, box=arguments.box
    )
    given = read_manifest(arguments.manifest, labels=False) if arguments.manifest else []
    kept = set(one_file_a_slide(map(Path, arguments.images)))
    for path in with_whole_discs(each for each in arguments.images if Path(each) in kept):
        if os.path.isdir(path):  # noqa: PTH112
            given += _cases_in(Path(path), Path(path))
        elif not is_archive(Path(path)):
            given.append(described(path))
        elif arguments.scheduler:
            raise InputError("A cluster cannot read inside a ZIP. Unpack it where the workers can.")
        else:
            given += _cases_in_zip(Path(path), cleanup)
    # The options stand in for the cells that a row leaves empty.
    usual = described("")
    cases = []
    for case in given:
        place = case if case.masks or case.boxes else usual
        modality = case.modality or usual.modality
        cases.append(replace(case, modality=modality, masks=place.masks, boxes=place.boxes))
    return cases


def _cases_in_zip(path: Path, cleanup: ExitStack) -> list["Case"]:
    """By the rules for a folder, which it is until the command ends."""
    from breastfusion.datasets.case import Case
    from breastfusion.imaging.unzipping import as_folder

    try:
        return _cases_in(cleanup.enter_context(as_folder(path)), path)
    except InputError as error:
        return [Case(str(path), path, "", problem=str(error))]


def _cases_in(folder: Path, shown: Path) -> list["Case"]:
    """What is missing from a disc gives an error result, as a file that was named would."""
    from breastfusion.datasets.case import Case
    from breastfusion.datasets.discovery import survey

    found = survey(folder)
    for note in found.notes:
        print(note, file=sys.stderr)
    cases = found.cases + [Case("", folder / name, "", problem=why) for name, why in found.left_out]
    empty = Case("", folder, "", problem="There are no images in this folder.")
    return [
        replace(case, name=str(shown / os.path.relpath(case.image, folder)))
        for case in cases or [empty]
    ]


def summary_of(fields: dict[str, Any]) -> str:
    classes = fields["class_probabilities"].items()
    if fields["probability_malignant"] is None and classes:
        verdict = ", ".join([fields["modality"], *(f"{name} {each:.2f}" for name, each in classes)])
    elif fields["probability_malignant"] is None:
        verdict = f"{fields['status'].replace('_', ' ')}. {fields['reason']}"
    else:
        verdict = (
            f"{fields['modality']}, probability of malignancy "
            f"{fields['probability_malignant']:.2f}, suspicion {fields['suspicion']}"
        )
    if fields["forced"]:
        verdict += " (forced)"
    if fields["model"]:
        verdict += f" [model {fields['model']['name']}]"
    notes = [*fields["warnings"], *fields["files"].values()]
    return "\n  ".join([f"{fields['image']}: {verdict}", *notes])
