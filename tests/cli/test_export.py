"""`routewatch export`."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from routewatch._cli import main

ROOT = Path(__file__).resolve().parents[2]


def contents(folder, *patterns):
    return {path.name: path.read_bytes() for pattern in patterns for path in folder.glob(pattern)}


SHIPPED = contents(ROOT / "dashboards", "*.json", "*.rules.yml")


def test_it_writes_every_dashboard_and_rule_file_and_says_where(tmp_path, capsys):
    folder = tmp_path / "new" / "monitoring"
    assert main(["export", str(folder)]) == 0
    assert contents(folder, "*") == SHIPPED
    printed = capsys.readouterr().out
    assert all(str(folder / name) in printed for name in SHIPPED)


def test_exporting_again_is_fine_and_leaves_other_files(tmp_path):
    (tmp_path / "mine.json").write_text("{}")
    assert [main(["export", str(tmp_path)]) for _ in range(2)] == [0, 0]
    assert contents(tmp_path, "*") == {**SHIPPED, "mine.json": b"{}"}


def test_an_edited_file_stops_the_whole_export_unless_forced(tmp_path, capsys):
    (tmp_path / "routewatch-routing.json").write_text("edited")
    assert main(["export", str(tmp_path)]) == 2
    assert re.search("routewatch-routing.json.*--force", capsys.readouterr().err)
    assert contents(tmp_path, "*") == {"routewatch-routing.json": b"edited"}

    assert main(["export", str(tmp_path), "--force"]) == 0
    assert contents(tmp_path, "*") == SHIPPED


def test_kubernetes_resources_hold_exactly_the_rules(tmp_path):
    options = ["--namespace", "123", "--label", "release=prom", "--label", "example.com/on=true"]
    assert main(["export", str(tmp_path), "--kubernetes", *options]) == 0

    (manifest,) = tmp_path.glob("*.yml")
    resources = list(yaml.safe_load_all(manifest.read_text()))
    rules = [yaml.safe_load(SHIPPED[name]) for name in sorted(SHIPPED) if name.endswith(".yml")]
    assert [resource["spec"] for resource in resources] == rules
    assert len({resource["metadata"]["name"] for resource in resources}) == len(rules)
    for resource in resources:
        assert resource["apiVersion"] == "monitoring.coreos.com/v1"
        assert resource["kind"] == "PrometheusRule"
        assert re.fullmatch(r"routewatch(-[a-z]+)+", resource["metadata"]["name"])
        assert resource["metadata"]["namespace"] == "123"
        assert resource["metadata"]["labels"] == {
            "app.kubernetes.io/name": "routewatch",
            "release": "prom",
            "example.com/on": "true",
        }


@pytest.mark.parametrize(
    "option", ["--label=release", "--label=a=b c", "--label=a=b\n", "--namespace=Prod"]
)
def test_names_that_kubernetes_would_refuse_are_refused(option, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["export", str(tmp_path), "--kubernetes", option])
    assert "is not a Kubernetes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["file"], "name a folder"),
        (["file/below"], "cannot write"),
        (["out", "--label", "a=b"], "need --kubernetes"),
    ],
)
def test_a_mistake_gets_one_line(arguments, complaint, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    assert main(["export", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert complaint in line


def test_an_installed_package_exports_its_own_copy(tmp_path):
    """The package and its data, laid out as `pyproject.toml` has the wheel do it."""
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    site = tmp_path / "site-packages"
    shutil.copytree(ROOT / "src/routewatch", site / "routewatch")

    def export():
        command = [sys.executable, "-m", "routewatch", "export", str(tmp_path / "out")]
        return subprocess.run(command, cwd=site, capture_output=True, text=True)

    assert "install routewatch again" in export().stderr
    for source, target in wheel["targets"]["wheel"]["force-include"].items():
        shutil.copytree(ROOT / source, site / target)
    assert export().returncode == 0
    assert contents(tmp_path / "out", "*") == SHIPPED
