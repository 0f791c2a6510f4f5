from pathlib import Path
from typing import Any

import click

import recfw
from recfw_cli import flags, terminal, views
from recfw_cli.command import Command
from recfw_cli.job import Job
from recfw_cli.protocol import splits_of

SHOWN_TRIALS = 8


@click.command(cls=Command)
@flags.data
@click.option("--plugins", metavar="LIST", required=True, help="The stages, left to right.")
@click.option(
    "--trials",
    type=click.IntRange(1),
    default=30,
    show_default=True,
    help="Settings to try, the defaults first.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="tuned.toml",
    show_default=True,
    help="The config to write.",
)
@flags.together(flags.splitting, flags.objective)
def tune(**given: Any) -> None:
    """Search the plugins' options on validation data, and write the best as a config.

    The test events of the split are set aside unseen, so `recfw pipeline --config` can judge the
    result. After an interruption, the same command carries on.
    """
    job = Job(given)
    pipeline, data = job.pipeline(), job.data()
    splits = splits_of(job, data)
    if len(splits) > 1:
        raise recfw.RecfwError("With kfold, every event is a test event; tune on another --split.")
    journal = job.store.file.with_suffix(".trials.db")
    journal.parent.mkdir(parents=True, exist_ok=True)
    with terminal.progress() as progress, job.timing("tune"):
        result = recfw.tune(
            pipeline, splits[0].train.compact(), given["trials"], journal=journal, progress=progress
        )
    if len(result.trials) < min(2, given["trials"]):
        terminal.note(f"{pipeline.name} has no options to tune on this data.")
    options = pipeline.with_options(result.best).options
    job.write_config(options, given["out"])
    if given["as_json"]:
        terminal.print_json(
            {
                "data": data.summary(),
                "best": result.best,
                "validation": {result.metric: result.value},
                "trials": result.trials.to_dicts(),
            }
        )
    else:
        views.show_data(data)
        terminal.heading(f"The best of {len(result.trials)} trials, on validation data")
        terminal.table(
            result.trials.sort(result.metric, descending=result.metric != "rmse").head(SHOWN_TRIALS)
        )
        terminal.say(
            f"The defaults, trial 1, have {result.metric} {result.trials[result.metric][0]:.4f}."
        )
    terminal.note(f"Wrote {given['out']}; test it with: recfw pipeline --config {given['out']}")
    children = [
        job.run(
            f"trial {trial.pop('trial')}",
            data,
            trial,
            {f"validation.{result.metric}": trial.pop(result.metric)},
        )
        for trial in result.trials.to_dicts()
    ]
    job.track(
        f"tune {pipeline.name}",
        data,
        options,
        {f"validation.{result.metric}": result.value},
        children=children,
    )
