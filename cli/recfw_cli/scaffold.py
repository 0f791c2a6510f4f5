"""Writes a new plugin package. Each role's template is its module, then `---`, then its test."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template

from recfw import ROLE_HOOKS, RecfwError, registry

ROLES = [role for role in ROLE_HOOKS if role != "preset"]
PROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

# It does not list recfw as a dependency, since pip would look for that name on PyPI.
[project]
name = "recfw-$name"
version = "0.1.0"
description = "A $role for recfw"
requires-python = ">=3.14"

[project.entry-points.recfw]
$name = "recfw_$module"
"""
REGISTRATION = """\
from recfw import Spec, hookimpl


@hookimpl
def $hook() -> list[Spec]:
    return [Spec("$name", "recfw_$module.plugin:$Class", "A new $role")]
"""
TESTS = """\
import polars as pl

import recfw
from recfw.testing import check_plugin


def test_it_keeps_the_contract():
    check_plugin("$name")


def test_a_small_example(tmp_path):
    events = pl.DataFrame({"user": ["ana", "bo", "bo"], "item": ["tea", "tea", "jam"]})
"""


def scaffold(name: str, role: str) -> Path:
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise RecfwError(f"{name!r} cannot name a plugin; use lower-case words joined by hyphens.")
    folder, module = Path(f"recfw-{name}"), name.replace("-", "_")
    if folder.exists() or name in [plugin.name for plugin in registry().all()]:
        raise RecfwError(f"The plugin {name!r} or the folder {folder} exists; choose another name.")
    code, example = (
        files(__package__).joinpath("templates", f"{role}.txt").read_text("utf-8").split("---\n")
    )
    names = {"name": name, "module": module, "role": role, "hook": ROLE_HOOKS[role]}
    names["Class"] = module.title().replace("_", "") + role.title()
    texts = {
        "pyproject.toml": PROJECT,
        f"recfw_{module}/__init__.py": REGISTRATION,
        f"recfw_{module}/plugin.py": code,
        f"tests/test_{module}.py": TESTS + example,
    }
    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(Template(text).substitute(names), "utf-8")
    return folder
