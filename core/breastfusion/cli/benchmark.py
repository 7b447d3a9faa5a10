"""`breastfusion benchmark`"""

import argparse
import json
from collections.abc import Mapping
from pathlib import Path

from breastfusion.errors import ModelError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", metavar="NAME|DIR", help="all shipped, by default")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--full", action="store_true", help="every table, not just the headline ones")
    form.add_argument(
        "--json", action="store_true", help="one object a model, with every member's figures"
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="also write every table here, as Markdown and CSV"
    )


def run(arguments: argparse.Namespace) -> int:
    from breastfusion.evaluation.document import markdown, sections_of, write_folder

    folders = _folders(arguments.models)
    everything = sections_of(folders, full=True) if arguments.out or arguments.full else []
    if arguments.out:
        write_folder(everything, arguments.out)
    if arguments.json:
        _print_json(folders)
    else:
        print(markdown(everything if arguments.full else sections_of(folders, full=False)), end="")
    return 0


def _print_json(folders: Mapping[str, Path]) -> None:
    from breastfusion.cards import folder_digest, read_card
    from breastfusion.evaluation.comparisons import board_tables
    from breastfusion.evaluation.cost_tables import cost_table
    from breastfusion.evaluation.document import classifiers_in
    from breastfusion.evaluation.leaderboards import boards_of
    from breastfusion.evaluation.paper_tables import paper_table
    from breastfusion.evaluation.report import tables_of

    models = classifiers_in(folders)
    shared_tables = {
        board: board_tables(board) for board in boards_of(models) if len(board.entries) > 1
    }
    for name, folder in folders.items():
        card, digest = read_card(folder), folder_digest(folder)
        own = tables_of(folder, every_member=True)
        own += [
            paper_table({name: models[name]} if name in models else {}),
            cost_table({name: folder}),
        ]
        shared = [
            table
            for board in shared_tables
            if name in board.entries
            for table in shared_tables[board]
        ]
        about = {"model": card.name, "kind": card.kind, "digest": digest, "split": card.split}
        tables = {
            key: [table.as_json() for table in listed if table.rows]
            for key, listed in {"tables": own, "comparisons": shared}.items()
        }
        print(json.dumps(about | tables))


def _folders(names: list[str]) -> dict[str, Path]:
    from breastfusion.cards import known_models, read_card, shipped_models
    from breastfusion.evaluation.report import has_figures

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
