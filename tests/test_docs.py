"""Every example in the README and the docs runs, and every link leads somewhere."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import oddsmith as od

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.filterwarnings("ignore::oddsmith.DataWarning")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:python|sh)")], ids=lambda page: page.stem
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    namespace = {}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), namespace)
    plt.close("all")
    for block in blocks(page, "sh"):
        script = f'oddsmith() {{ "{sys.executable}" -m oddsmith "$@"; }}\n{block}'
        run = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
        assert run.returncode == 0, run.stderr


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, f"{file}#{anchor}"


def test_the_reference_lists_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text()
    names = [*od.__all__, *od.metrics.__all__, *od.calibration.__all__, *od.plots.__all__]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", text)] == []
