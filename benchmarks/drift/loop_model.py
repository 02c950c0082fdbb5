"""The loop drift rules of runs.rules.yml in numpy. `replay` checks that the two agree."""

import numpy as np

from scripts.rules import tuning

from .loop_traffic import Runs
from .series import (
    Flags,
    Values,
    by_minute,
    firing,
    half_hourly,
    positive,
    trailing,
    week_count,
    week_quantile,
    week_sum,
)


def loop_drift(runs: Runs) -> Flags:
    """When `LangGraphLoopDrift` fires."""
    score = work_scores(runs)
    return firing(((score > 1) & (score[0] > tuning.LOOP_STILL)).any(axis=(0, 1)))


def work_scores(runs: Runs) -> Values:
    """`langgraph:window:work_score`, by window (shortest first), then loops and steps."""
    work = np.array([runs.loops, runs.steps])
    usual, spread = (by_minute(values, work.shape[1]) for values in _baseline(work, runs.finished))
    scores = []
    for minutes in sorted(tuning.LOOP_WINDOWS):
        finished = trailing(runs.finished, minutes)
        allowed = (
            finished * (tuning.LOOP_RISE * usual + tuning.LOOP_MIN_RISE)
            + np.sqrt(finished + 1) * tuning.LOOP_SPREADS * spread
            + tuning.LOOP_MARGIN
        )
        scores.append((trailing(work, minutes) - finished * usual) / allowed)
    return np.array(scores)


def _baseline(work: Values, finished: Values) -> tuple[Values, Values]:
    work, finished = half_hourly(trailing(work, 30)), half_hourly(trailing(finished, 30))
    known = week_sum(finished)
    usual = week_sum(work) / np.where(known >= tuning.LOOP_MIN_RUNS, known, np.nan)
    spreads = np.abs(work - usual * finished) / np.sqrt(positive(finished))
    spread = week_quantile(spreads, tuning.LOOP_SPREAD_QUANTILE)
    return usual, np.where(week_count(spreads) >= tuning.LOOP_MIN_HALF_HOURS, spread, np.nan)
