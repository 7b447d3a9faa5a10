"""`breastfusion worklist`"""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from breastfusion.cli.analyze import summary_of
from breastfusion.errors import InputError
from breastfusion.locations import written_whole

if TYPE_CHECKING:
    from breastfusion.worklist.listing import Listing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object for each case")
    form.add_argument("--out", type=Path, metavar="FILE", help="write a table: .csv or .xlsx")
    parser.add_argument(
        "--reader", metavar="NAME", help="also show the blind cases that this reader has called"
    )
    parser.add_argument("--identify", action="store_true", help="add file names, ids and notes")


def run(arguments: argparse.Namespace) -> int:
    from breastfusion.worklist.export import export_objects
    from breastfusion.worklist.listing import Listing
    from breastfusion.worklist.store import Store, store_folder

    if not store_folder().exists():
        print("There is no worklist yet. Add cases in the dashboard.", file=sys.stderr)
        return 0
    listing = Listing(Store(store_folder()), arguments.reader)
    if arguments.out:
        _write_table(listing, arguments.out, identified=arguments.identify)
        print(arguments.out)
        return 0
    for fields in export_objects(listing, identified=arguments.identify):
        notes = [f"{call['reader']}: {call['assessment']}" for call in fields["calls"]]
        notes += [f"Truth: {fields['truth']}"] * bool(fields["truth"])
        print(json.dumps(fields) if arguments.json else "\n  ".join([summary_of(fields), *notes]))
    return 0


def _write_table(listing: "Listing", path: Path, *, identified: bool) -> None:
    from breastfusion.worklist.export import export_table
    from breastfusion.worklist.listing import Filters, Order
    from breastfusion.worklist.sheets import write_csv, write_excel

    if not (write := {".csv": write_csv, ".xlsx": write_excel}.get(path.suffix.lower())):
        raise InputError("The table's name has to end in .csv or .xlsx.")
    try:
        with written_whole(path) as file:
            write(export_table(listing, Filters(order=Order.ADDED), identified=identified), file)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose a folder of yours with room."
        ) from error
