"""Writes the reference parts of the docs from the code: `python docs/generate.py`.

Each part stands between two comments with its name. A test fails if one is out of date.
"""

import dataclasses
import inspect
import re
from functools import cached_property
from pathlib import Path

import recfw
import recfw.testing
from recfw import toolkit
from recfw.plugins import hooks
from recfw.roles.capabilities import OPTIONAL_MEMBERS, Method
from recfw.toolkit import neural

DOCS = Path(__file__).parent
VALUES = {
    "Array": "A NumPy array.",
    "Sparse": "SciPy's `csr_array`.",
    "Scores": "An `Array`, a `Sparse` or a `Product`, of queries by items.",
    "Rows": "An `Array` or a `Sparse`, with a row for each user or item.",
    "Progress": "A function that takes a short text on what is under way.",
    "hookimpl": "pluggy's marker for the functions that implement a hook.",
    "COLUMNS": f"The canonical event columns, with their types: {', '.join(recfw.COLUMNS)}.",
    "ITEM_FACTS": f"The columns of a log that describe its item: {', '.join(recfw.ITEM_FACTS)}.",
    "USER_FACTS": f"The columns of a log that describe its user: {', '.join(recfw.USER_FACTS)}.",
    "ROLE_HOOKS": "The name of the hook that registers each role.",
}
SEQUENCE_NAMES = (
    "SequenceRanker",
    "SequenceNetwork",
    "Batch",
    "ItemVectors",
    "SelfAttention",
    "Dropout",
)


def prose(docstring):
    """A Google-style docstring as Markdown: its sections become lists."""
    text = re.sub(r"\n {8}", " ", docstring or "")
    text = re.sub(
        r"(?m)^ {4}([*\w, ]+): ", lambda m: "- " + re.sub(r"([*\w]+)", r"`\1`", m[1]) + ": ", text
    )
    return re.sub(
        r"(?m)^(Args|Attributes):\n", lambda m: "" if m[1] == "Args" else "Attributes:\n\n", text
    )


def signature(name, function):
    parameters = [
        p.replace(annotation=p.empty)
        for p in inspect.signature(function).parameters.values()
        if p.name != "self"
    ]
    shown = re.sub(r"<function (.*?) at .*?>", r"\1", str(inspect.Signature(parameters)))
    return f"`{name}{shown}`"


