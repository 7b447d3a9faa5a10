"""Putting gathered cases into the store."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from breastfusion.imaging.scan import Modality
from breastfusion.worklist.errors import StoreError
from breastfusion.worklist.gathering import Gathered
from breastfusion.worklist.store import Store
from breastfusion.worklist.unzipping import DAMAGE


@dataclass
class Receipt:
    blind: bool = False
    added: int = 0
    already_there: int = 0
    left_out: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Why the rest was not tried, such as a full disk.
    problem: str | None = None


def take_in(
    store: Store,
    gathered: Gathered,
    *,
    blind: bool = False,
    modality: Modality | None = None,
    on_added: Callable[[], None] = lambda: None,
) -> Receipt:
    """`modality` holds for the cases that state none."""
    receipt, cases = (
        Receipt(blind, left_out=list(gathered.left_out), notes=list(gathered.notes)),
        list(gathered.cases),
    )
    if blind:
        # Folders and tables are often sorted by diagnosis.
        random.shuffle(cases)
    were_blind = store.blind_numbers()
    for case in cases:
        settings = replace(case.settings, modality=case.settings.modality or modality)
        try:
            number = store.add(replace(case, settings=settings), blind=blind)
        except DAMAGE:
            receipt.left_out.append((case.name, "The file is damaged in the ZIP. Pack it again."))
            continue
        except StoreError as error:
            receipt.problem = str(error)
            break
        if number is None:
            receipt.already_there += 1
        else:
            receipt.added += 1
            on_added()
    now_blind = store.blind_numbers() - were_blind
    # Those that were listed already still have their folder's order.
    if len(now_blind) > max(receipt.added, 1) and not receipt.problem:
        store.shuffle(now_blind)
    return receipt
