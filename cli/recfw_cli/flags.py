"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from recfw_cli.config import read_configs

Decorator = Callable[[Any], Any]
FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
MODEL = click.Path(path_type=Path)
SOURCE = "A file, folder, archive, URL or stored name."
REPEATS = "Let lists hold items that the user has already seen."


def together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def assignments(
    flag: str, name: str, metavar: str, help: str, kind: Any = click.STRING, hidden: bool = False
) -> Decorator:
    """A repeatable KEY=VALUE option, as a dict. The command line adds to a config file's table."""

    def parse(
        context: click.Context, parameter: click.Parameter, given: tuple[str, ...]
    ) -> dict[str, Any]:
        values = {}
        for entry in (*(context.default_map or {}).get(name, ()), *given):
            key, equals, value = entry.partition("=")
            if not equals:
                raise click.BadParameter(f"write it as {metavar}, not {entry!r}.")
            values[key.strip().lower()] = kind.convert(value.strip(), parameter, context)
        return values

    return click.option(
        flag, name, multiple=True, callback=parse, metavar=metavar, help=help, hidden=hidden
    )


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def destination(required: bool = False) -> Decorator:
    """`--out` for a table, which may be an address and so stays text."""
    return together(
        click.option(
            "--out",
            metavar="FILE|URL",
            required=required,
            help="Write .csv, .tsv, .xlsx, .parquet or .jsonl, also to s3://; or to a database.",
        ),
        click.option(
            "--table",
            metavar="NAME",
            expose_value=False,
            callback=lambda context, _, name: context.meta.update(table=name or ""),
            help="The table to replace, if --out is postgresql://, .sqlite or .duckdb.",
        ),
    )


horizon = click.option(
    "--horizon",
    type=click.FloatRange(1),
    metavar="DAYS",
    help="Days to forecast; no purchase in them is churn. [default: 90, or a shorter history]",
)
out_file = destination()
store = click.option(
    "--store", metavar="FILE", help="The store. [default: RECFW_STORE, or recfw.duckdb]"
)
memory = click.option(
    "--memory",
    metavar="SIZE",
    help="Data beyond this, as 6GB, is read in blocks. [default: RECFW_MEMORY, or all there is]",
)
settings = assignments("--set", "settings", "PLUGIN.OPTION=VALUE", "Set a plugin's option.")
list_length = click.option(
    "-k", type=click.IntRange(1), default=10, show_default=True, help="Items in a list."
)

