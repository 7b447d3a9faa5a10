"""`breastfusion radiomics`: measure a grey image, as it is, under a mask; or a whole cohort."""

import argparse
import json
import math
import sys
import time
from pathlib import Path
from typing import Any

from breastfusion.cli.options import add_scheduler
from breastfusion.errors import BreastFusionError, InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", nargs="?", metavar="IMAGE", help="a DICOM or picture file")
    parser.add_argument("--manifest", type=Path, metavar="CASES", help="a table, or a folder")
    parser.add_argument("--out", type=Path, metavar="TABLE.csv", help="with --manifest")
    parser.add_argument("--mask", type=Path, metavar="FILE", help="a picture that marks the region")
    parser.add_argument(
        "--frame", type=int, metavar="N", help="the frame to measure, counting from 1"
    )
    parser.add_argument(
        "--engine",
        choices=("builtin", "pyradiomics"),
        help="default: builtin, or pyradiomics with --parameters",
    )
    parser.add_argument(
        "--parameters", type=Path, metavar="FILE", help="a PyRadiomics parameter file"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_scheduler(parser)
    parser.set_defaults(usage_error=parser.error)


def run(arguments: argparse.Namespace) -> int:
    given = [
        bool(each) for each in (arguments.image, arguments.mask, arguments.manifest, arguments.out)
    ]
    if given == [False, False, True, True] and arguments.frame is None:
        return _measure_cohort(arguments)
    if given != [True, True, False, False]:
        arguments.usage_error("give IMAGE and --mask, or --manifest and --out")
    try:
        result = _measure(arguments)
    except BreastFusionError as error:
        if not arguments.json:
            raise
        print(json.dumps({"image": arguments.image, "status": "error", "reason": str(error)}))
        print(error, file=sys.stderr)
        return 1
    for warning in result["warnings"]:
        print(warning, file=sys.stderr)
    if arguments.json:
        print(json.dumps(result, allow_nan=False))
    else:
        _print_table(result)
    return 0


def _measure_cohort(arguments: argparse.Namespace) -> int:
    from breastfusion.cohorts.case_list import Corrections, read_cohort
    from breastfusion.cohorts.cohort import Cohort, check
    from breastfusion.cohorts.radiomics import check_destination, cohort_radiomics
    from breastfusion.locations import write_whole

    out, (parameters, by_pyradiomics) = arguments.out, _parameters(arguments)
    check_destination(out)
    listed = read_cohort(arguments.manifest, Corrections(), labels=False)
    if listed.problem:
        raise InputError(listed.problem)
    cases, chosen = list(listed.cases.values()), parameters if by_pyradiomics else None
    cohort = Cohort(listed, check(cases, recognise=False, scheduler=arguments.scheduler))
    measured = cohort_radiomics(cohort, chosen, scheduler=arguments.scheduler)
    files = {out.with_name(name): content for name, content in measured.files(out.stem).items()}
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_whole(files)
    except OSError as error:
        raise InputError(f"Cannot write {out} ({error.strerror}). Choose another place.") from error
    for line in (*listed.notes, *measured.settings["warnings"], *(f"Wrote {p}" for p in files)):
        print(line, file=sys.stderr)
    if arguments.json:
        print(json.dumps(measured.settings | {"files": list(map(str, files))}))
    return int((measured.table.status == "error").any())


def _parameters(arguments: argparse.Namespace) -> tuple[dict[str, Any], bool]:
    """And whether PyRadiomics is the engine."""
    from breastfusion.features.radiomics import reference
    from breastfusion.features.radiomics.settings import DEFAULT_SETTINGS

    if arguments.parameters and arguments.engine == "builtin":
        raise InputError(
            "A parameter file is for PyRadiomics, and the built-in engine was chosen. "
            "Use --engine pyradiomics, or leave out --parameters."
        )
    if arguments.parameters:
        return reference.read_parameters(arguments.parameters), True
    if by_pyradiomics := arguments.engine == "pyradiomics":
        reference.load()
    return DEFAULT_SETTINGS.parameters(), by_pyradiomics


def _measure(arguments: argparse.Namespace) -> dict[str, Any]:
    from breastfusion.features.radiomics import engine, reference
    from breastfusion.features.radiomics.files import read_measurable

    parameters, by_pyradiomics = _parameters(arguments)
    frame = None if arguments.frame is None else arguments.frame - 1
    case = read_measurable(Path(arguments.image), arguments.mask, frame)
    if not by_pyradiomics:
        engine.warm_up()
    started = time.perf_counter()
    if by_pyradiomics:
        values = reference.extract_with_parameters(
            case.image, case.mask, parameters, spacing=case.spacing
        )
    else:
        values = engine.extract(case.image, case.mask, spacing=case.spacing)
    seconds = time.perf_counter() - started

    # What selects this region in the mask file.
    setting = {**(parameters.get("setting") or {}), "label": case.label}
    setting.pop("label_channel", None)
    if case.label_channel:
        setting["label_channel"] = case.label_channel
    return {
        "image": arguments.image,
        "status": "ok",
        "warnings": list(case.warnings),
        "spacing_mm": case.spacing_mm,
        "radiomics": {
            name: value if math.isfinite(value) else None for name, value in values.items()
        },
        "seconds": seconds,
        "parameters": parameters | {"setting": setting},
    }


def _print_table(result: dict[str, Any]) -> None:
    values = result["radiomics"]
    width = max(map(len, values), default=0)
    for name, value in values.items():
        print(f"{name:{width}}  {'undefined' if value is None else format(value, '.10g')}")
    unit = (
        "millimetres" if result["spacing_mm"] else "pixels, as the file gives no single pixel size"
    )
    print(
        f"{len(values):,} features in {result['seconds']:.2f} s. Lengths are in {unit}.",
        file=sys.stderr,
    )
