import re
import shutil
from html import unescape
from pathlib import Path

import polars as pl
import pytest

from samples import cli, cli_json, forked, in_browser, shop_log, synthetic

HOSTILE = "</script><img src=x onerror=document.title='run'>"
PROBE = "<script>document.body.append('requests=' + performance.getEntriesByType('resource').length)</script>"


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_in_a_browser_the_charts_draw_text_stays_text_and_nothing_is_requested():
    rows = (
        synthetic("purchases")
        .frame()
        .with_columns(
            pl.col("user", "item") + HOSTILE, title=pl.lit(HOSTILE), event=pl.lit(HOSTILE)
        )
    )
    rows.write_csv("log.csv")
    flags = "--data", "log.csv", "--plugins", "ease", "--log-report"
    sections = cli_json("report", *flags)["sections"]
    assert sections == [
        "Models",
        "Segments",
        "Churn",
        "Migration",
        "Trends",
        "Sample lists",
        "Data",
    ]
    page = Path("report.html").read_text()
    assert [path.read_text() for path in Path("mlruns").rglob("report.html")] == [page]

    Path("probed.html").write_text(page.replace("</body>\n</html>", PROBE))
    shown = in_browser(Path("probed.html").resolve().as_uri())
    body = re.sub(r'data-[\w-]+="[^"]*"', "", shown.stdout.rpartition("<body>")[2])
    assert (
        body.count('class="chart js-plotly-plot"') == page.count('class="chart"') >= 7
        and "sankey-link" in body
    )
    assert (
        "<img" not in body
        and "&lt;/script&gt;&lt;img src=x" in body
        and "<title>log.csv" in shown.stdout
    )
    assert "requests=0" in body and ":CONSOLE" not in shown.stderr


def tables_of(page):
    """Each table's rows by its first cell, as dicts of the cells' texts."""
    tables = {}
    for title, body in re.findall(r"(?s)<h3>(.*?)</h3>(.*?)</table>", unescape(page)):
        rows = (
            re.findall(r'<td data-name="(.*?)".*?>(.*?)</td>', row) for row in body.split("<tr>")
        )
        tables[title] = {cells[0][1]: dict(cells) for cells in rows if cells}
    return tables


def test_the_reports_numbers_are_those_of_plain_polars():
    (log := shop_log()).write_csv("log.csv")
    summary = cli_json("report", "--data", "log.csv", "--plugins", "item-knn")["summary"]
    tables, text = tables_of(Path("report.html").read_text()), " ".join(summary.values())
    log = log.with_columns(
        value=pl.col("quantity") * pl.col("price"), month=pl.col("timestamp").dt.strftime("%Y-%m")
    )
    known, guests = log.drop_nulls("user"), log.filter(pl.col("user").is_null())
    revenue = known["value"].sum()
    orders = (
        known.group_by(pl.col("order").str.strip_prefix("C"))
        .agg(pl.sum("quantity"))
        .filter(pl.col("quantity") > 0)
    )
    assert f"Revenue is {revenue:,.0f} from {len(orders):,} orders" in text
    assert f"guests' orders add {guests['value'].sum():,.0f}" in text
    assert f"{revenue:,.2f}" in cli("data", "show", "log").stdout

    def number(cell):
        return float(cell.replace(",", ""))

    months = tables["By month"]
    assert list(months)[3::7] == ["2022-04", "2022-11 (9 d)"] and len(months) == 11
    for name, row in months.items():
        for column, part in (("revenue", known), ("guests add", guests)):
            assert number(row[column]) == pytest.approx(
                part.filter(month=name[:7])["value"].sum(), abs=0.51
            )
    november = known.filter(month="2022-11")["value"].sum()
    assert number(months["2022-11 (9 d)"]["revenue per day"]) == pytest.approx(
        november / 9, abs=0.51
    )
    assert sum(number(row["orders"]) for row in months.values()) == len(orders)
    assert "November has only 9 days" in text

    file = pl.read_csv("report-customers.csv", infer_schema=False).select(
        "user", "segment", "class"
    )
    assert 'href="./report-customers.csv"' in Path("report.html").read_text()
    spent = (
        known.join(file, "user", "left")
        .fill_null("returns only")
        .group_by("segment")
        .agg(pl.sum("value"))
    )
    segments = tables["The segments"]
    assert {name: number(row["revenue"]) for name, row in segments.items()} == pytest.approx(
        dict(spent.rows()), abs=0.51
    )
    assert {
        name: number(row["customers"]) for name, row in segments.items() if row["customers"]
    } == dict(file["segment"].value_counts().rows())
    assert set(
        file.filter(pl.col("user").is_in(list(tables["The first customers to win back"])))["class"]
    ) == {"likely to churn"}
    assert "POSTAGE" not in str(tables)

    [run] = mlflow_runs()
    assert {"1_ndcg_at_10", "engagement.auc"} <= run.data.metrics.keys() and run.data.params[
        "data"
    ] == "log.csv"


def mlflow_runs():
    from mlflow import MlflowClient

    return MlflowClient(f"sqlite:///{Path.cwd() / 'mlflow.db'}").search_runs(["1"])


def test_a_report_on_ratings_has_no_money_and_shows_the_pipelines_segments():
    flags = "--plugins", "svd,kmeans,popular", "--set", "kmeans.segments=3", "--no-track"
    cli("report", "--data", "synthetic", *flags)
    page = Path("report.html").read_text().rpartition("<body>")[2]
    assert not re.findall(r"revenue|spen[dt]|basket|purchase|bought|\borders?\b", page.lower())
    assert len(tables_of(page)["The segments"]) == 3


@pytest.mark.parametrize(("plugins", "answer"), [("ease", "Yes."), ("random", "No.")])
def test_the_verdict_follows_the_test_and_a_section_that_cannot_be_made_says_why(plugins, answer):
    synthetic().frame().drop("timestamp").write_csv("log.csv")
    found = cli_json("report", "--data", "log.csv", "--plugins", plugins, "--no-track")
    assert found["summary"]["Do the recommendations work?"].startswith(answer)
    assert "needs a timestamp" in found["summary"]["Who is likely to leave?"]
    assert "Trends need times" in Path("report.html").read_text()


def test_the_customer_file_never_replaces_the_data():
    shop_log().write_csv("report-customers.csv")
    assert "is an input" in cli("report", "--data", "report-customers.csv", fails=True).stderr


def test_a_logged_model_loads_as_a_pyfunc_from_the_registry_without_pickle():
    cli("fit", "--data", "synthetic", "--plugins", "item-knn", "--out", "model", "--log-model")
    output = forked(
        "import mlflow, pandas, recfw\n"
        "[logged] = mlflow.search_logged_models(['1'], output_format='list')\n"
        "mlflow.register_model(logged.model_uri, 'shop')\n"
        "ours, theirs = recfw.load_model('model'), mlflow.pyfunc.load_model('models:/shop/1')\n"
        "users = pandas.DataFrame({'user': ['u0001']}); pairs = users.assign(item='i005')\n"
        "print(theirs.predict(users, {'k': 3}).equals(ours.recommend('u0001', 3).to_pandas()),"
        " theirs.predict(pairs).equals(ours.predict(pairs).to_pandas()))"
    )
    assert output.endswith("True True\n") and not list(Path("mlruns").rglob("*.pkl"))
