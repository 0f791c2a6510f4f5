"""Sections as one page that needs nothing from the network."""

from importlib.resources import files

import jinja2
from plotly.offline import get_plotlyjs

from recfw_cli.report.sections import DrawnSection
from recfw_cli.terminal import cells_of


def render(name: str, sections: list[DrawnSection]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["cells"] = lambda table: zip(*map(cells_of, table), strict=True)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(name=name, sections=sections, plotly=get_plotlyjs())
