"""BI-RADS descriptors: what the model proposes, and apart from that what a reader confirms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Self

from breastfusion.imaging.region import Box
from breastfusion.records.spot import SAME_FINDING, Spot

# Each descriptor's terms, in lower case. Where several may apply, the most worrying is the last.
Terms = Mapping[str, tuple[str, ...]]
_Entry = tuple[Box, dict[str, str], int | None]


@dataclass(frozen=True)
class Proposal:
    """For one descriptor."""

    probabilities: dict[str, float]
    # Only for the terms that are good enough to propose: how many held-out proposals the
    # radiologists agreed with, and of how many.
    agreement: dict[str, tuple[int, int]]

    @property
    def term(self) -> str | None:
        likeliest = max(self.probabilities, key=self.probabilities.__getitem__)
        return likeliest if likeliest in self.agreement else None

    @classmethod
    def pooled(cls, views: Sequence["Proposal"]) -> Self:
        terms = views[0].probabilities
        mean = {term: fmean(view.probabilities.get(term, 0) for view in views) for term in terms}
        return cls(mean, views[0].agreement)


@dataclass(frozen=True)
class Confirmed:
    """A reader's terms for one image. A finding's go by its place, so they outlast its outline."""

    image: dict[str, str] = field(default_factory=dict)
    findings: tuple[tuple[Box, dict[str, str]], ...] = ()
    # Likewise in a loop, with the frame that she saw.
    in_frames: tuple[tuple[Box, dict[str, str], int], ...] = ()

    def at(self, spot: Spot | None) -> dict[str, str]:
        """Of the finding there or, with no spot, of the image."""
        if spot is None:
            return self.image
        return entry[1] if (entry := self._entry(spot)) else {}

    def with_terms(self, spot: Spot | None, terms: Mapping[str, str | None]) -> Self:
        """None takes a descriptor's term back."""
        merged = {name: term for name, term in {**self.at(spot), **terms}.items() if term}
        if spot is None:
            return replace(self, image=merged)
        entries = [each for each in self._entries if each != self._entry(spot)]
        entries += [(Box(*map(int, spot.box)), merged, spot.frame)] * bool(merged)
        return replace(
            self,
            findings=tuple((box, own) for box, own, frame in entries if frame is None),
            in_frames=tuple((box, own, frame) for box, own, frame in entries if frame is not None),
        )

    @property
    def _entries(self) -> list[_Entry]:
        return [*((box, terms, None) for box, terms in self.findings), *self.in_frames]

    def _entry(self, spot: Spot) -> _Entry | None:
        def overlap(entry: _Entry) -> float:
            return spot.overlap(entry[0], entry[2])

        nearest = max(self._entries, key=overlap, default=None)
        return nearest if nearest and overlap(nearest) >= SAME_FINDING else None


@dataclass(frozen=True)
class Descriptor:
    """As it is shown: of a finding or a breast, in one view or in several."""

    name: str
    terms: tuple[str, ...]
    proposal: Proposal | None
    confirmed: str | None

    @property
    def proposed(self) -> str | None:
        return self.proposal.term if self.proposal else None

    @property
    def agreement(self) -> str:
        """Of the proposed term, on held-out images."""
        assert self.proposal is not None and self.proposed is not None
        agreed, total = self.proposal.agreement[self.proposed]
        return f"radiologists agreed {agreed:,} of {total:,} times"


def descriptors_of(
    lexicon: Terms, views: Sequence[tuple[Mapping[str, Proposal], Mapping[str, str]]]
) -> list[Descriptor]:
    """From each view's proposals and confirmed terms. Of two that she confirmed, the more
    worrying holds."""
    described = []
    for name, terms in lexicon.items():
        proposals = [proposed[name] for proposed, _ in views if name in proposed]
        hers = {confirmed.get(name) for _, confirmed in views}
        term = next((term for term in reversed(terms) if term in hers), None)
        pooled = Proposal.pooled(proposals) if proposals else None
        described.append(Descriptor(name, terms, pooled, term))
    return described
