"""`breastfusion validate`"""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from breastfusion.cli.options import add_modality, add_scheduler
from breastfusion.errors import InputError
from breastfusion.words import first_few

if TYPE_CHECKING:
    from breastfusion.cohorts.validation import Validation

_PRINTED = ("discrimination", "thresholds", "calibration", "outlines", "paired-tests")
_NAMED = 10


def add_cohort_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="a table, or a folder")
    add_modality(parser, "recognised from tags and pixels if not given")
    parser.add_argument("--box", choices=["all"], help="the images are already crops of lesions")
    parser.add_argument(
        "--use-outlines",
        action="store_true",
        help="score your masks and boxes, instead of the models' own detections",
    )
    parser.add_argument(
        "--force", action="store_true", help="also score images that would be refused"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_scheduler(parser)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cohort_arguments(parser)
    parser.add_argument(
        "--model",
        action="append",
        metavar="NAME|DIR",
        help="the default if not given; with several, the first is compared with the rest",
    )
    parser.add_argument(
        "--subgroup",
        action="append",
        metavar="COLUMN",
        help="report subgroups by this column only; may be repeated",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="write figures, tables and methods")


def run(arguments: argparse.Namespace) -> int:
    from breastfusion.cohorts import paper, tables
    from breastfusion.reporting.benchmarks.tables import INTERVALS

    if arguments.out:
        paper.earlier_export(arguments.out)
    validation = validated(arguments, arguments.model or [], arguments.subgroup)
    cohort = validation.cohort
    if others := [name for name in cohort.columns if name not in cohort.subgroups]:
        print(f"Not subgroups, and so not in the ZIP: {', '.join(others)}.", file=sys.stderr)
    all_tables = tables.all_tables(validation)
    fields = paper.summary(validation, all_tables)
    fields["files"] = []
    for model in validation.models:
        named = model.excluded[["image", "left_out", "note"]].rename(columns={"left_out": "reason"})
        fields["models"][model.name]["excluded_images"] = named.to_dict("records")
    if arguments.out:
        files = paper.paper_files(validation, all_tables)
        fields["files"] = list(map(str, paper.write_export(validation, files, arguments.out)))
        print(f"For a paper: {arguments.out / paper.ZIP}", file=sys.stderr)
    if arguments.json:
        print(json.dumps(fields, allow_nan=False))
    else:
        shown = [all_tables[name].markdown() for name in _PRINTED if name in all_tables]
        print("\n\n".join([*fields["warnings"], *shown, INTERVALS]))
    return 0


def validated(
    arguments: argparse.Namespace, names: list[str], subgroups: list[str] | None = None
) -> "Validation":
    """It says on standard error how the data was read, and what is left out."""
    from breastfusion.cohorts.case_list import Corrections, read_cohort
    from breastfusion.cohorts.cohort import UNREADABLE, Cohort, check
    from breastfusion.cohorts.scoring import Protocol, score_cohort
    from breastfusion.cohorts.subgroups import other_columns
    from breastfusion.cohorts.validation import OTHER_KIND, Validation
    from breastfusion.imaging.scan import Modality
    from breastfusion.models.folder import classifier_card

    folders = _folders(names)
    kinds = {classifier_card(folder).modality for folder in folders.values()}
    modality = arguments.modality or (kinds.pop() if len(kinds) == 1 else None)
    stated = Modality(modality) if modality else None
    corrections = Corrections(modality=stated, crops=bool(arguments.box), subgroups=subgroups)
    listed = read_cohort(arguments.data, corrections)
    for note in listed.notes:
        print(note, file=sys.stderr)
    if listed.problem:
        raise InputError(listed.problem)
    cases = list(listed.cases.values())
    if not any(case.label or case.problem for case in cases):
        raise InputError(
            'No image has a label. Give a table with a column "label", or put the images in '
            "folders named benign and malignant."
        )
    columns = other_columns(cases)
    if absent := [name for name in subgroups or () if name not in columns]:
        known = ", ".join(columns) or "none"
        raise InputError(f'There is no column "{absent[0]}" to divide by. There are: {known}.')
    cohort = Cohort(listed, check(cases, recognise=True, scheduler=arguments.scheduler))
    if (unread := cohort.table.left_out == UNREADABLE).all():
        first = cohort.table[unread].iloc[0]
        raise InputError(f"No image can be read. {first.image}: {first.note}")

    protocol = Protocol(arguments.use_outlines, arguments.force)
    scores = [
        score_cohort(cohort, name, folder, protocol, scheduler=arguments.scheduler)
        for name, folder in (folders or _folders(list(map(str, cohort.modalities)))).items()
    ]
    validation = Validation.of(cohort, scores)
    for model in validation.models:
        for (reason, note), own in model.excluded.groupby(["left_out", "note"], sort=False):
            if reason != OTHER_KIND or not len(model.cases):
                images = first_few([*own.image], _NAMED, "; ")
                print(f"Left out for {model.name}, {reason}: {images}. {note}", file=sys.stderr)
    return validation


def _folders(names: list[str]) -> dict[str, Path]:
    """A folder goes by its own name, unless another model has that."""
    from breastfusion.models.folder import model_folder

    folders: dict[str, Path] = {}
    for name in names:
        folder, own = model_folder(name), Path(name).resolve().name
        if folder not in folders.values():
            folders[name if own in (*folders, *names) else own] = folder
    return folders
