"""What a dashboard would show, read from a real Prometheus."""

import time
from urllib.parse import parse_qs, urlsplit

from tests.dashboards import grafana
from tests.support.servers import PrometheusApi


def settled() -> float:
    """A moment ago. A scrape in flight would make two queries about the present disagree."""
    return time.time() - 3


class Screen:
    def __init__(self, api: PrometheusApi, page: str, **picks: list[str]) -> None:
        self._api, self.page, self._picks = api, page, picks
        self._now = settled()

    def _fill(self, query: str) -> str:
        return grafana.fill_query(self.page, query, self._picks)

    def _window(self) -> dict[str, float]:
        return {"start": self._now - 3600, "end": self._now}

    def run(self, target: dict) -> list[tuple[dict[str, str], list[float]]]:
        """The labels and values of each series of a query."""
        query = self._fill(target["expr"])
        if target["instant"]:
            return [(labels, [value]) for labels, value in self._api.query(query, self._now)]
        result = self._api.get("query_range", {"query": query, "step": 5, **self._window()})
        return [(s["metric"], [float(value) for _, value in s["values"]]) for s in result["result"]]

    def series(self, title: str) -> list[tuple[dict[str, str], list[float]]]:
        (target,) = grafana.panel(self.page, title)["targets"]
        return self.run(target)

    def stat(self, title: str) -> float:
        ((_, (value,)),) = self.series(title)
        return value

    def peaks(self, title: str, label: str) -> dict[str, float]:
        """The highest point of each line of a chart."""
        return {labels[label]: max(values) for labels, values in self.series(title)}

    def table(self, title: str) -> list[dict]:
        """Rows, with labels under their names and values under their headings."""
        rows: dict[frozenset, dict] = {}
        for heading, target in grafana.columns(grafana.panel(self.page, title)).items():
            for labels, (value,) in self.run(target):
                rows.setdefault(frozenset(labels.items()), labels)[heading] = value
        return list(rows.values())

    def exemplars(self, title: str) -> list[dict[str, str]]:
        (target,) = (t for t in grafana.panel(self.page, title)["targets"] if t["exemplar"])
        query = {"query": self._fill(target["expr"]), **self._window()}
        found = self._api.get("query_exemplars", query)
        return [exemplar["labels"] for series in found for exemplar in series["exemplars"]]

    def options(self, variable: str) -> list[str]:
        query = grafana.variables(grafana.DASHBOARDS[self.page])[variable]["query"]
        selector, label = query.removeprefix("label_values(").removesuffix(")").rsplit(", ", 1)
        match = {"match[]": self._fill(selector), **self._window()}
        return self._api.get(f"label/{label}/values", match)

    def click(self, title: str, column: str, row: dict) -> "Screen":
        """Follow the first link of a cell."""
        links = grafana.links(grafana.panel(self.page, title))
        url = next(url for heading, url in links if heading == column)
        address = urlsplit(grafana.fill_link(url, row))
        picks = {
            name.removeprefix("var-"): values
            for name, values in parse_qs(address.query, keep_blank_values=True).items()
            if name.startswith("var-") and values != ["$__all"]
        }
        return Screen(self._api, address.path.removeprefix("/d/routewatch-"), **picks)
