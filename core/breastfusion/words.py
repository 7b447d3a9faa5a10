"""Lists, as a sentence has them."""

from collections.abc import Iterable, Sequence


def listed(words: Iterable[str], last: str = "and") -> str:
    names = list(words)
    return f" {last} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def first_few(names: Sequence[str], count: int, between: str = ", ") -> str:
    more = len(names) - count
    # A name may hold commas or "and" itself, and then only the semicolon shows where it ends.
    ending = f"{between if between != ', ' else ' '}and {more:,} more" if more > 0 else ""
    return between.join(names[:count]) + ending
