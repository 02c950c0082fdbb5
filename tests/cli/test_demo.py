import re
import subprocess
import sys

import pytest

from routewatch._cli import main
from tests.support.process import ROOT


def figures(text, title):
    return re.findall(r"[\d.]+", next(x for x in text.splitlines() if x.startswith(title)))


def test_it_shows_the_bad_prompt_and_writes_its_log_and_map(capsys, tmp_path):
    log, page = tmp_path / "demo.jsonl", tmp_path / "map.html"
    assert main(["demo", "--runs", "50", "--log", str(log), "--map", str(page)]) == 0
    text = capsys.readouterr().out
    fell_back = log.read_text().count('"raw_label":"Question"')
    assert fell_back > 5
    assert figures(text, "Fallback rate") == ["0.0", f"{fell_back * 2:.1f}"]
    assert figures(text, "Runs completed") == ["50", "50"]
    assert "fallback.nearest_route  'question'" in text
    assert "authenticate" in page.read_text()


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [(["--runs", "0"], "above 0"), (["--log", "/no/such/folder/log"], "a folder that exists")],
)
def test_a_mistake_is_one_line(capsys, arguments, fix):
    assert main(["demo", *arguments]) == 2
    assert fix in capsys.readouterr().err


@pytest.mark.programs
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs_outside_the_checkout(tmp_path, source):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    pip = (sys.executable, "-m", "pip")
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", ROOT)
        (package,) = tmp_path.glob("*.whl")
    run(*pip, "install", "--no-deps", "--target", "site", package)
    assert (tmp_path / "site/routewatch/py.typed").exists()
    start = (
        "import sys; sys.path[0] = 'site'; import routewatch._cli as c; print(c.__file__); c.main()"
    )
    text = run(sys.executable, "-c", start, "demo", "--runs", "5")
    assert text.startswith(str(tmp_path))
    assert figures(text, "Runs completed") == ["5", "5"]
    run(sys.executable, "-c", start, "export", "out")
    assert list((tmp_path / "out").rglob("*.rules.yml"))
