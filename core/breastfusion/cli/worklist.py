"""`breastfusion worklist`"""

import argparse
import json
import sys

from breastfusion.cli.analyze import summary_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object for each case")
    parser.add_argument("--reader", metavar="NAME", help="also the blind cases that she has called")
    parser.add_argument("--identify", action="store_true", help="add file names, ids and notes")


def run(arguments: argparse.Namespace) -> int:
    from breastfusion.worklist.export import export_objects
    from breastfusion.worklist.listing import Listing
    from breastfusion.worklist.store import Store, store_folder

    if not store_folder().exists():
        print("There is no worklist yet. Add cases in the dashboard.", file=sys.stderr)
        return 0
    listing = Listing(Store(store_folder()), arguments.reader)
    for fields in export_objects(listing, identified=arguments.identify):
        notes = [f"{call['reader']}: {call['assessment']}" for call in fields["calls"]]
        notes += [f"Truth: {fields['truth']}"] * bool(fields["truth"])
        print(json.dumps(fields) if arguments.json else "\n  ".join([summary_of(fields), *notes]))
    return 0
