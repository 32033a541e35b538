"""An offline support vector machine, which is the usual ceiling on small tables.

kernel(a, b) = exp(-sharpness |a - b|^2 / the sum of the features' variances)
"""

from __future__ import annotations

from functools import partial
from typing import Any

from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from prizma.golden_model.floating.learner import Reals
from prizma.golden_model.peers.row_keeper import RowKeeper
from prizma.golden_model.streams import Rows


class OfflineSvm(RowKeeper):
    """scikit-learn's, whose C is `penalty`. Only what it needs to answer counts as its memory."""

    MOST_ROWS = 6000  # whose kernel matrix takes 288 MB

    def __init__(
        self,
        features: int,
        classes: int,
        seed: int = 0,
        *,
        sharpness: float = 1.0,
        penalty: float = 10.0,
        most_rows: int | None = MOST_ROWS,
    ) -> None:
        super().__init__(features, classes, seed, most_rows)
        self._sharpness, self._penalty = sharpness, penalty

    def _trained(self, rows: Rows) -> Any:
        gamma = self._sharpness / (rows.features.var(axis=0, dtype=float).sum() or 1.0)
        return SVC(C=self._penalty, kernel=partial(_kernel, gamma)).fit(*rows)

    def _numbers_kept(self) -> int:
        if (machine := self._fitted()) is None:
            return 0
        return int(len(machine.support_) * self.features + machine.dual_coef_.size + machine.intercept_.size)


def _kernel(gamma: float, first: Reals, second: Reals) -> Any:
    """One matrix product, which on wide rows is several times faster than libsvm's own kernel."""
    return rbf_kernel(first.astype(float), second.astype(float), gamma)
