"""Sections as one page that needs nothing from the network."""

from collections.abc import Mapping, Sequence
from importlib.resources import files

import jinja2
from plotly.offline import get_plotlyjs

from recfw import Section
from recfw_cli.report.cells import rows_of
from recfw_cli.report.charts import draw


def render(name: str, scope: str, sections: Sequence[Section], links: Mapping[str, str]) -> str:
    """`links` are the names of the files beside the page, by their descriptions."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"rows": rows_of, "figure": lambda chart: draw(chart).to_json()}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(
        name=name, scope=scope, sections=sections, links=links, plotly=get_plotlyjs()
    )
