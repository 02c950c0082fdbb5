"""Units, and the one colour that each meaning has on every dashboard."""

from dataclasses import dataclass, replace

from grafana_foundation_sdk.builders import dashboard as builders
from grafana_foundation_sdk.models import dashboard as models

FINE = "green"
COPING = "orange"  # something went wrong and the run went on
BROKEN = "red"
BROKEN_OTHERWISE = "dark-red"  # for a second kind of breakage in the same chart
PLAIN = "text"
NEUTRAL = "blue"
BY_DESIGN = "purple"


@dataclass(frozen=True)
class Scale:
    """How a number is shown."""

    unit: str
    decimals: int | None = None
    base: str = PLAIN
    steps: tuple[tuple[float, str], ...] = ()
    blank: str = "No traffic"  # the text for NaN

    def coloured(self, base: str, *steps: tuple[float, str]) -> "Scale":
        return replace(self, base=base, steps=steps)

    def thresholds(self) -> builders.ThresholdsConfig:
        steps = [models.Threshold(value, colour) for value, colour in self.steps]
        return (
            builders.ThresholdsConfig()
            .mode(models.ThresholdsMode.ABSOLUTE)
            .steps([models.Threshold(None, self.base), *steps])
        )

    def mappings(self) -> list[models.ValueMapping]:
        # Left alone, a missing value takes the colour of the lowest step and looks healthy.
        special = {
            models.SpecialValueMatch.NULL: models.ValueMappingResult("No data", COPING),
            models.SpecialValueMatch.NA_N: models.ValueMappingResult(self.blank, PLAIN),
        }
        return [
            models.SpecialValueMap(models.DashboardSpecialValueMapOptions(match, result))
            for match, result in special.items()
        ]


COUNT = Scale("locale", 0)
NUMBER = Scale("short", 1)
SHARE = Scale("percentunit", 1)
SECONDS = Scale("s")

BREAKAGES = COUNT.coloured(FINE, (1, BROKEN))
MISHAPS = COUNT.coloured(FINE, (1, COPING))
# Red is where LangGraphFallbackHigh and the drift alerts start.
FALLBACK_RATE = SHARE.coloured(FINE, (0.05, COPING), (0.15, BROKEN))
DRIFT = Scale("none", 2, FINE, ((1, BROKEN),), blank="No baseline")
