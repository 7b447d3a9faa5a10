"""`breastfusion radiomics`: measure a grey image, as it is, under a mask."""

import argparse
import json
import math
import sys
import time
from pathlib import Path
from typing import Any

from breastfusion.errors import BreastFusionError, InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", metavar="IMAGE", help="a DICOM or picture file")
    parser.add_argument(
        "--mask", required=True, type=Path, metavar="FILE", help="a picture that marks the region"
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


def run(arguments: argparse.Namespace) -> int:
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


def _measure(arguments: argparse.Namespace) -> dict[str, Any]:
    from breastfusion.features.radiomics import engine, reference
    from breastfusion.features.radiomics.files import read_measurable
    from breastfusion.features.radiomics.settings import DEFAULT_SETTINGS

    if arguments.parameters and arguments.engine == "builtin":
        raise InputError(
            "A parameter file is for PyRadiomics, and the built-in engine was chosen. "
            "Use --engine pyradiomics, or leave out --parameters."
        )
    if by_pyradiomics := arguments.parameters or arguments.engine == "pyradiomics":
        reference.load()
    parameters = DEFAULT_SETTINGS.parameters()
    if arguments.parameters:
        parameters = reference.read_parameters(arguments.parameters)
    case = read_measurable(Path(arguments.image), arguments.mask)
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
    unit = "millimetres" if result["spacing_mm"] else "pixels, as the file gives no one scale"
    print(
        f"{len(values):,} features in {result['seconds']:.2f} s. Lengths are in {unit}.",
        file=sys.stderr,
    )