def members_of(kind):
    """The public methods and properties that recfw defines for a class, inherited ones too."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("recfw")]
    ours = [base for base in ours if base is kind or base is not recfw.Events]  # listed once
    names = dict.fromkeys(name for base in ours for name in vars(base) if not name.startswith("_"))
    kinds = property | cached_property | classmethod | staticmethod | type(members_of)
    return {n: m for n in names if isinstance(m := inspect.getattr_static(kind, n), kinds)}


def describe(name, value):
    if name in VALUES:
        return f"### `{name}`\n\n{VALUES[name]}"
    if not isinstance(value, type):
        return f"### `{name}`\n\n{signature(name, value)}\n\n{prose(inspect.getdoc(value))}"
    parts, properties = [f"### `{name}`", prose(inspect.getdoc(value))], []
    for member, raw in members_of(value).items():
        text = inspect.getdoc(raw if isinstance(raw, cached_property) else getattr(value, member))
        if text and isinstance(raw, property | cached_property):
            properties.append(f"- `{member}`: {' '.join(text.split())}")
        elif text and member != "forward":
            parts.append(
                f"#### {signature(f'{name}.{member}', getattr(value, member))}\n\n{prose(text)}"
            )
    parts[2:2] = ["Properties:\n\n" + "\n".join(properties)] if properties else []
    return "\n\n".join(parts)


def table(header, rows):
    lines = [
        header,
        ["---"] * len(header),
        *([str(cell).replace("|", "\\|") for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def python_names():
    named = [(name, getattr(recfw, name)) for name in sorted(recfw.__all__, key=str.lower)]
    named += [
        ("Registry", type(recfw.registry())),
        ("testing.check_plugin", recfw.testing.check_plugin),
    ]
    return "\n\n".join(describe(name, value) for name, value in named)


def toolkit_names():
    rows = []
    for prefix, module in (("", toolkit), ("neural.", neural)):
        for name in sorted(module.__all__, key=str.lower):
            value = getattr(module, name)
            value = getattr(value, "function", value)  # of a kernel
            if callable(value) and value.__module__.startswith("recfw"):
                shown = (
                    f"`{prefix}{name}`"
                    if isinstance(value, type)
                    else signature(prefix + name, value)
                )
                rows.append([shown, " ".join(inspect.getdoc(value).partition("\n\n")[0].split())])
    return table(["Name", "What it is"], rows)


def sequence_names():
    return "\n\n".join(describe(name, getattr(neural, name)) for name in SEQUENCE_NAMES)


def sequence_options():
    return options_table(neural.SequenceRanker)


def optional_members():
    rows = []
    for name, member in OPTIONAL_MEMBERS.items():
        shown = (
            f"{name}({member.parameters})"
            if isinstance(member, Method)
            else f"{name} = {member.default!r}"
        )
        roles = ", ".join(member.roles).replace(
            "segmenter, reducer, similarity, ranker", "any stage"
        )
        rows.append([f"`{shown}`", roles, member.meaning])
    return table(["Member, with its default", "Of", "Meaning"], rows)


def hook_list():
    specs = {name: value for name, value in vars(hooks).items() if name.startswith("recfw_")}
    rows = (
        [signature(name, hook).replace("()", ""), inspect.getdoc(hook)]
        for name, hook in specs.items()
    )
    return table(["Hook", "Job"], rows)


def options_table(kind):
    rows = []
    for name, field in recfw.declared_options(kind).items():
        if field.default is not dataclasses.MISSING:
            tuned = toolkit.describe_range(field.metadata.get("tune"))
            rows.append([f"`{name}`", f"`{field.default}`", tuned, field.metadata.get("help", "")])
    return table(["Option", "Default", "Tuned", "Meaning"], rows) if rows else ""


def plugin_entries():
    entries = []
    for plugin in sorted(recfw.registry().all(), key=lambda plugin: (plugin.name, plugin.roles)):
        if plugin.package != "recfw" or plugin.roles == ("preset",):
            continue
        kind = plugin.load()
        facts = [f"{', '.join(plugin.roles).capitalize()}. {plugin.summary}."]
        if needs := recfw.Capabilities(kind).needs:
            facts.append(f"Needs: {', '.join(needs)}.")
        offered = [
            n for n in ("predict", "explain", "update") if getattr(recfw.Capabilities(kind), n)
        ]
        facts += [f"Has {', '.join(f'`{name}`' for name in offered)}."] if offered else []
        # Without a docstring of its own, a dataclass shows its signature.
        text = "" if kind.__doc__.startswith(f"{kind.__name__}(") else inspect.getdoc(kind)
        entries.append(
            "\n\n".join(
                filter(None, [f"## `{plugin.name}`", " ".join(facts), text, options_table(kind)])
            )
        )
    return "\n\n".join(entries)


PARTS = {
    "reference/python.md": {"names": python_names},
    "reference/plugins.md": {"plugins": plugin_entries},
    "reference/toolkit.md": {"toolkit": toolkit_names},
    "extending.md": {"hooks": hook_list, "optional": optional_members},
    "sequence-models.md": {"options": sequence_options, "classes": sequence_names},
}


def generated(page):
    """The page's text with its generated parts up to date."""
    text = (DOCS / page).read_text("utf-8")
    for name, write in PARTS[page].items():
        before, rest = text.split(f"<!-- {name} -->\n")
        text = f"{before}<!-- {name} -->\n{write()}\n{rest[rest.index(f'<!-- /{name} -->') :]}"
    return text


if __name__ == "__main__":
    for page in PARTS:
        (DOCS / page).write_text(generated(page), "utf-8")
