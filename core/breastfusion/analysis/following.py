"""A loop's lesions, from the search of a few frames. No score is known here, so none can bias it.

The search marks something in nearly every frame. A mark is believed where it can be followed into
other frames, and the search marks it there too.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from statistics import fmean

from breastfusion.imaging.region import Box, Region
from breastfusion.modalities.profile import Sighting, Sweep

# Gives the marks in each of those frames.
Search = Callable[[Sequence[int]], dict[int, Sequence[Region]]]

# One frame in each such part of the loop is searched, so no lesion that lasts as long is skipped.
PARTS = 10
MOST_SEARCHES = 13
# A lesion is looked for in this many of the frames that show it well.
_LOOKS = 3
# Of its highest clarity: where the search has to bear it out, and where it is scored. Towards its
# edge a lesion's margin blurs, and a benign one scores higher.
_WELL_SEEN, _BEST_SEEN = 0.75, 0.9
# Of the searched frames that show it well, the share in which it has to be marked clearly. More is
# asked of a further lesion, or else whatever hovers at the search's threshold would become one.
_FIRST_SHARE, _FURTHER_SHARE = 0.5, 0.8
_MOST_FOLLOWED, _MOST_GUESSES = 6, 2
# What lasts for fewer frames than this is a flicker.
_SHORTEST = 3


@dataclass(eq=False)
class Candidate:
    sightings: dict[int, Sighting]
    # The search's own, by frame.
    marks: dict[int, Region] = field(default_factory=dict)

    @property
    def clear(self) -> list[int]:
        return [frame for frame, mark in self.marks.items() if not mark.tentative]

    @property
    def confidence(self) -> float:
        """The mean, as the highest would favour whatever was searched most often."""
        return fmean(mark.confidence or 0 for mark in self.marks.values())

    def seen(self, share: float) -> list[int]:
        """The frames in which it has that share of its highest clarity."""
        least = share * max(each.clarity for each in self.sightings.values())
        return [frame for frame, each in self.sightings.items() if each.clarity >= least]

    @property
    def clearest(self) -> list[int]:
        """The frames to score it in, the best first. Its faint edge, and a mere guess, count
        only where there is no more."""
        marked = set(self.clear or self.marks)
        best = marked & {*self.seen(_BEST_SEEN)} or marked & {*self.seen(_WELL_SEEN)} or marked
        return sorted(best, key=lambda each: (-self.sightings[each].clarity, each))

    def takes(self, frame: int, mark: Region) -> bool:
        """Two marks in one frame are two lesions."""
        seen = self.sightings.get(frame)
        if taken := seen is not None and frame not in self.marks and _same(seen.box, mark.box):
            self.marks[frame] = mark
        return taken

    def absorbs(self, other: "Candidate") -> bool:
        """One lesion, marked at its edge as well as at its middle, gives two that run together."""
        shared = self.sightings.keys() & other.sightings.keys()
        together = sum(_same(self.sightings[f].box, other.sightings[f].box) for f in shared)
        if same := 2 * together > len(other.sightings) and not self.marks.keys() & other.marks:
            self.sightings = dict(sorted((other.sightings | self.sightings).items()))
            self.marks |= other.marks
        return same


@dataclass(frozen=True)
class Followed:
    # Those that are believed, the surest first.
    lesions: list[Candidate]
    # The others, likewise.
    doubtful: list[Candidate]
    searched: list[int]


def follow_lesions(sweep: Sweep, search: Search) -> Followed:
    candidates: list[Candidate] = []
    searched: list[int] = []

    def look_at(frames: Iterable[int]) -> None:
        searched.extend(frames := sorted(frames))
        marks = [(frame, mark) for frame, own in search(frames).items() for mark in own]
        for frame, mark in sorted(marks, key=lambda each: -(each[1].confidence or 0)):
            if any(each.takes(frame, mark) for each in candidates):
                continue
            guesses = sum(not each.clear for each in candidates)
            if mark.tentative and guesses >= _MOST_GUESSES:
                continue
            new = Candidate({frame: Sighting(mark.box, 0)}, {frame: mark})
            if len(candidates) < _MOST_FOLLOWED + guesses:
                new.sightings = sweep.follow(frame, mark)
            if not any(each.absorbs(new) for each in candidates):
                candidates.append(new)

    def is_believed(candidate: Candidate, share: float) -> bool:
        clear = len(candidate.clear)
        looks = len({*candidate.seen(_WELL_SEEN), *candidate.clear}.intersection(searched))
        lasts = len(candidate.sightings) >= min(_SHORTEST, len(sweep.frames) // PARTS)
        # A frozen picture gets one look, and is believed as a still is.
        return lasts and (clear == looks > 0 or clear >= max(2, share * looks))

    look_at(spread_frames(sweep))
    # Those that are least sure of being believed come first, then the guesses.
    in_turn = sorted(candidates, key=lambda each: (not each.clear, len(each.clear)))
    wanted = [_further_looks(each, sweep, searched) for each in in_turn]
    clear = sum(bool(each.clear) for each in in_turn)
    by_turns = chain(*zip_longest(*wanted[:clear]), *zip_longest(*wanted[clear:]))
    further = _distinct(sweep, (each for each in by_turns if each is not None), searched)
    look_at(islice(further, MOST_SEARCHES - len(searched)))

    ranked = sorted(candidates, key=lambda each: -each.confidence)
    lesions: list[Candidate] = []
    for each in ranked:
        lesions += [each] * is_believed(each, _FURTHER_SHARE if lesions else _FIRST_SHARE)
    return Followed(lesions, [each for each in ranked if each not in lesions], sorted(searched))


def spread_frames(sweep: Sweep) -> list[int]:
    """Evenly, and through the most promising frame, which comes first. A frozen one counts once."""
    frames = sweep.frames
    if not frames:
        return []
    middle, parts = len(frames) // 2, min(PARTS, len(frames))
    best = max(range(len(frames)), key=lambda at: (sweep.promise[frames[at]], -abs(at - middle)))
    places = ((best + part * len(frames) // parts) % len(frames) for part in range(parts))
    return list(_distinct(sweep, (frames[at] for at in places), []))


def _further_looks(candidate: Candidate, sweep: Sweep, searched: Sequence[int]) -> list[int]:
    """Its clearest frames, apart from each other where there is room."""
    best = candidate.seen(_BEST_SEEN)
    looked = [each for each in searched if each in best]
    apart = len(best) / (2 * _LOOKS)
    further: list[int] = []
    for _ in range(_LOOKS - len(looked)):
        ranked = sorted(
            candidate.seen(_WELL_SEEN),
            key=lambda frame: (
                any(abs(frame - each) < apart for each in (*looked, *further)),
                -candidate.sightings[frame].clarity,
            ),
        )
        further += islice(_distinct(sweep, ranked[:PARTS], [*searched, *further]), 1)
    return further


def _distinct(sweep: Sweep, frames: Iterable[int], known: Sequence[int]) -> Iterable[int]:
    known = list(known)
    for frame in frames:
        if not any(sweep.alike(frame, each) for each in reversed(known)):
            known.append(frame)
            yield frame


def _same(one: Box, other: Box) -> bool:
    return one.same_place(other) and one.overlap(other) > 0.15
