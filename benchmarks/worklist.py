"""Showing the Worklist page with 5,000 cases against 500, in the same run.

uv run python benchmarks/worklist.py
"""

import os
import random
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from streamlit.testing.v1 import AppTest

from breastfusion.analysis.warming import WARM_UP
from breastfusion.locations import resource_root
from breastfusion.worklist.listing import Order
from breastfusion.worklist.store import Store, store_folder
from breastfusion.worklist.worker import WorklistWorker

SIZES = (500, 5_000)
ROUNDS = 9


def fill(count: int) -> None:
    """Rows alone, since a list opens no case's files. Half are blind, a third are read, and
    each patient has four."""
    draw = random.Random(0).random
    now = "2000-01-01T00:00:00+00:00"
    with Store(store_folder()).database.writing() as connection:
        connection.executemany(
            "INSERT INTO cases (folder, fingerprint, name, blind, added_at, settings, masks,"
            " status, answer, probability, disagreement, patient_record)"
            " VALUES (:n, :n, :n || '.dcm', :n % 2, :now, '{}', 0, 'ok', 'higher', :p, :gap,"
            " :n / 4)",
            [{"n": n, "now": now, "p": draw(), "gap": draw()} for n in range(count)],
        )
        connection.executemany(
            "INSERT INTO calls VALUES (NULL, :n, :who, :who, 'BI-RADS 2', '', :now, 0)",
            [{"n": n, "who": f"reader {n % 4}", "now": now} for n in range(1, count, 3)],
        )


def main(homes: dict[int, Path]) -> None:
    apps = {}
    for size, home in homes.items():
        os.environ["BREASTFUSION_HOME"] = str(home)
        fill(size)
        app = AppTest.from_file(str(resource_root() / "app.py"), default_timeout=300).run()
        apps[size] = app.switch_page("pages/worklist.py").run()

    print("| Sorted by | 500 cases | 5,000 cases | Ratio |\n|---|---|---|---|")
    for order in ("Patients", *Order):
        seconds: dict[int, list[float]] = {size: [] for size in SIZES}
        for _ in range(ROUNDS):
            for size, app in apps.items():
                os.environ["BREASTFUSION_HOME"] = str(homes[size])
                app.session_state["worklist-tab"] = "Cases" if order in list(Order) else order
                if order in list(Order):
                    app.session_state["worklist-Sort by"] = order
                start = time.process_time()
                app.run()
                seconds[size].append(time.process_time() - start)
                assert not app.exception and len(app.dataframe[0].value) == 100
        few, many = (1000 * statistics.median(seconds[size]) for size in SIZES)
        print(f"| {order} | {few:.0f} ms | {many:.0f} ms | {many / few:.2f} |")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(WARM_UP, "start"),
        patch.object(WorklistWorker, "wake"),
    ):
        main({size: Path(folder, str(size)) for size in SIZES})
