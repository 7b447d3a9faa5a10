"""Options that several commands share."""

import argparse

from breastfusion.modalities import PACKAGES


def add_modality(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("--modality", type=str.lower, choices=list(PACKAGES), help=purpose)


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="work on this Dask cluster, whose workers see the files at the same paths",
    )
