"""`breastfusion train`"""

import argparse
import sys
from pathlib import Path

from breastfusion.cli.options import add_modality, add_scheduler


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help="default, segmenter or recogniser")
    parser.add_argument(
        "data", type=Path, metavar="DATA", help="public sets, class folders or a manifest"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the model's folder")
    add_modality(parser, "needed unless the data says it, and has only one")
    parser.add_argument("--box", choices=["all"], help="the images are already crops of lesions")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    add_scheduler(parser)


def run(arguments: argparse.Namespace) -> int:
    from breastfusion.imaging.scan import Modality
    from breastfusion.training.run import train

    train(
        arguments.recipe,
        arguments.data,
        arguments.out,
        modality=arguments.modality and Modality(arguments.modality),
        crops=arguments.box == "all",
        seed=arguments.seed,
        scheduler=arguments.scheduler,
    )
    print(f"The model is in {arguments.out}.", file=sys.stderr)
    return 0
