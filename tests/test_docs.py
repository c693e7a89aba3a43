"""Every example in the manual runs: the Python blocks, and the `swaynet` lines of shell blocks."""

import re
import shlex
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner

from swaynet.cli import main

ROOT = Path(__file__).parents[1]


def examples(page):
    return re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def name_of(page):
    return "-".join(page.relative_to(ROOT).parts)


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name_of)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), vars(module))
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("swaynet "):
                result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:])
                assert result.exit_code == 0, f"{line}\n{result.output}"
    plt.close("all")


def test_the_readmes_links_lead_somewhere():
    """Sphinx checks those of the manual."""
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[0].read_text("utf-8"))
    assert [target for target in targets if not (ROOT / target).exists()] == []


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/reference/*")), ids=name_of)
def test_each_public_name_is_documented(page):
    package = import_module(f"swaynet.{page.stem}")
    objects = {name: getattr(package, name) for name in package.__all__}
    # A class without a docstring may get its signature as one.
    bare = [n for n, obj in objects.items() if (obj.__doc__ or f"{n}(").startswith(f"{n}(")]
    assert bare == []
