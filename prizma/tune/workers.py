"""Runs trials side by side through joblib, on this machine or on a Dask cluster, and skips those already done."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config

from prizma.errors import ToolError
from prizma.spec.config import Config
from prizma.system.sources import source_digest
from prizma.tune.folds import Rows
from prizma.tune.journal import Journal
from prizma.tune.moves import MOVES

Result = TypeVar("Result", bound=tuple[Any, ...])

_PATIENCE = 10  # seconds, for a scheduler to answer and then for its first worker


def code_digest() -> str:
    return source_digest("golden_model", "host", "learner", "rtl", "run", "synth", "tune")


def _trial(code: str, function: Callable[..., Result], *arguments: Any) -> Result:
    if code != code_digest():
        raise ToolError("a worker has another version of Prizma: install the same one on every machine")
    return function(*arguments)


@contextmanager
def _cluster(address: str, rows: Rows) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError:
        raise ToolError("--scheduler needs Dask: install Prizma with its `dask` extra") from None
    try:
        client = Client(address, timeout=_PATIENCE)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ToolError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, _PATIENCE)
        except TimeoutError:
            raise ToolError(f"the Dask scheduler at {address} has no workers") from None
        with parallel_config(backend="dask", scatter=[rows]):
            yield


class Workers:
    def __init__(self, parallel: Parallel, journal: Journal) -> None:
        self._parallel, self._journal = parallel, journal
        self.trials_run = 0

    @classmethod
    @contextmanager
    def start(cls, journal: Journal, rows: Rows, jobs: int | None, scheduler: str | None) -> Iterator[Workers]:
        """By default one for each core, up to the trials in a round. A cluster is sent `rows` once."""
        with ExitStack() as stack:
            if scheduler:
                stack.enter_context(_cluster(scheduler, rows))
            count = -1 if scheduler else jobs or min(cpu_count(), len(MOVES))
            yield cls(stack.enter_context(Parallel(count, return_as="generator", batch_size=1)), journal)

    def results(
        self,
        kind: type[Result],
        setting: str,
        configs: Sequence[Config],
        function: Callable[..., Result],
        given: Callable[[Config], tuple[Any, ...]] = lambda _: (),
    ) -> list[Result]:
        """`function(*given(config), config)` for each config. `setting` must name all else that they depend on."""
        code, journal = code_digest(), self._journal
        subjects = {config: f"{code} {setting} {config}" for config in configs}
        if due := [config for config, subject in subjects.items() if journal.find(subject) is None]:
            try:
                # A list, since joblib would take from a generator in threads of its own.
                results = self._parallel([delayed(_trial)(code, function, *given(config), config) for config in due])
                for config, result in zip(due, results, strict=True):
                    journal.add(subjects[config], result)
                    self.trials_run += 1
            except BrokenExecutor:
                raise ToolError("a worker was killed, perhaps for want of memory: go on with fewer --jobs") from None
        return [kind(*journal.find(subjects[config]) or ()) for config in configs]
