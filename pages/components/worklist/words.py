"""What the worklist calls each status and answer."""

from breastfusion.worklist.listing import Entry

STATUSES = {
    "ok": "Scored",
    "uncertain": "Scored, too close to call",
    "no_finding": "No finding",
    "refused": "Not analysed",
    "error": "Failed",
    "waiting": "Waiting",
    "hidden": "Hidden",
}
ANSWERS = {
    "higher": "Higher",
    "uncertain": "Too close to call",
    "lower": "Lower",
    "no_finding": "No finding marked",
}


def status(entry: Entry) -> str:
    marks = {"forced": entry.forced, "trained on": entry.trained_on, "edited": entry.edited}
    return ", ".join([STATUSES[entry.status].split(",")[0], *filter(marks.get, marks)])


def numbered(numbers: list[int]) -> str:
    """The first few, for a sentence."""
    named, more = ", ".join(map(str, numbers[:20])), len(numbers) - 20
    return f"case{'s' * (len(numbers) > 1)} {named}" + f" and {more:,} more" * (more > 0)


def cases(count: int) -> str:
    return f"{count:,} case{'s' * (count != 1)}"
