"""`routewatch export`: the dashboards and rules, for your own Grafana and Prometheus."""

import argparse
import re
from pathlib import Path

from routewatch import _bundle
from routewatch._cli.terminal import CommandError, printable

_MANIFEST = "routewatch.prometheusrule.yml"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_WORD = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_LABEL = re.compile(rf"({_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_WORD}=({_WORD})?", re.ASCII)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="created if it is missing")
    parser.add_argument("--force", action="store_true", help="replace files that differ")
    parser.add_argument(
        "--kubernetes",
        action="store_true",
        help="write the rules as PrometheusRule resources, for the Prometheus Operator",
    )
    parser.add_argument("--namespace", type=_namespace, help="the namespace of those resources")
    parser.add_argument(
        "--label",
        type=_label,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a label for those resources, to match your Prometheus's ruleSelector; repeatable",
    )


def run(args: argparse.Namespace) -> int:
    if (args.namespace or args.label) and not args.kubernetes:
        raise CommandError("--namespace and --label need --kubernetes")
    try:
        dashboards, rules = _bundle.dashboards(), _bundle.rules()
    except FileNotFoundError as error:
        raise CommandError(f"{error}; install routewatch again") from error
    if args.kubernetes:
        rules = {_MANIFEST: _bundle.prometheus_rules(args.namespace, dict(args.label))}
    try:
        _write(args.folder, dashboards | rules, force=args.force)
    except OSError as error:
        raise CommandError(
            f"cannot write {error.filename or args.folder}: {error.strerror}"
        ) from error

    load = "Apply with `kubectl apply -f`" if args.kubernetes else "Add to Prometheus's rule_files"
    for step, names in (("Import into Grafana", dashboards), (load, rules)):
        print(f"{step}:")
        for name in names:
            print(f"  {printable(str(args.folder / name))}")
    return 0


def _write(folder: Path, files: dict[str, str], *, force: bool) -> None:
    """Write nothing at all if that would lose someone's edits."""
    if folder.exists() and not folder.is_dir():
        raise CommandError(f"{folder} is a file; name a folder")
    contents = {folder / name: text.encode() for name, text in files.items()}
    differing = [
        path.name for path, new in contents.items() if path.exists() and path.read_bytes() != new
    ]
    if differing and not force:
        raise CommandError(
            f"{folder} has another version of {', '.join(differing)}; pass --force to replace it"
        )
    folder.mkdir(parents=True, exist_ok=True)
    for path, new in contents.items():
        path.write_bytes(new)


def _namespace(text: str) -> str:
    if not re.fullmatch(_DNS_LABEL, text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a Kubernetes namespace name")
    return text


def _label(text: str) -> tuple[str, str]:
    if not _LABEL.fullmatch(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a Kubernetes label such as release=prom")
    key, _, value = text.partition("=")
    return key, value
