"""`breastfusion`: opening the dashboard."""

import argparse
import os
import tomllib
from pathlib import Path

from breastfusion.errors import InputError
from breastfusion.locations import DATA_VARIABLE, resource_root


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="DIR", help="offer this folder's cases")
    parser.add_argument("--port", type=int, metavar="N", help="listen on this port (8501)")


def run(arguments: argparse.Namespace) -> int:
    from streamlit.web import cli

    if arguments.data:
        if not arguments.data.exists():
            raise InputError(f"There is no folder at {arguments.data}.")
        os.environ[DATA_VARIABLE] = str(arguments.data.resolve())
    port = [f"--server.port={arguments.port}"] if arguments.port else []
    app = str(resource_root() / "app.py")
    cli.main(["run", app, *_settings(), *port], prog_name="streamlit", standalone_mode=False)
    return 0


def _settings() -> list[str]:
    """As flags, so that no settings file in the working folder can open the app to the network."""
    sections = tomllib.loads((resource_root() / ".streamlit/config.toml").read_text("utf-8"))
    return [
        f"--{section}.{name}={value}"
        for section, settings in sections.items()
        for name, value in settings.items()
    ]
