"""One image under review: its analysis, the reader's edits, and the way back through them.

The work runs on threads of its own, so that a page can show the image and the progress meanwhile,
and so that a page which is interrupted neither loses the work nor starts it twice.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import TypeVar

from breastfusion.analysis.analyzer import Analyzer, Request, attempt, is_blank
from breastfusion.analysis.editing import (
    Action,
    Edit,
    Outlines,
    edited,
    of_one_frame,
    rescored,
    with_other_frames,
)
from breastfusion.errors import BreastFusionError, InputError, ModelError, StoppedError
from breastfusion.imaging.reading import scan_at
from breastfusion.imaging.scan import Scan
from breastfusion.imaging.source import Source
from breastfusion.once import Memo
from breastfusion.records.descriptors import Confirmed
from breastfusion.records.result import Finding, Result, Status
from breastfusion.records.slide import SlideFindings
from breastfusion.records.spot import Spot

MAX_UNDO = 30

Detail = TypeVar("Detail")


@dataclass(frozen=True, eq=False)
class State:
    result: Result
    selected: int = 0
    # She has turned to a lesion in one of the result's `other_frames`: that frame, and its place.
    beside: tuple[int, int] | None = None


class Edits:
    """A reader's outlines and descriptors on one image. Its reviews, one a model, share them."""

    def __init__(
        self, outlines: Outlines | None = None, confirmed: Confirmed | None = None
    ) -> None:
        self.confirmed = confirmed or Confirmed()
        # Oldest first. None stands for the model's own.
        self.history: list[Outlines | None] = [None, outlines] if outlines else [None]
        # One for all its reviews, so that none misses an edit that another is still working on.
        self.worker = ThreadPoolExecutor(1, "review")

    @property
    def changed(self) -> bool:
        return len(self.history) > 1 or self.confirmed != Confirmed()


