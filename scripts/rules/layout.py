"""Rules as commented YAML text. A YAML library would drop the comments."""

from collections.abc import Iterable
from textwrap import dedent, fill, indent

_WIDTH = 92


def group(name: str, purpose: str, rules: Iterable[str]) -> str:
    """A whole rule file, holding one group."""
    header = _comment(
        f"{purpose} docs/alerts.md explains the method and docs/runbook.md the response."
    ) + _comment("Written by `python -m scripts.rules` in routewatch's source tree.")
    return (
        f"{header}groups:\n"
        f"  - name: {name}\n"
        "    # Keep this at 1m: the rules count minute by minute, in the order written.\n"
        "    interval: 1m\n"
        "    rules:\n" + indent("\n".join(rules), " " * 6)
    )


def section(title: str, about: str = "") -> str:
    """A heading between rules."""
    return f"# {f'---- {title} ':-<{_WIDTH - 2}}\n" + _comment(about)


def record(name: str, expr: str, *, about: str = "", **labels: str) -> str:
    """A recording rule."""
    return f"{_comment(about)}- record: {name}\n{_block('expr', '|', expr)}{_labels(labels)}"


def alert(
    name: str,
    expr: str,
    *,
    about: str,
    severity: str,
    summary: str,
    wait: int = 0,
    keep: int = 0,
    **labels: str,
) -> str:
    """An alerting rule. `wait` and `keep` are its `for` and `keep_firing_for`, in minutes."""
    return (
        f"{_comment(about)}- alert: {name}\n"
        + _block("expr", "|", expr)
        + (f"  for: {wait}m\n" if wait else "")
        + (f"  keep_firing_for: {keep}m\n" if keep else "")
        + _labels({"severity": severity, **labels})
        + "  annotations:\n"
        + indent(_block("summary", ">-", summary), "  ")
        + f"    runbook: docs/runbook.md#{name.lower()}\n"
    )


def _comment(text: str) -> str:
    lines = fill(
        " ".join(text.split()),
        _WIDTH,
        initial_indent="# ",
        subsequent_indent="# ",
        break_on_hyphens=False,
    )
    return f"{lines}\n" if lines else ""


def _block(key: str, style: str, text: str) -> str:
    return f"  {key}: {style}\n{indent(dedent(text).strip(), '    ')}\n"


def _labels(labels: dict[str, str]) -> str:
    lines = "".join(f"    {key}: {value}\n" for key, value in labels.items())
    return f"  labels:\n{lines}" if lines else ""
