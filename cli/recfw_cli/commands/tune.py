from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import recfw
from recfw_cli import flags, protocol_flags, terminal, views
from recfw_cli.command import Command
from recfw_cli.job import Job
from recfw_cli.protocol import splits_of, tuning_record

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
@flags.together(protocol_flags.ranges, protocol_flags.splitting, flags.objective)
def tune(**given: Any) -> None:
    """Search the plugins' options on validation data, and write the best as a config.

    The test events of the split are set aside unseen, so `recfw pipeline --config` can judge the
    result. After an interruption, the same command carries on.
    """
    job = Job(given)
    pipeline, data = job.pipeline(), job.data()
    [part, *others] = splits_of(job, data)
    if others:
        raise recfw.RecfwError(
            "With several folds, as in kfold, one's test events are another's training events; "
            "use `recfw compare --tune N`, which tunes inside each."
        )
    recfw.check_validation(pipeline.validation, [part])
    journal = job.store.file.with_suffix(".trials.db")
    journal.parent.mkdir(parents=True, exist_ok=True)
    run, children = job.run(f"tune {pipeline.name}", data, {}, {}), list[recfw.Run]()
    record = {"tuned_on": given["tuned_on"] | tuning_record(job, data, part.train), "ranges": {}}

    def log(trial: recfw.FinishedTrial) -> None:
        figures = {f"validation.{trial.metric}": trial.value}
        child = job.run(
            f"trial {trial.number}",
            data,
            trial.options,
            figures,
            main=list(figures),
            seconds={"total": trial.seconds},
            artifacts=job.config(trial.options, **record),
        )
        children.append(child)
        recfw.registry().finish(child, run)

    with terminal.progress() as progress, job.timing("tune"), _reporting(journal):
        result = recfw.tune(
            pipeline,
            part.train,
            given["trials"],
            k=given["k"],
            ranges=protocol_flags.ranges_of(given["ranges"]),
            journal=journal,
            progress=progress,
            on_trial=None if given["no_track"] else log,
        )
    if len(result.trials) < min(2, given["trials"]):
        terminal.note(f"{pipeline.name} has no options to tune on this data.")
    if result.resumed:
        terminal.note(f"{result.resumed} trials are from an earlier run on the same data and code.")
    options = pipeline.with_options(result.best).options
    job.flags |= record
    job.write_config(options, given["out"])
    _show(result, data, given["as_json"])
    terminal.note(f"Wrote {given['out']}; test it with: recfw pipeline --config {given['out']}")
    figures = {f"validation.{result.metric}": result.value}
    job.track(run.name, data, options, figures, main=list(figures), children=children, id=run.id)


@contextmanager
def _reporting(journal: Path) -> Iterator[None]:
    from optuna.exceptions import StorageInternalError
    from sqlalchemy.exc import OperationalError

    try:
        yield
    except (OperationalError, StorageInternalError) as error:
        cause = getattr(error, "orig", None) or getattr(error.__cause__, "orig", error)
        raise recfw.RecfwError(
            f"Cannot write the trials to {journal} ({cause}); free some space."
        ) from error


def _show(result: recfw.Tuning, data: recfw.Dataset | recfw.Blocks, as_json: bool) -> None:
    if as_json:
        terminal.print_json(
            {
                "data": data.summary(),
                "best": result.best,
                "validation": {result.metric: result.value},
                "method": result.validation,
                "trials": result.trials.to_dicts(),
            }
        )
        return
    views.show_data(data)
    terminal.heading(f"The best of {len(result.trials)} trials, on validation data")
    terminal.say(f"Validation: {result.validation}.")
    ranked = result.trials.sort(result.metric, descending=not result.lower_is_better)
    terminal.table(ranked.head(SHOWN_TRIALS))
    terminal.say(
        f"The defaults, trial 1, have {result.metric} {result.trials[result.metric][0]:.4f}."
    )

    if not result.best and len(result.trials) > 1:
        terminal.say("They stay, since no trial beats them by more than the noise over users.")
