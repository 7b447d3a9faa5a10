"""Running one function over a cohort in batches, in this process or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from tqdm import tqdm

from breastfusion.errors import ClusterError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

BATCH = 8
_CONNECT_SECONDS = 15


def in_batches(
    work: Callable[[Sequence[Item]], list[Outcome]],
    items: Sequence[Item],
    *,
    title: str,
    scheduler: str | None = None,
) -> Iterator[Outcome]:
    """One outcome for each item, in order, with progress on standard error."""
    batches = (items[start : start + BATCH] for start in range(0, len(items), BATCH))
    done = _on_cluster(work, batches, scheduler) if scheduler else map(work, batches)
    with tqdm(total=len(items), desc=title, unit="image", disable=len(items) < 2) as progress:
        for outcomes in done:
            progress.update(len(outcomes))
            yield from outcomes


def _on_cluster(
    work: Callable[[Sequence[Item]], list[Outcome]],
    batches: Iterator[Sequence[Item]],
    scheduler: str,
) -> Iterator[list[Outcome]]:
    from distributed import Client, KilledWorker
    from distributed.client import FutureCancelledError

    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"No Dask scheduler answers at {scheduler}.") from error
    with client:
        submitted = (client.submit(work, batch, pure=False) for batch in batches)
        # A few batches ahead keep the workers busy, and bound the results that wait in memory.
        waiting = deque(islice(submitted, 2 * sum(client.nthreads().values()) + 2))
        while waiting:
            try:
                outcomes = waiting.popleft().result()
            except (KilledWorker, FutureCancelledError) as error:
                raise ClusterError(
                    "The cluster lost its scheduler, or one batch stopped several workers. "
                    "Check the workers' memory, and run the command again to resume."
                ) from error
            waiting.extend(islice(submitted, 1))
            yield outcomes
