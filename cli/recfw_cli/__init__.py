"""The `recfw` command. A subcommand's module is imported only when it runs, so help is instant."""

import atexit
import gc
import os
from pkgutil import resolve_name

import click

# For each job, its commands with their modules and summaries.
GROUPS = {
    "Data": {
        "data": ("data", "Import, inspect, export, undo and remove stored data sets."),
        "split": ("split", "Write a training set and a test set."),
        "forget": ("forget", "Erase people from the store, models and server logs."),
    },
    "Train and evaluate": {
        "pipeline": ("pipeline", "Split, fit, and evaluate beside baselines."),
        "compare": ("compare", "Compare pipelines, with intervals and paired tests."),
        "tune": ("tune", "Search options on validation data, and write a config."),
        "fit": ("fit", "Train on everything and save the model."),
        "update": ("update", "Take new events into a saved model."),
        "evaluate": ("evaluate", "Measure saved models, or another tool's lists."),
        "reproduce": ("analyses", "Rerun a paper's experiments."),
    },
    "Use a saved model": {
        "recommend": ("inference", "List items for users."),
        "similar": ("inference", "List items like one item, or bought with it."),
        "audience": ("inference", "List the best users for an item."),
        "predict": ("inference", "Estimate ratings for pairs."),
    },
    "Run a live site": {
        "serve": ("serve", "Answer HTTP requests with a saved model."),
        "promote": ("release", "Put a model live, unless it is clearly worse."),
        "rollback": ("release", "Go back to a folder's earlier model."),
        "experiment": ("release", "Tell which served model sold more."),
    },
    "Analyze customers": {
        "report": ("report", "Write an HTML report on the data and models."),
        "segments": ("analyses", "Name and profile customer segments."),
        "engagement": ("analyses", "Forecast each customer's churn, purchases and spend."),
        "due": ("analyses", "List what each customer will soon buy again, and when."),
    },
    "Plugins": {
        "plugins": ("plugins", "List, describe, create and check plugins."),
        "analyze": ("analyses", "Run any analysis plugin."),
    },
}
COMMANDS = {name: module for group in GROUPS.values() for name, (module, _) in group.items()}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = COMMANDS.get(cmd_name)
        return resolve_name(f"recfw_cli.commands.{module}:{cmd_name}") if module else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, group in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, (_, text) in group.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="recfw")
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
def main(debug: bool) -> None:
    """Recommendations, segments and honest evaluation from a log of events.

    Start with: recfw pipeline --plugins hdbscan,rsvd,pearson
    """
    # OpenMP's idle threads spin 30 times as long by default, which stalls a shared machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    # The libraries' many lasting objects make full collections slow, and the one at exit useless.
    gc.set_threshold(10_000, 10, 100)
    atexit.register(gc.freeze)
