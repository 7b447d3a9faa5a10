"""`breastfusion download`"""

import argparse
import sys

from breastfusion.errors import BreastFusionError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        nargs="?",
        type=str.lower,
        choices=["weights", "breast"],
        help="only the models' pretrained weights, or only BrEaST's 256 real ultrasound cases",
    )


def run(arguments: argparse.Namespace) -> int:
    from breastfusion.analysis.readiness import REAL_CASES, Models, Part, all_parts, model_parts

    alone: dict[str, list[Part]] = {"weights": [*model_parts()], "breast": [REAL_CASES]}
    failed = False
    for part in alone.get(arguments.name) or all_parts():
        if missing := part.missing_megabytes:
            print(f"{part.title}: {missing:,} MB to download.", file=sys.stderr)
        try:
            if isinstance(part, Models):
                part.fetch()
            else:
                _fetch_cases()
        except BreastFusionError as error:
            failed = True
            print(f"{part.title}: not ready. {error.in_full}", file=sys.stderr)
        else:
            print(f"{part.title}: ready.", file=sys.stderr)
    if not (failed or arguments.name):
        print("BreastFusion now works with no network.", file=sys.stderr)
    return int(failed)


def _fetch_cases() -> None:
    from tqdm import tqdm

    from breastfusion.datasets.download import breast_folder, download_breast
    from breastfusion.datasets.public.breast_usg import ATTRIBUTION

    print(ATTRIBUTION, file=sys.stderr)
    shape = "Downloading: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=1, bar_format=shape, disable=breast_folder().exists()) as bar:
        folder = download_breast(lambda share: bar.update(share - bar.n))
    print("Its cases are among the samples of Case review, and in this folder:", file=sys.stderr)
    print(folder, flush=True)
