"""The `recfw` command. A subcommand's module is imported only when it runs, so help is instant."""

import os
from pkgutil import resolve_name

import click

COMMANDS = {
    "pipeline": ("pipeline:pipeline", "Split, fit, and evaluate beside baselines."),
    "compare": ("compare:compare", "Compare pipelines, with intervals and paired tests."),
    "tune": ("tune:tune", "Search options on validation data, and write a config."),
    "split": ("split:split", "Write a training set and a test set."),
    "evaluate": ("evaluate:evaluate", "Measure saved models, or another tool's lists."),
    "fit": ("fit:fit", "Train on everything and save the model."),
    "recommend": ("answer:recommend", "List items for users."),
    "predict": ("answer:predict", "Estimate ratings for pairs."),
    "similar": ("answer:similar", "List items like one item, or bought with it."),
    "audience": ("answer:audience", "List the best users for an item."),
    "update": ("update:update", "Take new events into a saved model."),
    "forget": ("forget:forget", "Erase people from the store and from models."),
    "serve": ("serve:serve", "Answer HTTP requests with a saved model."),
    "promote": ("release:promote", "Put a model live, unless it is clearly worse."),
    "rollback": ("release:rollback", "Go back to a folder's earlier model."),
    "experiment": ("release:experiment", "Tell which served model sold more."),
    "report": ("report:report", "Write an HTML report on the data and models."),
    "segments": ("analyses:segments", "Name and profile customer segments."),
    "engagement": ("analyses:engagement", "Forecast each customer's churn, purchases and spend."),
    "due": ("analyses:due", "List what each customer will soon buy again, and when."),
    "analyze": ("analyses:analyze", "Run any analysis plugin."),
    "reproduce": ("analyses:reproduce", "Rerun a paper's experiments."),
    "data": ("data:data", "Import, inspect, export, undo and remove stored data sets."),
    "plugins": ("plugins:plugins", "List, describe, create and check plugins."),
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return resolve_name(f"recfw_cli.commands.{COMMANDS[cmd_name][0]}")

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="recfw")
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
def main(debug: bool) -> None:
    """Recommendations, segments and honest evaluation from a log of events.

    Start with: recfw pipeline --plugins hdbscan,rsvd,pearson
    """
    # OpenMP's idle threads spin 30 times as long by default, which stalls a shared machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
