"""The descent from a starting design, and the confirmation of its pick on the sealed rows.

Each round tries every move alone. It then piles up those that held, the best bargains first, and goes on from the
cheapest design that is within the allowance. Rounds depend only on results, and never on which worker was quicker.

The other encoder gets a descent of its own. It errs on other rows than the start does, which widens every later
design's standard error, so a single descent that took it would leave nothing safe to retreat to.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from prizma.host.scaling import Floats
from prizma.spec.config import HARDWARE, Config
from prizma.tune.accuracy import MOST_REPEATS, Score, compared, sealed_marks, search_marks, search_score
from prizma.tune.folds import Rows
from prizma.tune.moves import (
    FOR_SPEED,
    FRONT_END_FIELDS,
    LAST_RESORTS,
    MOVES,
    SACRIFICES,
    Move,
    front_end_moves,
    moved,
    neighbours,
    other_encoder,
)
from prizma.tune.sizing import Aim, Size
from prizma.tune.workers import Workers

_FIRST_STRIDE = 2  # steps that a move takes at once, until that fails
_LEAST_PRICE = 0.0005  # of a move, in accuracy: free moves then rank by what they save
_RETREATS = 1, 0.75, 0.5, 0.25, 0  # of the allowed loss: the best design within each is offered to the sealed rows
_LEAST_WIDENING = 0.01  # the first allowance past the limit, if the limit is too small to double
_LEAST_STAGES = 2  # for a fast lattice in the descent: a start that has room for only one gains more as it shrinks


class Design(NamedTuple):
    config: Config  # with its lanes and physical stages
    size: Size
    score: Score  # in the search


class Confirmation(NamedTuple):
    design: Design
    score: Score  # on the sealed rows
    marks: Floats


@dataclass(frozen=True)
class Outcome:
    designs: list[Design]  # all that were scored, from the start on
    start: Confirmation
    refuted: list[Confirmation]  # held up in the search, but not on the sealed rows
    pick: Confirmation | None
    neighbours: Sequence[tuple[Config, Score]] = ()  # the start behind other front ends


class Search:
    def __init__(
        self,
        rows: Rows,
        start: Config,
        aim: Aim,
        seed: int,
        workers: Workers,
        rows_for: Callable[[Config], Rows] | None = None,
    ) -> None:
        """`rows` are the start's, and `rows_for` gives those of a design with another front end."""
        self._rows_for = rows_for or (lambda _: rows)
        # Lanes and folding change no answer, so without them one trial serves every goal and part.
        self._start = start if "lanes" in aim.kept else start.replace(lanes=1, head_lanes=1)
        if "physical_stages" not in aim.kept:
            self._start = self._start.replace(physical_stages=0)
        if start.trace_decay:  # The delay is then how long a reward may take, which labelled rows cannot judge.
            aim = replace(aim, kept=aim.kept | {"update_delay"})
        if start.detects:  # No rows that it has seen can show that a band is spare: the next fault may be there.
            aim = replace(aim, kept=aim.kept.union(FRONT_END_FIELDS))
        self._rows, self._aim, self._seed, self._workers = rows, aim, seed, workers
        # This also leaves the model compiled, so that the workers need not each compile it.
        self._reference = search_marks(rows, self._start, seed, MOST_REPEATS)
        self._score_setting = f"{rows.digest()} {seed} {self._start}"
        self._designs: dict[Config, Design] = {}
        # Finding a lattice's fastest folding is slow, so the descent borrows the start's. The pick gets its own.
        self._exact_aim = aim
        if aim.goal == "fastest":
            stages = self._sizes([self._start])[self._start].physical_stages * (start.encoder == "fixed")
            self._aim = replace(aim, lattice_stages=max(_LEAST_STAGES, stages))

    def run(self, show: Callable[[str], None]) -> Outcome:
        start, moves = (
            self._start,
            (
                *MOVES,
                *front_end_moves(self._start, self._aim.longest_window),
                *(FOR_SPEED if self._aim.goal == "fastest" else ()),
            ),
        )
        self._record(start, self._sizes([start])[start], compared(self._reference, self._reference))
        origins, ends = [start], [start]
        for allowance in self._allowances():
            if len(origins) == 1 and (other := self._round(start, {other_encoder: 1}, allowance)) != start:
                origins.append(other)
                ends.append(other)
            # Accuracy is the user's to spend, so all that is allowed goes before any sacrifice.
            sacrifices = SACRIFICES if allowance >= self._aim.max_loss else ()
            for more in [(), *(LAST_RESORTS + sacrifices[:count] for count in range(len(sacrifices) + 1))]:
                strides = [_FIRST_STRIDE if at in origins and not more else 1 for at in ends]
                ends = [
                    self._descend(at, dict.fromkeys(moves + more, stride), allowance, show)
                    for at, stride in zip(ends, strides, strict=True)
                ]
                if any(self._designs[at].size.fits for at in ends):
                    break
        show("Confirming")
        others = neighbours(start, self._aim.longest_window, self._aim.kept)
        return replace(self._refolded(self._confirm()), neighbours=[*zip(others, self._scores(others), strict=True)])

    def _descend(self, at: Config, strides: dict[Move, int], allowance: float, show: Callable[[str], None]) -> Config:
        while strides:
            show(f"Searching from {_brief(self._designs[at].size)}")
            at = self._round(at, strides, allowance)
        return at

    def _allowances(self) -> Iterator[float]:
        """Half the limit at first, so that a move which saves little cannot use up the loss that a better one needs."""
        allowance = self._aim.max_loss
        yield from (allowance / 2, allowance)
        # If nothing fits, go on until something does, to tell the user what that would cost.
        while allowance < 1 and not any(design.size.fits for design in self._designs.values()):
            allowance = max(2 * allowance, _LEAST_WIDENING)
            yield allowance

    def _round(self, at: Config, strides: dict[Move, int], allowance: float) -> Config:
        """Shortens the stride of each move that fails, and drops those that have none left."""
        aim, here = self._aim, self._designs[at]
        steps = {move: moved(at, move, stride, aim.kept) for move, stride in strides.items()}
        sizes = self._sizes(list(steps.values()))
        steps = {
            move: config
            for move, config in steps.items()
            if move not in (*LAST_RESORTS, *SACRIFICES) or sizes[config].overflow < here.size.overflow
        }
        singles = self._improvements(here, list(steps.values()), allowance)

        def price(move: Move) -> float:
            there = self._designs[steps[move]]
            lost = max(0.0, there.score.loss - here.score.loss) + _LEAST_PRICE
            return lost / (aim.cost(here.size) - aim.cost(there.size))

        held = sorted((move for move, config in steps.items() if config in singles), key=price)
        piles = [at]
        for move in held:
            piles.append(moved(piles[-1], move, strides[move], aim.kept))
        for move in [move for move in strides if move not in held]:
            strides[move] -= 1
            if not strides[move]:
                del strides[move]
        options = singles + self._improvements(here, piles, allowance)
        return min(options, key=lambda config: aim.cost(self._designs[config].size), default=at)

    def _improvements(self, here: Design, configs: list[Config], allowance: float) -> list[Config]:
        sizes, cost = self._sizes(configs), self._aim.cost
        cheaper = [config for config in configs if cost(sizes[config]) < cost(here.size)]
        for config, score in zip(cheaper, self._scores(cheaper), strict=True):
            self._record(config, sizes[config], score)
        return [config for config in cheaper if self._designs[config].score.cautious_loss <= allowance]

    def _scores(self, configs: Sequence[Config]) -> list[Score]:
        def given(config: Config) -> tuple[Rows, Floats, int]:
            return self._rows_for(config), self._reference, self._seed

        return self._workers.results(Score, self._score_setting, configs, search_score, given)

    def _sizes(self, configs: Sequence[Config], aim: Aim | None = None) -> dict[Config, Size]:
        aim = aim or self._aim
        setting = aim.target.name, aim.on_board, aim.goal, sorted(aim.kept.intersection(HARDWARE)), aim.lattice_stages
        return dict(zip(configs, self._workers.results(Size, str(setting), configs, aim.size), strict=True))

    def _record(self, config: Config, size: Size, score: Score) -> None:
        built = config.replace(**{name: getattr(size, name) for name in HARDWARE})
        self._designs[config] = Design(built, size, score)

    def _refolded(self, outcome: Outcome) -> Outcome:
        """With the start and the pick at their own best folding."""
        configs = {design: config for config, design in self._designs.items()}

        def refolded(confirmation: Confirmation) -> Confirmation:
            config, (_, size, score) = configs[confirmation.design], confirmation.design
            if config.encoder == "fixed":
                exact = self._sizes([config], self._exact_aim)[config]
                self._record(config, min(size, exact, key=lambda each: (each.overflow, self._aim.rank(each))), score)
            return confirmation._replace(design=self._designs[config])

        start, pick = refolded(outcome.start), outcome.pick and refolded(outcome.pick)
        refuted = [each._replace(design=self._designs[configs[each.design]]) for each in outcome.refuted]
        return Outcome(list(self._designs.values()), start, refuted, pick)

    def _confirm(self) -> Outcome:
        """Only a few designs ever meet the sealed rows: the best, then safer ones, the safest, and the start."""
        aim, designs = self._aim, list(self._designs.values())
        fitting = sorted((design for design in designs if design.size.fits), key=lambda design: aim.rank(design.size))
        shortlist = [
            next((design for design in fitting if design.score.cautious_loss <= share * aim.max_loss), None)
            for share in _RETREATS
        ]
        within = [design for design in fitting if design.score.loss <= aim.max_loss]
        shortlist += [min(within, key=lambda design: design.score.cautious_loss, default=None)]
        shortlist += [designs[0]] if designs[0].size.fits else []
        reference = sealed_marks(self._rows, self._start, self._seed)
        start = Confirmation(designs[0], compared(reference, reference), reference)
        refuted: list[Confirmation] = []
        for design in dict.fromkeys(filter(None, shortlist)):
            marks = sealed_marks(self._rows_for(design.config), design.config, self._seed)
            confirmation = Confirmation(design, compared(marks, reference), marks)
            if confirmation.score.cautious_loss <= aim.max_loss:
                return Outcome(designs, start, refuted, confirmation)
            refuted.append(confirmation)
        # The start does not fit, and no design clears the limit by its error. The nearest may still be within it.
        passing = (each for each in refuted if each.score.loss <= aim.max_loss)
        pick = min(passing, key=lambda each: each.score.cautious_loss, default=None)
        return Outcome(designs, start, [each for each in refuted if each is not pick], pick)


def _brief(size: Size) -> str:
    return f"{size.area:.0%} of the part and {size.cycles:g} cycles a row" + ", which does not fit" * (not size.fits)
