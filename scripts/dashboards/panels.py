"""The kinds of panel that the dashboards use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, prometheus, timeseries
from grafana_foundation_sdk.builders import heatmap as heatmaps
from grafana_foundation_sdk.builders import nodegraph as node_graphs
from grafana_foundation_sdk.builders import stat as stats
from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.builders.dashboard import FieldColor
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.dashboard import (
    DataTransformerConfig,
    DynamicConfigValue,
    FieldColorModeId,
    MatcherConfig,
    ValueMap,
    ValueMappingResult,
)
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from scripts.dashboards import links
from scripts.dashboards import promql as q
from scripts.dashboards.style import COPING, NEUTRAL, Scale

DATASOURCE = options.DataSourceRef("prometheus", "${datasource}")

Panel = stats.Panel | timeseries.Panel | tables.Panel | heatmaps.Panel | node_graphs.Panel

_HEADINGS = {"source": "After node", "graph_node": "Node", "alertname": "Alert"}


def _query(expression: str, ref_id: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATASOURCE).ref_id(ref_id).expr(expression)


def _settings(values: Mapping[str, object]) -> list[DynamicConfigValue]:
    return [DynamicConfigValue(key, value) for key, value in values.items() if value is not None]


def _transform(name: str, settings: Mapping[str, object]) -> DataTransformerConfig:
    return DataTransformerConfig(name, options=settings)


def stat(
    title: str,
    description: str,
    expression: str,
    scale: Scale,
    warnings: Mapping[str, str] | None = None,
) -> stats.Panel:
    """One number. `warnings` are shown in place of certain values."""
    mappings = scale.mappings()
    for value, text in (warnings or {}).items():
        mappings.append(ValueMap({value: ValueMappingResult(text, COPING)}))
    return (
        stats.Panel()
        .title(title)
        .description(description)
        .with_target(_query(expression).instant())
        .unit(scale.unit)
        .decimals(scale.decimals)
        .mappings(mappings)
        .thresholds(scale.thresholds())
        .color_scheme(FieldColor().mode(FieldColorModeId.THRESHOLDS))
        .color_mode(options.BigValueColorMode.VALUE)
        .graph_mode(options.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["last"]))
    )


def chart(
    title: str,
    description: str,
    expression: str,
    legend: str,
    scale: Scale,
    *,
    colours: Mapping[str, str] | None = None,
    stacked: bool = False,
    exemplars: bool = False,
) -> timeseries.Panel:
    """Lines over time. `colours` is keyed by patterns for the legend; the last match wins."""
    stacking = options.StackingMode.NORMAL if stacked else options.StackingMode.NONE
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .with_target(_query(expression).range().legend_format(legend).exemplar(exemplars))
        .unit(scale.unit)
        .min(0)
        .color_scheme(FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC))
        .line_width(2)
        .fill_opacity(40 if stacked else 8)
        .show_points(options.VisibilityMode.NEVER)
        .stacking(common.StackingConfig().mode(stacking))
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(options.LegendDisplayMode.LIST)
            .placement(options.LegendPlacement.BOTTOM)
        )
        .tooltip(
            common.VizTooltipOptions()
            .mode(options.TooltipDisplayMode.MULTI)
            .sort(options.SortOrder.DESCENDING)
        )
    )
    # A line of zeros would otherwise get an axis up to 100, which as a share is 10000%.
    panel.axis_soft_max({"percentunit": 0.05, "s": 0.001}.get(scale.unit, 1.2))
    if scale.steps:
        dashed = options.GraphThresholdsStyleMode.DASHED
        panel.thresholds(scale.thresholds())
        panel.thresholds_style(common.GraphThresholdsStyleConfig().mode(dashed))
    # Series exist at 0 before anything happens. Listing them all would bury those that matter.
    panel.with_override(
        MatcherConfig("byValue", options={"reducer": "allIsZero", "op": "gte", "value": 0}),
        _settings({"custom.hideFrom": options.HideSeriesConfig(tooltip=True, legend=True)}),
    )
    for pattern, colour in (colours or {}).items():
        fixed = FieldColor().mode(FieldColorModeId.FIXED).fixed_color(colour).build()
        panel.override_by_regexp(f"/^({pattern})$/", _settings({"color": fixed}))
    return panel


@dataclass(frozen=True)
class Column:
    heading: str
    expression: str
    scale: Scale


def table(
    title: str, description: str, labels: str, columns: Sequence[Column], *, empty: str
) -> tables.Panel:
    """A row for each set of `labels`, highest first by the first column.

    Every column must return the same rows. `empty` is the note shown when there are none.
    """
    names = labels.split(", ")
    headings = {name: _HEADINGS.get(name, name.capitalize()) for name in ("note", *names)}
    panel = (
        tables.Panel()
        .title(title)
        .description(description)
        # Keeps a node called "1000" from being shown, and linked to, as "1 K".
        .unit("string")
        .min_width(80)
        .sort_by([common.TableSortByFieldState().display_name(columns[0].heading).desc(True)])
    )
    panel.build().options.footer = None  # the SDK still writes this option, which Grafana dropped
    for name in names:
        if column_links := links.from_column(name, names):
            panel.override_by_name(headings[name], _settings({"links": column_links}))
    for ref_id, column in zip(ascii_uppercase, columns, strict=False):
        expression = q.or_note(column.expression, empty)
        panel.with_target(_query(expression, ref_id).instant().format(PromQueryFormat.TABLE))
        headings["Value" if len(columns) == 1 else f"Value #{ref_id}"] = column.heading
        settings = {
            "unit": column.scale.unit,
            "decimals": column.scale.decimals,
            "mappings": column.scale.mappings(),
            "color": FieldColor().mode(FieldColorModeId.THRESHOLDS).build(),
            "thresholds": column.scale.thresholds().build(),
            "custom.cellOptions": options.TableColorTextCellOptions(),
        }
        panel.override_by_name(column.heading, _settings(settings))
    arrangement = {
        "excludeByName": {"Time": True},
        "indexByName": {name: index for index, name in enumerate(headings)},
        "renameByName": headings,
    }
    return panel.transformations([_transform("merge", {}), _transform("organize", arrangement)])


def heatmap(title: str, description: str, buckets: str) -> heatmaps.Panel:
    # A bound is "1.0" when scraped and "1" over OTLP. Both must land in one row.
    rates = f'label_replace(rate({buckets}[$__rate_interval]), "le", "$1", "le", "([0-9]+)[.]0")'
    by_bound = f"60 * {q.total(rates, 'le')}"
    return (
        heatmaps.Panel()
        .title(title)
        .description(description)
        .with_target(
            _query(by_bound).range().format(PromQueryFormat.HEATMAP).legend_format("{{le}}")
        )
        .max_data_points(120)
        .calculate(False)
        .color(
            heatmaps.HeatmapColorOptions()
            .mode(HeatmapColorMode.SCHEME)
            .scheme("Blues")
            .fill(NEUTRAL)
            .exponent(0.5)
            .steps(64)
        )
        .filter_values(heatmaps.FilterValueRange().le(1e-9))
        .rows_frame(
            heatmaps.RowsHeatmapOptions()
            .value("Runs per minute")
            .layout(options.HeatmapCellLayout.UNKNOWN)
        )
        .y_axis(
            heatmaps.YAxisConfig().axis_placement(options.AxisPlacement.LEFT).axis_label("At most")
        )
        .cell_values(heatmaps.CellValues().unit("short").decimals(1))
        .tooltip(heatmaps.HeatmapTooltip().mode(options.TooltipDisplayMode.SINGLE))
        .show_legend()
    )


def node_graph(title: str, description: str, edges: str) -> node_graphs.Panel:
    """Draw series that have `source` and `target` labels. Grafana derives the nodes."""
    # The panel cannot show an empty result.
    stub = q.labelled(q.labelled(f"0 * {q.REPORTING}", "source", "__start__"), "target", "no hops")
    with_ids = f'label_join(({edges}) or on () {stub}, "id", " -> ", "source", "target")'
    # The panel looks for a field named `mainstat`, and renaming only changes a display name.
    copy = {
        "mode": "reduceRow",
        "reduce": {"reducer": "sum", "include": ["Value"]},
        "alias": "mainstat",
    }
    return (
        node_graphs.Panel()
        .title(title)
        .description(description)
        .with_target(_query(with_ids, "edges").instant().format(PromQueryFormat.TABLE))
        .with_transformation(_transform("calculateField", copy))
    )
