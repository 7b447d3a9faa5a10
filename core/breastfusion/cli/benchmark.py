"""`breastfusion benchmark`"""

import argparse
import json
from pathlib import Path

from breastfusion.errors import ModelError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", metavar="NAME|DIR", help="all shipped, by default")
    parser.add_argument(
        "--json", action="store_true", help="one object a model, with every member's figures"
    )


def run(arguments: argparse.Namespace) -> int:
    from breastfusion.cards import folder_digest, read_card
    from breastfusion.evaluation.report import INTERVALS, tables_of

    folders = _folders(arguments.models)
    if not arguments.json:
        print(INTERVALS)
    for folder in folders:
        card, digest = read_card(folder), folder_digest(folder)
        tables = tables_of(folder, every_member=arguments.json)
        if arguments.json:
            about = {"model": card.name, "kind": card.kind, "digest": digest, "split": card.split}
            print(json.dumps(about | {"tables": [table.as_json() for table in tables]}))
        else:
            heading = f"\n## {card.name}\n\n{card.split} Digest `{digest[:12]}`."
            parts = [table.markdown() for table in tables] or ["It stores no predictions."]
            print(heading, *parts, sep="\n\n")
    return 0


def _folders(names: list[str]) -> list[Path]:
    from breastfusion.cards import read_card, shipped_models
    from breastfusion.evaluation.report import has_figures

    shipped = shipped_models()
    if not names:
        folders = [folder for folder in shipped.values() if has_figures(read_card(folder))]
        if not folders:
            raise ModelError("No trained model is installed. Name a model's folder.")
        return folders
    folders = [shipped.get(name, Path(name)) for name in names]
    for name, folder in zip(names, folders, strict=True):
        if not folder.is_dir():
            raise ModelError(
                f"There is no model named {name}, and no such folder. "
                f"Known: {', '.join(shipped) or 'none'}."
            )
        read_card(folder)
    return folders
