"""Gaussian classifiers from running sums. The order of the rows does not matter to them, so they cannot forget.

    nearest mean   -|x - mean_c|^2 / 2
    linear         -|x - mean_c|^2 / 2 in the metric of one covariance, + log count_c
    quadratic      the same with a covariance for each class, - log det covariance_c / 2

scikit-learn's have no `partial_fit`. The tests hold these to them.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import blas, cholesky, lapack

from prizma.golden_model.floating.learner import FloatLearner, Indices, Reals

LIGHT_SHRINKAGE = 0.001


class NearestMean(FloatLearner):
    precision = np.float64

    def __init__(self, features: int, classes: int, seed: int = 0) -> None:
        super().__init__(features, classes)
        self._counts, self._sums = np.zeros(classes), np.zeros((classes, features))

    @property
    def _means(self) -> Reals:
        return np.asarray(self._sums / self._counts.clip(1)[:, None])

    def _learn(self, rows: Reals, labels: Indices) -> None:
        self._counts += np.bincount(labels, minlength=self.classes)
        self._sums += (labels == np.arange(self.classes)[:, None]) @ rows

    def _support(self, rows: Reals) -> Reals:
        return rows @ self._means.T + offsets(self._means, self._counts.clip(max=1))

    def _numbers_kept(self) -> int:
        return self.classes * (self.features + 1)


class LinearDiscriminant(NearestMean):
    """`shrinkage` is added to the covariance's diagonal, as a share of each feature's variance within a class."""

    def __init__(self, features: int, classes: int, seed: int = 0, *, shrinkage: float = LIGHT_SHRINKAGE) -> None:
        super().__init__(features, classes)
        # Only the lower triangle is kept up. BLAS works on it in place, since at 4,096 features a copy takes 134 MB.
        self._shrinkage, self._products = shrinkage, np.zeros((features, features), order="F")
        self._whitener, self._whitened_rows = np.eye(features), 0

    def _learn(self, rows: Reals, labels: Indices) -> None:
        super()._learn(rows, labels)
        if len(rows):
            blas.dsyrk(1.0, rows.T, 1.0, self._products, lower=True, overwrite_c=True)

    def _refresh(self) -> None:
        count = int(self._counts.sum())
        if count == self._whitened_rows:
            return
        mean, within = self._sums.sum(axis=0) / count, np.divide(self._products, count, out=self._whitener.T)
        variance = within.diagonal() - mean**2
        deviation = np.sqrt(np.where(variance > 1e-9 * (1 + mean**2), variance, 1 + mean**2))
        blas.dgemm(-1 / count, self._means.T, self._sums, 1.0, within, overwrite_c=True)
        within /= deviation
        within /= deviation[:, None]
        within[np.diag_indices_from(within)] += self._shrinkage * max(within.diagonal().mean(), LIGHT_SHRINKAGE)
        root = cholesky(within, lower=True, overwrite_a=True, check_finite=False)
        self._whitener, self._whitened_rows = lapack.dtrtri(root, lower=True, overwrite_c=True)[0].T, count
        self._whitener /= deviation[:, None]

    def _support(self, rows: Reals) -> Reals:
        self._refresh()
        means = self._means @ self._whitener
        return np.asarray(rows @ (self._whitener @ means.T) + offsets(means, self._counts))

    def _numbers_kept(self) -> int:
        return super()._numbers_kept() + _triangle(self.features)


class QuadraticDiscriminant(NearestMean):
    """`shrinkage` is added to each covariance's diagonal."""

    def __init__(self, features: int, classes: int, seed: int = 0, *, shrinkage: float = 0.01) -> None:
        super().__init__(features, classes)
        self._shrinkage, self._products = shrinkage, np.zeros((classes, features, features))
        self._whiteners: dict[int, Reals] = {}

    def _learn(self, rows: Reals, labels: Indices) -> None:
        super()._learn(rows, labels)
        for label in np.unique(labels).tolist():
            own = rows[labels == label]
            self._products[label] += own.T @ own
            self._whiteners.pop(label, None)

    def _support(self, rows: Reals) -> Reals:
        support = np.full((len(rows), self.classes), -np.inf)
        for label in np.flatnonzero(self._counts).tolist():
            count, mean = self._counts[label], self._means[label]
            if label not in self._whiteners:
                covariance = self._products[label] / count - np.outer(mean, mean)
                root = cholesky(covariance + self._shrinkage * np.eye(self.features), lower=True)
                self._whiteners[label] = lapack.dtrtri(root, lower=True)[0].astype(np.float32)
            whitener = self._whiteners[label]
            white = blas.strmm(1, whitener, (rows - mean).astype(np.float32).T, lower=True, overwrite_b=True)
            support[:, label] = np.log(count) + np.log(whitener.diagonal()).sum() - np.square(white).sum(axis=0) / 2
        return support

    def _numbers_kept(self) -> int:
        return super()._numbers_kept() + self.classes * _triangle(self.features)


def offsets(means: Reals, counts: Reals) -> Reals:
    """The part of a linear discriminant that does not depend on the row."""
    with np.errstate(divide="ignore"):  # A class with no rows yet can never win.
        return np.asarray(np.log(counts) - np.einsum("cf,cf->c", means, means) / 2)


def _triangle(side: int) -> int:
    return side * (side + 1) // 2
