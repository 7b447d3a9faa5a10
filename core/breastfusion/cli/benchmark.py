"""`breastfusion benchmark`"""

import argparse
import json
from pathlib import Path

from breastfusion.errors import ModelError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models",
        nargs="*",
        metavar="NAME|DIR",
        help="a model's name or folder; all shipped models by default",
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--full", action="store_true", help="every table, not just the headline ones")
    form.add_argument(
        "--json", action="store_true", help="one object a model, with every member's figures"
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="also write every table here, as Markdown and CSV"
    )


def run(arguments: argparse.Namespace) -> int:
    from breastfusion.reporting.benchmarks.document import as_json, markdown, sections, write_folder

    folders = _folders(arguments.models)
    everything = sections(folders, full=True) if arguments.out or arguments.full else []
    if arguments.out:
        write_folder(everything, arguments.out)
    if arguments.json:
        for model in as_json(folders):
            print(json.dumps(model))
    else:
        print(markdown(everything if arguments.full else sections(folders, full=False)), end="")
    return 0


def _folders(names: list[str]) -> dict[str, Path]:
    from breastfusion.cards import known_models, read_card, shipped_models
    from breastfusion.reporting.benchmarks.models import has_figures

    if not names:
        shipped = shipped_models().items()
        folders = {name: folder for name, folder in shipped if has_figures(read_card(folder))}
        if not folders:
            raise ModelError("No trained model is installed. Name a model's folder.")
        return folders
    known, folders = known_models(), {}
    for name in dict.fromkeys(names):
        folder = known.get(name, Path(name))
        if not folder.is_dir():
            raise ModelError(
                f"There is no model named {name}, and no such folder. "
                f"Known: {', '.join(known) or 'none'}."
            )
        own = read_card(folder).name
        # Two runs may have given their models one name.
        folders[name if name in known or own in (*folders, *names) else own] = folder
    return folders
