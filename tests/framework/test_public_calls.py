"""Every public call refuses unknown keywords, and documents its parameters."""

import inspect
import re

import pytest

import recfw
from recfw import Model, Pipeline, RecfwError
from samples import events

FUNCTIONS = [f for name in recfw.__all__ if inspect.isfunction(f := getattr(recfw, name))]
CLASSES = [
    kind
    for name in recfw.__all__
    if inspect.isclass(kind := getattr(recfw, name)) and kind.__module__.startswith("recfw")
]


def methods_of(kinds):
    return [
        method
        for kind in kinds
        for name, method in inspect.getmembers(kind, callable)
        if not name.startswith("_")
        and inspect.isroutine(method)
        and getattr(method, "__module__", None)
        and method.__module__.startswith("recfw")
        and "." in method.__qualname__
    ]


@pytest.mark.parametrize(
    "call",
    [*FUNCTIONS, Pipeline, *methods_of([Pipeline, Model])],
    ids=lambda call: call.__qualname__,
)
def test_an_unknown_keyword_is_refused(call):
    with pytest.raises(RecfwError, match="has no keyword 'strict'"):
        call(strict=True)


@pytest.mark.parametrize(
    ("wrong", "right"),
    [("exclude", "deny"), ("n", "k"), ("diversty", "diversity"), ("time_zone", "timezone")],
)
def test_the_right_keyword_is_suggested(wrong, right):
    model = Pipeline("popular").fit(events("a,x b,y"))
    for call in (model.recommend, model.recommend_in_batches, model.similar):
        with pytest.raises(TypeError, match=f"did you mean '{right}'"):
            call("x", **{wrong: 3})


def test_every_parameter_is_described():
    missing = [
        f"{call.__qualname__}: {name}"
        for call in [*FUNCTIONS, Pipeline, *methods_of(CLASSES)]
        for name in inspect.signature(call).parameters
        if name != "self"
        and not re.search(rf"(?m)^    [*\w, ]*\b{name}\b[*\w, ]*: ", inspect.getdoc(call) or "")
    ]
    assert missing == []


@pytest.mark.parametrize("k", [-1, 0, 2.5])
def test_an_audience_of_no_size_is_a_plain_error(k):
    with pytest.raises(RecfwError, match="at least one"):
        Pipeline("popular").fit(events("a,x b,y")).audience("x", k)