READING = (
    "columns",
    "preset",
    "encoding",
    "separator",
    "decimal",
    "date_format",
    "timezone",
    "year",
    "sheet",
    "query",
    "weights",
    "shape",
    "unrated",
    "keep",
)
LISTING = ("fees", "hide", "exclude_self")
reading = together(
    assignments(
        "--column", "columns", "ROLE=NAME", "Name a column, as in user=Email; none ignores it."
    ),
    click.option("--preset", metavar="NAME", help="Force an export layout, or none."),
    click.option(
        "--encoding",
        metavar="NAME",
        help="The encoding, as cp932 or gb18030, if not UTF-8, UTF-16 or Windows-1252.",
    ),
    click.option("--separator", metavar="TEXT", help="The separator between cells."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--date-format",
        metavar="FORMAT",
        help="day-first, month-first, s, ms, us, ns, days, or as %d/%m/%Y.",
    ),
    click.option(
        "--timezone", metavar="ZONE", help="The zone of times that state none. [default: UTC]"
    ),
    click.option(
        "--year", type=click.IntRange(1900, 2261), help="The year of dates that have none."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet or file that holds the events."),
    click.option("--query", metavar="SQL", help="A query or table name, for a database."),
    assignments(
        "--weight", "weights", "EVENT=NUMBER", "How much an event type counts.", click.FLOAT
    ),
    click.option(
        "--shape",
        metavar="NAME",
        help="rows, user-then-items, baskets, users-by-items or items-by-users.",
    ),
    click.option("--unrated", metavar="RATING", help="The rating that stands for none."),
    click.option(
        "--keep", metavar="REASON", multiple=True, help="Keep the rows dropped for this reason."
    ),
)

FILTERS = ("since", "until", "events", "binarize", "min_user_events", "min_item_events")
tables = together(
    click.option("--items", metavar="FILE", help="A table of item attributes."),
    click.option("--users", metavar="FILE", help="A table of user attributes."),
)
source = together(
    tables,
    reading,
    click.option(
        "--fee",
        "fees",
        metavar="ITEM",
        multiple=True,
        help="Name each item that is a fee, or none.",
    ),
    click.option(
        "--hide",
        metavar="TYPE",
        multiple=True,
        help="An event type that hides its item, or all. [default: purchase, if there is one]",
    ),
    click.option(
        "--exclude-self/--no-exclude-self",
        default=None,
        help="Users and items share ids: list nobody to themselves.",
    ),
    click.option("--since", metavar="DATE", help="Keep events from this date on."),
    click.option("--until", metavar="DATE", help="Keep events through this date."),
    click.option("--event", "events", metavar="TYPE", multiple=True, help="Keep this event type."),
    click.option(
        "--binarize",
        type=float,
        metavar="RATING",
        help="Keep the ratings from this one up, as implicit events.",
    ),
    click.option(
        "--min-user-events", type=click.IntRange(1), help="Keep users with at least N events."
    ),
    click.option(
        "--min-item-events", type=click.IntRange(1), help="Keep items with at least N events."
    ),
    click.option("--rejects", type=FILE, help="Write the dropped rows, with reason and line."),
    settings,
    store,
    memory,
    as_json,
)

data = click.option("--data", metavar="SRC", required=True, help=SOURCE)
config = click.option(
    "--config",
    type=EXISTING_FILE,
    multiple=True,
    is_eager=True,
    expose_value=False,
    callback=read_configs,
    help="Take options from a TOML file, or from several.",
)
hardware = together(
    click.option(
        "--device",
        type=click.Choice(["auto", "cpu", "cuda"], case_sensitive=False),
        default="auto",
        show_default=True,
        help="For neural models, dense solves and large batches of lists.",
    ),
    click.option(
        "--scheduler", metavar="ADDRESS", help="Run blocks, folds, trials and lists on Dask."
    ),
)
seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=True,
    help="For every random choice.",
)
run = together(
    seed,
    hardware,
    config,
    click.option("--save-config", type=FILE, help="Write the config that repeats this run."),
    click.option("--no-track", is_flag=True, help="Do not record the run in MLflow."),
    source,
)
goal = click.option(
    "--goal",
    type=click.Choice(["top", "next", "rating"], case_sensitive=False),
    default="top",
    show_default=True,
    help="The coming period's items, the very next item, or ratings.",
)
target_events = click.option(
    "--target-event",
    "target_events",
    metavar="TYPE",
    multiple=True,
    help="Count only this event type as a hit; all are learned from.",
)
hits = together(
    click.option(
        "--relevant",
        type=float,
        metavar="RATING",
        help="The lowest rating that is a hit. [default: 3/4 up the scale]",
    ),
    target_events,
)
objective = together(
    goal,
    click.option("--repeats/--no-repeats", help=f"{REPEATS} [default: no]"),
    click.option(
        "--objective",
        metavar="METRIC",
        help="What validation optimizes, as recall@20. [default: ndcg, or rmse for ratings]",
    ),
    click.option(
        "--validation",
        metavar="METHOD|FILE",
        help="A split's name, or validation events. [default: like the test]",
    ),
    hits,
    run,
)
training = together(
    click.option(
        "--plugins",
        metavar="LIST",
        default="auto",
        show_default=True,
        help="The stages, left to right.",
    ),
    objective,
)

CHOICE = ("k", "offset", "allow", "deny", "where", "cap", "diversity", *READING)
rules = click.option("--rules", type=EXISTING_FILE, help="A TOML file of merchandising rules.")
todays_items = click.option(
    "--items", metavar="FILE", help="Today's item attributes, and new items."
)
choice = together(
    list_length,
    click.option("--offset", type=click.IntRange(0), help="Entries to skip, for a later page."),
    rules,
    click.option("--allow", metavar="FILE", help="List only these items."),
    click.option("--deny", metavar="FILE", help="Never list these items."),
    click.option(
        "--where", metavar="CONDITION", multiple=True, help="As stock>0, or category=tea|coffee."
    ),
    todays_items,
    assignments(
        "--cap", "cap", "ATTRIBUTE=N", "The most items with one value, as category=2.", click.INT
    ),
    click.option(
        "--diversity", type=click.FloatRange(0, 1), help="How much to avoid items like those above."
    ),
    out_file,
    as_json,
    reading,
)
saving = together(
    click.option(
        "--leave-histories",
        is_flag=True,
        help="Save no events, and read them from the store; always so beyond the memory limit.",
    ),
    click.option(
        "--log-model", is_flag=True, help="Also log the saved model to MLflow, as a pyfunc."
    ),
)

# Where `--help` shows them.
SECTIONS = {
    "Splitting": (
        *("split", "test_share", "cutoff", "folds", "repetitions"),
        *("train_min_user_events", "train_min_item_events"),
    ),
    "Filtering events": FILTERS,
    "Reading files": (*READING, *LISTING, "rejects"),
    "Running": (
        *("seed", "device", "scheduler", "memory", "store", "config", "save_config", "no_track"),
        *("as_json", "debug"),
    ),
}


def chosen(flags: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Those of the named flags that were given."""
    return {name: flags[name] for name in names if flags.get(name) not in (None, "", (), {})}
