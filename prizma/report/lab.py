"""What a section measures with: the user's choices, and workers that run each distinct trial once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from prizma.golden_model.streams import LabelledSet, structured_permuted
from prizma.report.recipe import Recipe, recipe
from prizma.report.statistics import estimate
from prizma.report.trials import Core, trial

Results = dict[str, Any]
Cases = Mapping[str, Any]  # under each name, a tuple of an experiment's arguments, or further cases
Value = TypeVar("Value")

_QUICK_EPOCH_SHARE = 7
_QUICK_ROWS = 300  # in each phase of the user's sets


@dataclass
class Lab:
    quick: bool = False
    chosen: Core | None = None  # in place of the preset that is meant for each stream
    data: Sequence[LabelledSet] = ()
    workers: int = 1
    show: Callable[[str, int, int], None] = lambda part, done, total: None
    _done: dict[Recipe, Any] = field(default_factory=dict)

    def core(self, usual: str = "paper") -> Core:
        return self.chosen or Core(usual)

    def sets(self) -> list[LabelledSet]:
        return [replace(each, most_rows=_QUICK_ROWS) if self.quick else each for each in self.data]

    def seeds(self, count: int, quick: int = 1) -> range:
        return range(quick if self.quick else count)

    def epochs(self, count: int) -> int:
        return max(1, count // _QUICK_EPOCH_SHARE) if self.quick else count

    def sweep(self, values: Sequence[Value]) -> Sequence[Value]:
        """A quick run tries only the two ends."""
        return [values[0], values[-1]] if self.quick else values

    def benchmark(self, epochs: int = 15, **options: Hashable) -> Recipe:
        """The stream of the paper's experiments."""
        return recipe(structured_permuted, epochs=self.epochs(epochs), **options)

    def run(self, jobs: Iterable[Recipe], part: str = "") -> list[Any]:
        """`part` names them in the progress bar."""
        jobs = list(jobs)
        new = [job for job in dict.fromkeys(jobs) if job not in self._done]
        workers = self.workers if len(new) > 1 else 1
        outcomes = Parallel(workers, return_as="generator", batch_size=1)(delayed(_alone)(job) for job in new)
        for done, (job, outcome) in enumerate(zip(new, outcomes, strict=True), 1):
            self._done[job] = outcome
            self.show(part, done, len(new))
        return [self._done[job] for job in jobs]

    def compare(
        self, cases: Cases, seeds: Sequence[int], experiment: Callable[..., Any] = trial, **options: Hashable
    ) -> Results:
        """The figures of `experiment(*case, seed, **options)` over the seeds, nested as the cases are."""
        jobs = _at_leaves(cases, lambda case: [recipe(experiment, *case, seed, **options) for seed in seeds])
        return self.summaries(jobs)

    def summaries(self, jobs: Mapping[str, Any]) -> Results:
        """Each list of jobs in a nested mapping becomes the summary of its runs."""
        every: list[Recipe] = []
        _at_leaves(jobs, every.extend)
        self.run(every)  # together, so that the workers stay busy
        return _at_leaves(jobs, lambda each: _summary(self.run(each)))


def _at_leaves(tree: Mapping[str, Any], change: Callable[[Any], Any]) -> Results:
    return {
        name: _at_leaves(each, change) if isinstance(each, Mapping) else change(each) for name, each in tree.items()
    }


def _summary(runs: Sequence[Mapping[str, Any]]) -> Results:
    """An `Estimate` for each number, and the mean of each array."""
    columns = {name: [run[name] for run in runs] for name in runs[0]}
    return {
        name: np.mean(column, axis=0).tolist() if np.ndim(column[0]) else estimate(column)
        for name, column in columns.items()
    }


def _alone(job: Recipe) -> Any:
    # The number of threads changes the order of BLAS's sums, and so the last bits.
    with threadpool_limits(1):
        return job()
