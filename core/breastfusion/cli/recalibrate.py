"""`breastfusion recalibrate`"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from breastfusion.cli.validate import add_cohort_arguments, validated
from breastfusion.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cohort_arguments(parser)
    parser.add_argument("--model", metavar="NAME|DIR", help="the modality's default if not given")
    parser.add_argument(
        "--sensitivity",
        type=_share,
        metavar="0.95",
        help="target sensitivity, with intermediate and higher suspicion as positive",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the folder for the new model"
    )


def _share(text: str) -> float:
    number = float(text.removesuffix("%").replace(",", "."))
    share = number / 100 if number > 1 else number
    if not 0.5 <= share < 1:
        raise argparse.ArgumentTypeError("give one from 0.5 to under 1, such as 0.95 or 95%")
    return share


def run(arguments: argparse.Namespace) -> int:
    from breastfusion.cohorts.recalibration import SENSITIVITY, Recalibrated, check_destination
    from breastfusion.datasets.pseudonyms import write_key

    check_destination(arguments.out)
    validation = validated(arguments, [arguments.model] if arguments.model else [])
    if len(validation.models) != 1:
        raise InputError("The images are not all of one kind. Choose a model with --model.")
    site = Recalibrated(
        validation.cohort, validation.models[0], arguments.sensitivity or SENSITIVITY
    )
    site.write(arguments.out)
    write_key(site.cases, arguments.out.resolve().name)
    warnings = list(site.limits())
    for warning in warnings:
        print(warning, file=sys.stderr)
    if arguments.json:
        fields = {
            "model": str(arguments.out),
            "images": len(site.before.cases),
            "excluded": len(site.before.excluded),
            "sensitivity": site.aim,
            "thresholds": asdict(site.fitted.thresholds),
            "warnings": warnings,
            "verdict": site.verdict(),
            "table": site.table().as_json(),
        }
        print(json.dumps(fields, allow_nan=False))
    else:
        print(site.table().markdown(), site.verdict(), sep="\n\n")
    print(f"The model is in {arguments.out}. Use it with --model.", file=sys.stderr)
    return 0
