"""Every number that decides when an alert fires. The benchmark reads the same ones.

Times are in minutes. Tune with `python -m benchmarks.drift --tuning`, which has seeds of its own.
"""

BACKLOG = 1000  # decisions or runs above which a process's first sample is history
EVENT_WINDOW = 15  # how long one lost route, violation or fault keeps its alert firing
WAIT = 2
KEEP = 15

BASELINE_DAYS = 7
BASELINE_GAP = 60  # the newest data stay out, so that an incident is not its own baseline
BASELINE_MIN_DECISIONS = 200
BASELINE_MIN_HALF_HOURS = 2

WINDOWS = (5, 15, 30, 60, 120, 240, 720)
MIN_SHIFT = 0.02

# Standard errors that are put down to chance.
ERRORS = 5.9
LONG_WINDOW_ERRORS = {60: 5.5, 240: 5.5, 720: 4.4}
FALLBACK_ERRORS = 4.3

RECOVERY_WINDOWS = (15, 120)
RECOVERY_ERRORS = 2

BURSTINESS_PRIOR = 4
BURSTINESS_PRIOR_WEIGHT = 25
BURSTINESS_CAP = 50

WANDER_WINDOW = 240
WANDER_ERRORS = 1
WANDER_QUANTILE = 0.75
WANDER_FACTOR = 2.8
WANDER_MIN = 0.12
WANDER_FIRST_DAY = 0.15

HIGH_WINDOWS = (5, 30, 240)
HIGH_SHARE = 0.15
HIGH_MARGIN = 20

LOOP_WINDOWS = (15, 120)
LOOP_MIN_RUNS = 50
LOOP_MIN_HALF_HOURS = 4
LOOP_RISE = 0.5
LOOP_MIN_RISE = 0.1
LOOP_SPREAD_QUANTILE = 0.9
LOOP_SPREADS = 3
LOOP_MARGIN = 150
LOOP_STILL = 0.25
