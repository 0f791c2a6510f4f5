"""The DuckDB store, which the framework sees as a loader, and MLflow tracking."""

from recfw import Run, Spec, hookimpl


@hookimpl
def recfw_loaders() -> list[Spec]:
    return [Spec("store", "recfw_storage.store:Store", "Data sets in the DuckDB store, by name")]


@hookimpl
def recfw_run_finished(run: Run) -> None:
    from recfw_storage.tracking import track

    track(run)


@hookimpl
def recfw_child_run_finished(run: Run, child: Run) -> None:
    from recfw_storage.tracking import track_child

    track_child(run, child)
