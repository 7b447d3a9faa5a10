"""`breastfusion`: opening the dashboard."""

import argparse
import os
import tomllib
from contextlib import suppress
from pathlib import Path

from breastfusion.errors import InputError
from breastfusion.locations import DATA_VARIABLE, DEMO_VARIABLE, resource_root


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="DIR", help="offer this folder's cases")
    parser.add_argument("--port", type=int, metavar="N", help="listen on this port (8501)")
    parser.add_argument(
        "--address", metavar="HOST", help="listen here (localhost); beyond it, sign-in is needed"
    )
    parser.add_argument(
        "--demo",
        action="store_true",
        help="no sign-in, nothing stored, and no worklist, archive or folders",
    )


def run(arguments: argparse.Namespace) -> int:
    from streamlit import net_util
    from streamlit.web import cli

    if arguments.demo:
        if arguments.data:
            raise InputError("A demo offers no folder of this computer. Leave out --data.")
        os.environ[DEMO_VARIABLE] = "1"
    if arguments.data:
        if not arguments.data.exists():
            raise InputError(f"There is no folder at {arguments.data}.")
        os.environ[DATA_VARIABLE] = str(arguments.data.resolve())
    chosen = {"port": arguments.port, "address": arguments.address}
    server = [f"--server.{name}={value}" for name, value in chosen.items() if value]
    # Streamlit would ask a website for it, to greet with, before it has imported app.py.
    net_util.get_external_ip = lambda: None  # type: ignore[assignment]
    app = str(resource_root() / "app.py")
    command = cli.main.make_context("streamlit", ["run", app, *_settings(), *server])
    # Ctrl+C is the usual way to stop. The server raises it again once it has shut down.
    with command, suppress(KeyboardInterrupt):
        cli.main.invoke(command)
    return 0


def _settings() -> list[str]:
    """As flags, so that no settings file in the working folder can open the app to the network."""
    sections = tomllib.loads((resource_root() / ".streamlit/config.toml").read_text("utf-8"))
    return [
        f"--{section}.{name}={value}"
        for section, settings in sections.items()
        for name, value in settings.items()
    ]
