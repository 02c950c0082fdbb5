"""routing.rules.yml in numpy, rule for rule. `replay` checks that the two agree."""

from dataclasses import dataclass

import numpy as np

from scripts.rules import tuning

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


@dataclass(frozen=True)
class Baseline:
    """The `langgraph:baseline:*` series, for each half hour."""

    decisions: Values
    share: Values
    burstiness: Values
    wander: Values


def alerts(counts: Values, start: int = 0) -> dict[str, Flags]:
    """When each alert fires, from the minute `start` on.

    `counts` has a row for each route, the last being fallbacks.
    """
    score = scores(counts, start)
    return {
        "LangGraphRouteDrift": firing((score[:-1] > 1).any(axis=0)),
        "LangGraphFallbackDrift": firing(score[-1] > 1),
        "LangGraphFallbackHigh": firing(_fallback_high(counts)[start:]),
    }


def scores(counts: Values, start: int = 0) -> Values:
    """`langgraph:drift:score` for each route, and in one more row for fallbacks."""
    usual = baseline(counts)
    first = max(0, start - max(tuning.WINDOWS))  # earlier minutes matter only to the baseline
    known, share, burstiness, wander = (
        by_minute(values, counts.shape[1])[..., first:]
        for values in (usual.decisions, usual.share, usual.burstiness, usual.wander)
    )
    counts = counts[:, first:]
    decisions = counts.sum(axis=0)
    either_way = np.full(counts.shape, np.nan)
    rising = either_way[-1].copy()
    recent: list[tuple[Values, Values]] = []
    for minutes in sorted(tuning.WINDOWS):
        seen = positive(trailing(decisions, minutes))
        now = trailing(counts, minutes) / seen
        distance = _distance(now, share)
        noise = _noise(burstiness, seen, known)
        valid = np.abs(now - share) > tuning.MIN_SHIFT
        for new_distance, new_noise in recent:
            shortfall = np.sign(distance) * (distance / 2 - new_distance)
            valid &= ~(shortfall > tuning.RECOVERY_ERRORS * new_noise)
        size = valid * np.abs(distance)
        errors = tuning.LONG_WINDOW_ERRORS.get(minutes, tuning.ERRORS)
        either_way = np.fmax(either_way, size / np.hypot(errors * noise, wander))
        tolerance = np.hypot(tuning.FALLBACK_ERRORS * noise[-1], wander[-1])
        rising = np.fmax(rising, size[-1] * (distance[-1] > 0) / tolerance)
        if minutes in tuning.RECOVERY_WINDOWS:
            recent.append((distance, noise))
    return np.vstack([either_way, rising])[:, start - first :]


def baseline(counts: Values) -> Baseline:
    """What the rules have learned by each half hour."""

    def sampled(minutes: int) -> tuple[Values, Values]:
        count = half_hourly(trailing(counts, minutes))
        return count, count.sum(axis=0)

    count, decisions = sampled(30)
    decisions = positive(decisions)
    half_hours, known = week_count(decisions), week_sum(decisions)
    enough = known >= tuning.BASELINE_MIN_DECISIONS
    known = np.where(enough & (half_hours >= tuning.BASELINE_MIN_HALF_HOURS), known, np.nan)
    share = week_sum(count) / known

    late_count, late_decisions = sampled(15)
    late = late_decisions / decisions
    expected = positive(count * (1 - count / decisions) * late * (1 - late))
    observed = np.minimum((late_count - count * late) ** 2, tuning.BURSTINESS_CAP * expected)
    weight = tuning.BURSTINESS_PRIOR_WEIGHT
    burstiness = np.maximum(
        (week_sum(observed) + tuning.BURSTINESS_PRIOR * weight) / (week_sum(expected) + weight), 1
    )

    window_count, seen = sampled(tuning.WANDER_WINDOW)
    seen = positive(seen)
    chance = tuning.WANDER_ERRORS * _noise(burstiness, seen, known)
    unexplained = np.abs(_distance(window_count / seen, share)) - chance
    first_day = np.minimum(half_hours / 48, 1)
    learned = tuning.WANDER_FACTOR * week_quantile(unexplained, tuning.WANDER_QUANTILE) * first_day
    wander = np.fmax(learned, tuning.WANDER_MIN) + tuning.WANDER_FIRST_DAY * (1 - first_day)
    return Baseline(known, share, burstiness, wander)


def _distance(now: Values, usual: Values) -> Values:
    return 2 * (np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(usual)))


def _noise(burstiness: Values, seen: Values, known: Values) -> Values:
    return np.sqrt(burstiness * (1 / seen + 1 / known))


def _fallback_high(counts: Values) -> Flags:
    failures, decisions = (
        np.array([trailing(row, minutes) for minutes in sorted(tuning.HIGH_WINDOWS)])
        for row in (counts[-1], counts.sum(axis=0))
    )
    convincing = failures > tuning.HIGH_SHARE * decisions + tuning.HIGH_MARGIN
    return convincing.any(axis=0) & (failures[0] / positive(decisions[0]) > tuning.HIGH_SHARE)
