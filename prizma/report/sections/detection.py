"""The novelty detector beside three peers, and the line between drift that it follows and a fault that it flags."""

from __future__ import annotations

from matplotlib.figure import Figure

from prizma.errors import DataError, PrizmaError
from prizma.golden_model.streams import joined, split
from prizma.page.document import Block, Heading, Plot, Table
from prizma.page.drawing import GREY, drawing
from prizma.report import contests
from prizma.report import detection_trials as trials
from prizma.report.charts import shared_legend, sweep
from prizma.report.contests import Contest
from prizma.report.lab import Lab, Results
from prizma.report.methods import shown_settings
from prizma.report.outliers import PEERS
from prizma.report.recipe import recipe
from prizma.report.statistics import seed_range, shown

TITLE = "Detection with no labels"

_DISTANCES = 0, 0.5, 1, 1.5, 2, 3, 4  # in deviations of each feature
_DURATIONS = 1, 1000, 3000, 10_000, 30_000  # in rows


def _preset(lab: Lab, usual: str = "sensor") -> str:
    """The report's config is a classifier's, which says nothing of a detector's policy."""
    source = lab.core(usual).source
    return source if isinstance(source, str) else usual


def _contests(lab: Lab) -> dict[Contest, str]:
    """Each with its preset."""
    return {
        Contest.of(data, trials.half_normal): _preset(lab, Contest.of(data, split).presets[0])
        for data in (*lab.sets(), contests.digits())
    }


def check(lab: Lab) -> None:
    """Raises what `measure` would about the user's data, so that it need not wait its turn."""
    found = _contests(lab)
    contests.check_names(found)
    for contest, preset in found.items():
        contest.unscaled_validation(0)(0)
        opening = contest.stream(0).opening
        try:
            trials.detector(preset, 0).calibrate(opening)
        except PrizmaError as error:
            raise DataError(f"{contest.key}: {error}") from None


def _beside_peers(lab: Lab) -> Results:
    seeds, presets = lab.seeds(3), _contests(lab)
    tunings = {
        (contest, key): [recipe(trials.tuned, key, contest.unscaled_validation(seed), lab.quick) for seed in seeds]
        for contest in presets
        for key in PEERS
    }
    lab.run((job for jobs in tunings.values() for job in jobs), "tuning")
    jobs = {
        contest.key: {"prizma": [recipe(trials.own_trial, preset, contest.stream, seed) for seed in seeds]}
        for contest, preset in presets.items()
    }
    for (contest, key), tuning in tunings.items():
        jobs[contest.key][key] = [
            recipe(trials.peer_trial, key, contest.stream, seed, **lab.run(tuning)[seed]) for seed in seeds
        ]
    results = lab.summaries(jobs)
    for (contest, key), tuning in tunings.items():
        results[contest.key][key]["settings"] = lab.run(tuning)
    for contest, preset in presets.items():
        results[contest.key] |= {"preset": preset, "shape": joined(contest.stream(0).train).features.shape}
    return results


def measure(lab: Lab) -> Results:
    preset = _preset(lab)
    moves = {
        str(rows): {str(distance): (preset, distance, rows) for distance in lab.sweep(_DISTANCES)}
        for rows in lab.sweep(_DURATIONS)
    }
    return {
        "rate": trials.RATE,
        "sets": _beside_peers(lab),
        "drift_preset": preset,
        "drift": lab.compare(moves, lab.seeds(3), trials.drift_trial),
    }


def present(results: Results) -> list[Block]:
    blocks: list[Block] = [
        "The first half of each set's classes are normal, and arrive two at a time with no labels. The test rows of "
        f"the other half are strange. Every method is asked for {results['rate']:.0%} false alarms, and recall is the "
        "share of strange rows that it then flags.",
        "Prizma sees each row once, keeps its preset, and sets its own threshold as it goes. The peers get all the "
        f"normal rows at once, and a threshold from {trials.FOLDS}-fold cross-validation. They are tuned for AUROC on "
        "a fifth of the training rows, strange ones among them, though a quick run skips that. With one_scale, the "
        "features keep their relative sizes, and otherwise each is standardised.",
        "Memory is every bit of the core's state, with all experts counted, or 32 bits for each number of a peer: "
        "every row, one mean and covariance, or the splits and leaves of 100 trees.",
    ]
    for title, found in results["sets"].items():
        blocks += [Heading(title), _table(found)]
    return [
        *blocks,
        Heading("Drift, or a fault that creeps in"),
        f"The {results['drift_preset']} preset learns {trials.NORMAL_ROWS:,} Gaussian rows of "
        f"{trials.GAUSSIAN_FEATURES} features. While it monitors, every feature's mean moves at an even pace, and then "
        f"stays for {trials.LAST_ROWS:,} rows. A move is followed if few of those are flagged. Monitoring changes no "
        "normal expert, but only the surprise that it allows for, up to drift_limit.",
        Plot(_drift_plot(results["drift"]), "The share of rows flagged after a move, against its distance."),
        _drift_table(results["drift"]),
    ]


def _table(found: Results) -> Table:
    def row(name: str, own: Results, settings: str) -> list[str]:
        figures = (shown(own[measure]) for measure in ("auroc", "false_alarms", "recall"))
        return [name, *figures, f"{own['memory_bits']['mean'] / 1000:,.0f}", settings]

    rows = [row("Prizma, fixed point", found["prizma"], f"{found['preset']} preset")]
    rows += [row(peer.name, found[key], shown_settings(found[key]["settings"])) for key, peer in PEERS.items()]
    caption = "{:,} normal rows of {} features, over {}.".format(*found["shape"], seed_range(found["prizma"]["auroc"]))
    return Table(["Method", "AUROC", "False alarms", "Recall", "kbit", "Settings"], rows, caption, [0])


def _pace(rows: str) -> str:
    return "At once" if rows == "1" else f"Over {int(rows):,} rows"


def _drift_table(moves: Results) -> Table:
    def row(name: str, points: Results, measure: str) -> list[str]:
        return [name, *(f"{point[measure]['mean']:.3f}" for point in points.values())]

    first = next(iter(moves.values()))
    rows = [row("Flagged with no monitoring", first, "flagged_unmonitored")]
    rows += [row(f"Flagged: {_pace(each).lower()}", points, "flagged") for each, points in moves.items()]
    passed = (min(points[distance]["original_passed"]["mean"] for points in moves.values()) for distance in first)
    rows.append(["Original rows that still pass, at the worst pace", *(f"{share:.3f}" for share in passed)])
    return Table(["Deviations moved", *first], rows, f"Means over {seed_range(first['0']['flagged'])}.")


def _drift_plot(moves: Results) -> Figure:
    with drawing(7, 3.6) as figure:
        axes = figure.add_subplot(xlabel="Deviations moved, in each feature", ylabel="Flagged", ylim=(-0.03, 1.03))
        for rows, points in moves.items():
            sweep(axes, points, "flagged", label=_pace(rows))
        sweep(axes, points, "flagged_unmonitored", label="With no monitoring", color=GREY, linestyle=":")
        shared_legend(figure, 3)
    return figure
