import os
import re
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

from samples import cli, cli_json, python, synthetic

HOSTILE = "</script><img src=x onerror=document.title='run'>"
PROBE = "<script>document.body.append('requests=' + performance.getEntriesByType('resource').length)</script>"
QUIET = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update --disable-sync --user-data-dir=profile"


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
        "Data",
        "Models",
        "Segments",
        "Migration",
        "Churn",
        "Trends",
        "Sample lists",
    ]
    page = Path("report.html").read_text()
    assert [path.read_text() for path in Path("mlruns").rglob("report.html")] == [page]

    Path("probed.html").write_text(page.replace("</body>\n</html>", PROBE))
    command = [
        "chromium",
        *QUIET.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--enable-logging=stderr",
        "--virtual-time-budget=5000",
        "--dump-dom",
    ]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    shown = subprocess.run(
        [*command, Path("probed.html").resolve().as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    body = re.sub(r'data-[\w-]+="[^"]*"', "", shown.stdout.rpartition("<body>")[2])
    assert (
        body.count('class="chart js-plotly-plot"') == page.count('class="chart"') >= 9
        and "sankey-link" in body
    )
    assert (
        "<img" not in body
        and "&lt;/script&gt;&lt;img src=x" in body
        and "<title>log.csv" in shown.stdout
    )
    assert "requests=0" in body and ":CONSOLE" not in shown.stderr


def test_sections_that_the_data_cannot_support_are_left_out():
    synthetic().frame().drop("timestamp").write_csv("log.csv")
    assert cli_json("report", "--data", "log.csv", "--no-track")["sections"] == [
        "Data",
        "Models",
        "Segments",
        "Sample lists",
    ]


def test_a_logged_model_loads_as_a_pyfunc_from_the_registry_without_pickle():
    cli("fit", "--data", "synthetic", "--plugins", "item-knn", "--out", "model", "--log-model")
    output = python(
        "import mlflow, pandas, recfw\n"
        "[logged] = mlflow.search_logged_models(['1'], output_format='list')\n"
        "mlflow.register_model(logged.model_uri, 'shop')\n"
        "ours, theirs = recfw.load_model('model'), mlflow.pyfunc.load_model('models:/shop/1')\n"
        "users = pandas.DataFrame({'user': ['u0001']}); pairs = users.assign(item='i005')\n"
        "print(theirs.predict(users, {'k': 3}).equals(ours.recommend('u0001', 3).to_pandas()),"
        " theirs.predict(pairs).equals(ours.predict(pairs).to_pandas()))"
    )
    assert output.endswith("True True\n") and not list(Path("mlruns").rglob("*.pkl"))
