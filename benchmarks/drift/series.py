"""What Prometheus does with time, on arrays whose last axis is minutes or half hours.

NaN stands for a series that is absent.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from scripts.rules import tuning

Values = NDArray[np.float64]
Flags = NDArray[np.bool_]

DAY = 24 * 60
WEEK = 7 * DAY

_GAP = tuning.BASELINE_GAP // 30
_KEPT = tuning.BASELINE_DAYS * 48


def trailing(values: Values, length: int) -> Values:
    """The sum of each value and those just before it, `length` in all."""
    totals = np.cumsum(values, axis=-1, dtype=np.float64)
    totals[..., length:] -= totals[..., :-length].copy()
    return totals


def delayed(values: Values, steps: int, fill: float = np.nan) -> Values:
    """The values as they were `steps` earlier."""
    padding = np.full((*values.shape[:-1], steps), fill)
    return np.concatenate([padding, values], axis=-1)[..., : values.shape[-1]]


def positive(values: Values) -> Values:
    """PromQL's `values > 0`."""
    return np.where(values > 0, values, np.nan)


def half_hourly(values: Values) -> Values:
    """The values on the hour and the half hour."""
    return values[..., ::30]


def by_minute(half_hours: Values, minutes: int) -> Values:
    """Each half-hourly value, held until the next."""
    return np.repeat(half_hours, 30, axis=-1)[..., :minutes]


def week_sum(half_hours: Values) -> Values:
    """The sum over the baseline's range."""
    return delayed(trailing(np.nan_to_num(half_hours), _KEPT), _GAP, 0)


def week_count(half_hours: Values) -> Values:
    """The number of samples in the baseline's range."""
    return week_sum(np.isfinite(half_hours).astype(np.float64))


def week_quantile(half_hours: Values, quantile: float) -> Values:
    """The interpolated quantile over the baseline's range."""
    padding = np.full((*half_hours.shape[:-1], _KEPT + _GAP - 1), np.nan)
    padded = np.concatenate([padding, half_hours], axis=-1)[..., :-_GAP]
    ranked = np.sort(sliding_window_view(padded, _KEPT, axis=-1))  # NaN sorts last
    rank = quantile * np.maximum(week_count(half_hours) - 1, 0)
    below, above = (
        np.take_along_axis(ranked, index.astype(int)[..., None], axis=-1)[..., 0]
        for index in (np.floor(rank), np.ceil(rank))
    )
    return below + (above - below) * (rank % 1)


def firing(condition: Flags, wait: int = tuning.WAIT, keep: int = tuning.KEEP) -> Flags:
    """When an alert on `condition` fires, given its `for` and `keep_firing_for`."""
    result = np.zeros_like(condition)
    edges = np.flatnonzero(np.diff(condition, prepend=False, append=False))
    resolves = -1
    for start, end in edges.reshape(-1, 2):
        if start <= resolves or end - start > wait:
            begins = start if start <= resolves else start + wait
            resolves = end + keep
            result[begins:resolves] = True
    return result


def alarms(fires: Flags) -> int:
    """How many times an alert starts to fire."""
    return int(np.count_nonzero(fires[1:] & ~fires[:-1]))
