from typing import Any

import click

import recfw
from recfw import Evaluation
from recfw_cli import flags, protocol_flags, terminal, views
from recfw_cli.command import Command
from recfw_cli.job import Job
from recfw_cli.protocol import evaluators_of, main_metrics, splits_of


@click.command(cls=Command)
@click.option("--data", metavar="SRC", help=f"{flags.SOURCE} [default: synthetic data]")
@click.option(
    "--out", type=flags.MODEL, metavar="MODEL", help="Then train on everything, and save it here."
)
@protocol_flags.protocol
@flags.together(flags.saving, flags.training)
def pipeline(**given: Any) -> None:
    """Split the data, fit the plugins, and evaluate them beside the baselines."""
    if not given["data"]:
        terminal.note("No --data is given, so this runs on seeded synthetic data.")
    job = Job(given | {"data": given["data"] or "synthetic"})
    chosen, evaluators, shown = job.pipeline(), evaluators_of(job), not given["as_json"]
    if given["out"]:
        recfw.check_model_folder(given["out"])
    data = job.data()
    chosen.check(data)
    if shown:
        views.show_data(data)
        terminal.heading("Plan")
        terminal.say(str(chosen.plan))
    splits = splits_of(job, data)
    with terminal.progress() as progress:
        result = recfw.evaluate(
            chosen, data, split=splits, k=given["k"], metrics=evaluators, progress=progress
        )
    if shown:
        views.show_model(result.models[chosen.name])
        views.show_evaluation(result)
        views.show_lists(result.models[chosen.name], given["seed"])
    else:
        terminal.print_json(
            {
                "data": data.summary(),
                "plan": str(chosen.plan),
                **result.to_dict(),
                "choices": result.models[chosen.name].metadata["choices"],
            }
        )
    job.seconds |= result.seconds[chosen.name]
    metrics = tracked_metrics(result, chosen.name), result.protocol
    metadata = result.models[chosen.name].metadata
    main = main_metrics(result, chosen.name)
    data = data.with_test_split(splits[0].train.test_split)  # to validate as was tested
    del result, splits  # they hold a second copy of the data
    if given["out"]:
        with terminal.progress() as progress:
            job.save(chosen.fit(data, progress, metadata["choices"]))
        terminal.note(f"Trained again on all {len(data):,} events, and saved to {given['out']}.")
    job.track(chosen.name, data, chosen.options, *metrics, curves=metadata["curves"], main=main)


def tracked_metrics(result: Evaluation, name: str) -> dict[str, float]:
    """The pipeline's own figures under plain names, so that runs line up in MLflow's table."""
    prefixed = {f"vs.{baseline}.": result.metrics[baseline] for baseline in result.baselines}
    prefixed |= {"": result.metrics[name], "cold.": result.cold.get(name, {})}
    return {
        prefix + metric: value for prefix, own in prefixed.items() for metric, value in own.items()
    }
