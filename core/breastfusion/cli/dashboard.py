"""`breastfusion`: opening the dashboard."""

import argparse
import os
import sys
import tomllib
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from breastfusion.errors import InputError
from breastfusion.locations import DATA_VARIABLE, DEMO_VARIABLE, resource_root


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="DIR", help="offer this folder's cases")
    parser.add_argument("--port", type=int, metavar="N", help="listen on this port (8501)")
    parser.add_argument(
        "--address",
        metavar="HOST",
        help="listen on this address (localhost); any other needs sign-in",
    )
    parser.add_argument(
        "--demo",
        action="store_true",
        help="no sign-in, nothing stored, and no worklist, archive or folders",
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.demo:
        if arguments.data:
            raise InputError("A demo offers no folder of this computer. Leave out --data.")
        os.environ[DEMO_VARIABLE] = "1"
    if arguments.data:
        if not arguments.data.exists():
            raise InputError(f"There is no folder at {arguments.data}.")
        os.environ[DATA_VARIABLE] = str(arguments.data.resolve())
    root = resource_root()
    # Passed on, so that no settings file in the working folder can open the app to the network.
    sections = tomllib.loads((root / ".streamlit/config.toml").read_text("utf-8"))
    chosen = {"port": arguments.port, "address": arguments.address}
    sections["server"] |= {name: value for name, value in chosen.items() if value}
    settings = {
        f"{part}.{name}": sections[part][name] for part in sections for name in sections[part]
    }
    # As `streamlit run` has them: it also looks for secrets beside the file that was launched.
    sys.argv, sys.path = [str(root / "app.py")], [str(root), *sys.path]
    # Ctrl+C is the usual way to stop. The server raises it again once it has shut down.
    with suppress(KeyboardInterrupt):
        import_module("app").app.run(config=settings)
    return 0
