"""The paper's success criteria (its section 6.4). An inequality holds only if the two 95% intervals are apart."""

from __future__ import annotations

from prizma.report.lab import Results
from prizma.report.statistics import Estimate, bounds

LEAST_SEEDS = 10


def evaluated(learner: Results, ablation: Results, unbroken: Results, baselines: Results) -> list[Results]:
    """`ablation` is the learner with no routing, and `unbroken` is the learner given the whole stream in one call."""
    accuracy, forgetting = learner["accuracy"], learner["forgetting"]
    naive, ewc, vanilla = baselines["mlp"], baselines["ewc"], baselines["no_routing"]
    return [
        _below("Forgets no more than EWC", forgetting, ewc["forgetting"]),
        _below("Forgets no more than 0.6 of what the MLP does", forgetting, naive["forgetting"], 0.6),
        _above("At least 0.92 of the MLP's accuracy", accuracy, naive["accuracy"], 0.92),
        _below("Forgets less than the plain local learner", forgetting, vanilla["forgetting"]),
        _above("More accurate than itself with no routing", accuracy, ablation["accuracy"]),
        _verdict("Needs no task boundary", unbroken["accuracy"]["mean"], ">", bounds(accuracy)[0], accuracy),
    ]


def _below(criterion: str, ours: Estimate, theirs: Estimate, share: float = 1) -> Results:
    return _verdict(criterion, bounds(ours)[1], "<", share * bounds(theirs)[0], ours)


def _above(criterion: str, ours: Estimate, theirs: Estimate, share: float = 1) -> Results:
    return _verdict(criterion, bounds(ours)[0], ">", share * bounds(theirs)[1], ours)


def _verdict(criterion: str, figure: float, relation: str, limit: float, source: Estimate) -> Results:
    """`source` is the estimate whose seeds are counted."""
    holds = figure < limit if relation == "<" else figure > limit
    verdict = "too few seeds" if len(source["values"]) < LEAST_SEEDS else "met" if holds else "not met"
    return {"criterion": criterion, "figure": figure, "relation": relation, "limit": limit, "verdict": verdict}
