"""`breastfusion train`"""

import argparse
import logging
import shlex
import sys
from pathlib import Path

from breastfusion.cli.options import add_modality, add_scheduler
from breastfusion.models.catalogue import METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    recipes = f"{', '.join(METHODS)}, segmenter, recogniser or descriptors"
    parser.add_argument("recipe", metavar="RECIPE", help=recipes)
    parser.add_argument(
        "data", type=Path, metavar="DATA", help="public sets, class folders or a manifest"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the model's folder")
    add_modality(parser, "needed unless the data states a single modality")
    parser.add_argument("--box", choices=["all"], help="the images are already crops of lesions")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument(
        "--full", action="store_true", help="use the paper's full settings; needs a GPU"
    )
    parser.add_argument(
        "--set",
        type=_change,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change one of the recipe's settings, such as backbone=resnet50",
    )
    parser.add_argument(
        "--variant",
        metavar="NAME",
        help="measure one of the paper's variants beside the model in DIR, which stays as it is",
    )
    parser.add_argument("--target", choices=["label", "subtype"], default="label")
    parser.add_argument(
        "--keep-leaks",
        action="store_true",
        help="train despite any data leakage that the check reports",
    )
    add_scheduler(parser)


def _change(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"write {text} as NAME=VALUE")
    return name.strip(), value.strip()


def run(arguments: argparse.Namespace) -> int:
    from breastfusion.cohorts.case_list import training_cases
    from breastfusion.imaging.scan import Modality
    from breastfusion.training.run import Options, train

    options = Options(
        modality=arguments.modality and Modality(arguments.modality),
        crops=arguments.box == "all",
        seed=arguments.seed,
        scheduler=arguments.scheduler,
        full=arguments.full,
        changes=dict(arguments.set),
        subtypes=arguments.target == "subtype",
        keep_leaks=arguments.keep_leaks,
        variant=arguments.variant,
    )
    cases = training_cases(arguments.data, logging.getLogger(__name__).warning)
    train(arguments.recipe, cases, arguments.out, options)
    if arguments.variant:
        command = shlex.join(["breastfusion", "benchmark", str(arguments.out.resolve())])
        print(f"The variant is measured. For its figures, run:\n  {command}", file=sys.stderr)
        return 0
    print(f"The model is in {arguments.out}.", file=sys.stderr)
    for line in _outcome(arguments.out, arguments.data):
        print(line, file=sys.stderr)
    return 0


def _outcome(out: Path, data: Path) -> list[str]:
    from breastfusion.cards import read_card
    from breastfusion.reporting.benchmarks.models import headlines, next_step

    card = read_card(out)
    lines = [f"{each.measure} ({each.basis}): {each.estimate}" for each in headlines(out)]
    lines.append(next_step(out))
    if card.kind != "classifier":
        return lines
    models = "--model", str(out.resolve()), "--model", str(card.modality)
    command = shlex.join(["breastfusion", "validate", str(data), *models, "--out", "comparison"])
    return [*lines, "Next, compare its held-out scores with the default model's:", f"  {command}"]
