"""`breastfusion download`"""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", type=str.lower, choices=["breast"], help="BrEaST: 256 ultrasound cases, 70 MB"
    )


def run(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from breastfusion.datasets.download import breast_folder, download_breast
    from breastfusion.datasets.public.breast_usg import ATTRIBUTION

    print(ATTRIBUTION, file=sys.stderr)
    shape = "Downloading: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=1, bar_format=shape, disable=breast_folder().exists()) as bar:
        folder = download_breast(lambda share: bar.update(share - bar.n))
    print("Its cases are among the samples of Case review, and in this folder:", file=sys.stderr)
    print(folder)
    return 0
