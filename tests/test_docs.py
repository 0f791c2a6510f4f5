"""The docs' examples run, and their reference tables are complete."""

import re
import runpy
import shlex
import sys
import types
from dataclasses import replace
from pathlib import Path

import pytest

import recfw
from recfw.plugins.hooks import ROLE_HOOKS
from recfw_cli import COMMANDS
from recfw_loaders.synthetic import Synthetic
from samples import ROOT, cli, released, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GENERATOR = runpy.run_path(str(ROOT / "docs" / "generate.py"))


def examples(text):
    """A `console` block needs something from outside, such as a download, and is not run."""
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


WITH_EXAMPLES = [
    page for page in PAGES if examples(page.read_text()) and page.parent.name != "tutorials"
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.stem)
def test_the_examples_run(page, monkeypatch):
    for name, text in re.findall(r'(?ms)^```\w+ title="(.*?)"\n(.*?)^```', page.read_text()):
        write(name, text)
    run(examples(page.read_text()), monkeypatch)


def test_the_examples_of_the_last_release_still_run(monkeypatch):
    changed = {
        page: old
        for page in WITH_EXAMPLES
        if (old := examples(released(page) or "")) != examples(page.read_text())
    }
    for page, old in changed.items():
        (folder := Path(page.stem).resolve()).mkdir()
        with monkeypatch.context() as patch:
            patch.chdir(folder)
            run(old, patch)


def run(blocks, monkeypatch):
    monkeypatch.setitem(sys.modules, "example", module := types.ModuleType("example"))
    monkeypatch.setattr("recfw_storage.tracking.track", lambda run: None)
    load = Synthetic.load  # with shorter histories, to save time
    monkeypatch.setattr(Synthetic, "load", lambda own, *rest: load(replace(own, events=14), *rest))
    for language, code in blocks:
        if language == "python":
            exec(code, vars(module))
        elif language == "toml":
            assert "ndcg" in cli("pipeline", "--config", write("example.toml", code)).stdout
        else:
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "recfw" and cli(*arguments).output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


def test_every_command_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in COMMANDS if f"recfw {name} " not in text] == []


def test_every_public_name_is_listed():
    text = (ROOT / "docs" / "python.md").read_text()
    assert [name for name in recfw.__all__ if f"`{name}`" not in text] == []


def test_every_hook_and_plugin_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    names = [plugin.name for plugin in recfw.registry().all() if plugin.package == "recfw"]
    names = [name.removeprefix("reproduce-") for name in [*names, *ROLE_HOOKS.values()]]
    assert [
        name for name in names if f"`{name}`" not in text and f"reproduce {name} " not in text
    ] == []


def test_the_readme_shows_what_the_demo_prints():
    def words(text):
        return [line.split() for line in text.splitlines() if line]

    [shown] = re.findall(r"^```text\n(.*?)^```", PAGES[0].read_text(), re.DOTALL | re.MULTILINE)
    printed = cli("pipeline", "--plugins", "hdbscan,rsvd,pearson", "--no-track").stdout
    # The last digits may differ between processors.
    shown, printed = (words(re.sub(r"(0\.\d)\d+", r"\1", text)) for text in (shown, printed))
    assert [line for line in shown if line not in printed] == []


@pytest.mark.parametrize("page", GENERATOR["PARTS"])
def test_the_generated_references_are_up_to_date(page):
    """If not, run `python docs/generate.py`."""
    assert (ROOT / "docs" / page).read_text("utf-8") == GENERATOR["generated"](page)