class Review:
    """Starts the analysis at once. `masks` are files, which take the place of `request.mask`.

    Given `results`, the model's own and then any edited one, it goes on from those instead. `save`
    gets each edited result, or None for the model's own again, and an edit that it refuses is void.
    `save_confirmed` likewise gets her descriptors. An analysis waits for its `turn`.
    """

    def __init__(
        self,
        scan: Scan,
        request: Request,
        *,
        masks: Sequence[Source] = (),
        edits: Edits | None = None,
        results: Sequence[Result] = (),
        save: Callable[[Result | None], None] = lambda _: None,
        save_confirmed: Callable[[Confirmed], None] = lambda _: None,
        turn: AbstractContextManager[object] | None = None,
    ) -> None:
        self.opened = scan
        self.masks = tuple(masks)
        # Why the last analysis or edit came to nothing.
        self.problem: BreastFusionError | None = None
        self.request = request
        if edits is None:
            outlines = None
            if results[1:]:
                elsewhere = tuple(map(Outlines.of, results[1].other_frames))
                outlines = replace(Outlines.of(results[1]), elsewhere=elsewhere)
            edits = Edits(outlines, results[0].confirmed if results else None)
        self.edits = edits
        self._states = dict(zip(self.edits.history, map(State, results), strict=False))
        self._state = self._states.get(self.edits.history[-1])
        self._save, self._save_confirmed, self._turn = save, save_confirmed, turn or nullcontext()
        self._detailing = ThreadPoolExecutor(1, "review-detail")
        self._details = Memo(size=48)
        self.is_stored = bool(results)
        # A slide's map, as far as it has come.
        self.progress: SlideFindings | None = None
        self.catch_up()

    @property
    def scan(self) -> Scan:
        """What the findings lie on. Of a loop, that need not be the frame that was `opened`."""
        return (self._state and self._state.result.scan) or self.opened

    @property
    def state(self) -> State | None:
        state, confirmed = self._state, self.edits.confirmed
        if state is None or state.result.confirmed == confirmed:
            return state
        return replace(state, result=replace(state.result, confirmed=confirmed))

    @property
    def unedited(self) -> Result:
        return self._states[None].result

    @property
    def findings(self) -> tuple[Finding, ...]:
        return state.result.findings if (state := self.state) else ()

    @property
    def refused(self) -> bool:
        return (state := self.state) is not None and state.result.status is Status.REFUSED

    @property
    def can_edit(self) -> bool:
        return (state := self.state) is not None and state.result.takes_outlines

    @property
    def can_choose_frame(self) -> bool:
        return self.can_edit and self.unedited.loop is not None

    @property
    def can_undo(self) -> bool:
        return len(self.edits.history) > 1

    @property
    def edited(self) -> bool:
        return self.edits.history[-1] is not None

    @property
    def can_force(self) -> bool:
        """A blank image is refused whatever the reader says."""
        return self.refused and (self.scan.whole_loop or not is_blank(self.scan))

    @property
    def can_retry(self) -> bool:
        return self.state is None and isinstance(self.problem, ModelError)

    def catch_up(self) -> None:
        """With what was edited under another review of the image."""
        self._stopped = False
        # Done when all that was asked so far is.
        self.work: Future[None] = self.edits.worker.submit(self._attempt, self._analyse)

    def stop(self) -> None:
        """Breaks off a slide's analysis, which `catch_up` goes on with."""
        self._stopped = True

    def edit(self, edit: Edit) -> None:
        self.work = self.edits.worker.submit(self._attempt, lambda: self._apply(edit))

    def confirm(self, spot: Spot | None, terms: Mapping[str, str | None]) -> None:
        """As `Confirmed.with_terms`."""

        def step() -> None:
            confirmed = self.edits.confirmed.with_terms(spot, terms)
            self._save_confirmed(confirmed)
            self.edits.confirmed = confirmed

        self.work = self.edits.worker.submit(self._attempt, step)

    def detail(self, key: Hashable, compute: Callable[[], Detail]) -> Future[Detail]:
        """Something slow that is only shown, computed once for each key and frame."""
        return self._details.get((self.scan.frame, key), lambda: self.later(compute))

    def later(self, compute: Callable[[], Detail]) -> Future[Detail]:
        return self._detailing.submit(compute)

    def _attempt(self, step: Callable[[], None]) -> None:
        self.problem = None
        try:
            if failed := attempt(step):
                self.problem = BreastFusionError(failed.reason)
        except BreastFusionError as error:
            self.problem = error

    def _watch(self, found: SlideFindings) -> None:
        self.progress = found
        if self._stopped:
            raise StoppedError

    def _analyse(self) -> None:
        if None not in self._states:
            with self._turn:
                analyzer = Analyzer(
                    self.opened, self.request, masks=self.masks, watcher=self._watch
                )
                result = analyzer.analyze()
            self._states[None] = State(result)
        outlines = self.edits.history[-1]
        # If her outlines cannot be scored, no other score may stand in for theirs.
        self._state = self._states.get(outlines)
        self._state = self._states[outlines] = self._state_with(outlines)

    def _apply(self, edit: Edit) -> None:
        history, state = self.edits.history, self._state
        if state is None or edit.action is Action.NIPPLE:
            return
        if not state.result.takes_outlines and edit.action is not Action.SELECT:
            return
        frame = self.scan.frame if edit.frame is None else edit.frame
        if edit.action is Action.UNDO:
            if self.can_undo:
                self._go_to(history[:-1])
        elif edit.action is Action.RESET:
            # A step of its own, so that it can be undone too.
            if self.edited:
                self._push(None)
        elif edit.action is Action.SELECT:
            self._select(frame, edit.finding)
        elif edit.action is Action.FRAME:
            self._choose(frame)
        elif frame == self.scan.frame:
            if outlines := edited(state.result, self._hers(frame), edit, state.selected):
                self._push(replace(outlines, frame=frame))
        elif state.beside and state.beside[0] == frame:
            self._edit_beside(state.result, edit, *state.beside)
        else:
            self._choose(frame)
            self._apply(edit)

    def _select(self, frame: int, place: int) -> None:
        """A lesion in another frame is only shown: the answer stays where it is."""
        state, here = self._state, frame == self.scan.frame
        result = state and (state.result if here else state.result.in_frame(frame))
        if state and result and 0 <= place < len(result.marked):
            state = State(result, place) if here else replace(state, beside=(frame, place))
            self._state = self._states[self.edits.history[-1]] = state

    def _edit_beside(self, result: Result, edit: Edit, frame: int, place: int) -> None:
        """Its frame takes over the answer only if it has become the more suspicious."""
        other = result.in_frame(frame)
        assert other is not None
        if not (outlines := edited(other.on(self.scan), self._hers(frame), edit, place)):
            return
        outlines = replace(outlines, frame=frame)
        answer = rescored(self.unedited, self.request, outlines, other.findings).answer
        if answer and not (result.answer and result.answer.score >= answer.score):
            self._push(outlines)
        else:
            self._push(self._hers(self.scan.frame) or Outlines.of(result), outlines)
            self._select(frame, 0)

    def _choose(self, frame: int) -> None:
        modality = self.unedited.modality
        if not (self.can_choose_frame and modality):
            raise InputError("Outlines can be drawn only on the frame that was analysed.")
        if not (self.edited and frame == self.scan.frame):
            self._push(self._hers(frame) or Outlines((), modality, frame=frame, untouched=True))

    def _drawn(self) -> list[Outlines]:
        """Frame by frame, the latest first."""
        last = self.edits.history[-1]
        own = (replace(last, elsewhere=()), *last.elsewhere) if last else ()
        return [each for each in own if not each.untouched]

    def _hers(self, frame: int) -> Outlines | None:
        return next((each for each in self._drawn() if each.frame in (None, frame)), None)

    def _frame_alone(self, frame: int | None) -> Result:
        # A stored case's request is forced, whatever it shows.
        request = replace(self.request, modality=self.unedited.modality, force=self.unedited.forced)
        with self._turn:
            result = Analyzer(scan_at(self.opened, frame), request, masks=self.masks).analyze()
        if result.status is Status.REFUSED:
            raise InputError(f"Frame {(frame or 0) + 1} was not analysed. {result.reason}")
        return of_one_frame(result, self.unedited)

    def _push(self, outlines: Outlines | None, *beside: Outlines) -> None:
        if outlines:
            changed = {each.frame for each in (outlines, *beside)}
            kept = (each for each in self._drawn() if each.frame not in changed)
            outlines = replace(outlines, elsewhere=(*beside, *kept))
        self._go_to([None, *[*self.edits.history[1:], outlines][-MAX_UNDO:]])

    def _go_to(self, history: list[Outlines | None]) -> None:
        state = self._state_with(history[-1])
        self._save(state.result if history[-1] else None)
        kept = {outlines: each for outlines, each in self._states.items() if outlines in history}
        self._states, self.edits.history, self._state = kept | {history[-1]: state}, history, state

    def _state_with(self, outlines: Outlines | None) -> State:
        """The most suspicious of the regions that she drew last is selected."""
        if outlines is None or self.unedited.segmentation is None:
            return self._states[None]
        if outlines in self._states:
            return self._states[outlines]
        frames = (self._state.result, *self._state.result.other_frames) if self._state else ()
        known = [finding for each in frames for finding in each.findings]
        if outlines.untouched:
            result = self._frame_alone(outlines.frame)
        else:
            result = rescored(self.unedited, self.request, outlines, known)
        result = with_other_frames(result, self.unedited, self.request, outlines, known)
        places = (
            index for index, each in enumerate(result.marked) if each.region in outlines.drawn
        )
        return State(result, next(places, 0))
