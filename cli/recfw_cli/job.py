"""What the commands that read data and train have in common."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import recfw
from recfw import Blocks, Dataset, Model, Pipeline, RecfwError, Run, registry
from recfw.errors import without_passwords
from recfw.toolkit import Stream, block_source, loader_for, parse_metric
from recfw_cli import output, terminal
from recfw_cli.config import config_text
from recfw_cli.flags import FILTERS, LISTING, READING, chosen
from recfw_storage.blocks import StoredBlocks
from recfw_storage.importing import load_once, recipe_of, without_forgotten
from recfw_storage.store import Store

PIPELINE_FLAGS = (
    "seed",
    "goal",
    "repeats",
    "device",
    "validation",
    "objective",
    "relevant",
    "target_events",
)
TRACKED_FLAGS = ("plugins", "data", "goal", "repeats", "seed")


class Job:
    """One command's flags, with the steps that depend on nothing else."""

    def __init__(self, flags: dict[str, Any]) -> None:
        self.flags = flags
        self.store = Store(flags.get("store"))
        self.reading = chosen(flags, READING + LISTING)
        self.filters = chosen(flags, FILTERS)
        self.tables = chosen(flags, ("items", "users"))
        self.seconds: dict[str, float] = {}
        self._copy: str | None = None  # the name under which the store has the data's file
        self._is_stored = False  # whether the data was given by its name in the store
        self._started = time.perf_counter()
        if flags.get("log_model") and (flags["no_track"] or not flags["out"]):
            raise RecfwError("--log-model needs --out, and cannot go with --no-track.")
        if flags.get("leave_histories") and not flags["out"]:
            raise RecfwError("--leave-histories needs --out.")
        if flags.get("rejects"):
            output.check_output(flags["rejects"])

    def settings(self, role: str | None) -> dict[str, Any]:
        """The `--set` values for loaders, evaluators or the splitter, or (None) for all others."""
        return {
            key: value
            for key, value in self.flags["settings"].items()
            if self._role_of(key) == role
        }

    def _role_of(self, key: str) -> str | None:
        name, _, option = key.rpartition(".")
        # A splitter may share its name with a stage, so the option decides.
        if name == self.flags.get("split") and option in recfw.declared_options(
            registry().get(name, "splitter").load()
        ):
            return "splitter"
        roles = ("loader", "evaluator")
        return next((role for role in roles if name in registry().names(role)), None)

    def options_for(self, name: str) -> dict[str, Any]:
        """The `--set` values of an analysis: its own, and under `options` those of its plugins."""
        others, own = self.settings(None) | self.settings("evaluator"), {}
        fields = recfw.declared_options(registry().get(name).load())
        for key in list(others):
            if key.rpartition(".")[0] in (name, name.removeprefix("reproduce-")):
                own[key.rpartition(".")[2]] = others.pop(key)
            elif "options" not in fields:
                raise RecfwError(f"{key} is not an option here; see `recfw plugins show {name}`.")
        return own | ({"options": others} if others else {})

    def pipeline(
        self, plugins: str | None = None, options: Mapping[str, Any] | None = None
    ) -> Pipeline:
        settings = {name: self.flags[name] for name in PIPELINE_FLAGS}
        if settings["objective"] and self.settings("evaluator"):  # a name alone can be saved
            settings["objective"] = self.metric(settings["objective"])
        if self._names_stored_set(validation := settings["validation"]):
            settings["validation"] = recfw.load(validation, options=self.loader_options)
        options = self.settings(None) if options is None else options
        return Pipeline(plugins or self.flags["plugins"], options, **settings)

    def _names_stored_set(self, validation: str | None) -> bool:
        if validation is None or validation in registry().names("splitter"):
            return False
        return isinstance(loader_for(validation, self.loader_options), Store)

    def metric(self, text: str) -> tuple[Any, int | None]:
        """The evaluator, with its `--set` values, and any cutoff of a text such as "recall@20"."""
        name, k = parse_metric(text)
        options = recfw.options_by_plugin(self.settings("evaluator"))[name]
        return recfw.create(name, options, role="evaluator"), k

    @property
    def loader_options(self) -> dict[str, Any]:
        return self.settings("loader") | {"store.path": str(self.store.file)}

    def read(self, source: str) -> Dataset:
        """Straight from the source, without a stored copy."""
        data = recfw.load(source, **self.tables, options=self.loader_options, **self.reading)
        return without_forgotten(self.store, data)

    def recipe(self, source: str, **filters: Any) -> str | None:
        return recipe_of(
            self.store, source, self.tables, self.settings("loader"), self.reading | filters
        )

    def stream(self, source: str) -> Stream | None:
        """For a source that is beyond the memory limit, which must go through the store."""
        found = Stream.of(source, **self.tables, options=self.loader_options, **self.reading)
        if found and self.flags["rejects"]:
            raise RecfwError(
                "Beyond the memory limit, --rejects cannot be written; query the set's table "
                "`rejects` in the store."
            )
        return found

    def blocks(self, source: str) -> Blocks | None:
        """A stored set or a folder of blocks that is beyond the memory limit, filtered."""
        if (data := Blocks.if_large(block_source(source, self.loader_options))) is None:
            return None
        for name in (*self.reading, *self.tables, *filter(self.flags.get, ["rejects"])):
            raise RecfwError(
                f"{source} is read already, and is beyond the memory limit; give the option "
                f"{name} when you import it."
            )
        if not isinstance(data.source, StoredBlocks):
            data = without_forgotten(self.store, data)
        return recfw.narrow(data, **self.filters)

    def data(self) -> Dataset | Blocks:
        source = self.flags["data"]
        with self.timing("load"):
            self._is_stored = isinstance(loader_for(source, self.loader_options), Store)
            if self._is_stored and not (self.reading or self.tables or self.flags["rejects"]):
                return self.store.open(source, self.filters)
            if (blocks := self.blocks(source)) is not None:
                return blocks
            # Only a fresh read knows the line of each event that a filter removes.
            if self.filters and self.flags["rejects"] and not self.stream(source):
                return self.narrowed(self.read(source))
            with terminal.progress() as progress:
                data, self._copy = load_once(
                    self.store,
                    source,
                    self.recipe(source),
                    lambda: self.stream(source) or self.read(source),
                    self.filters,
                    progress,
                )
            if isinstance(data, Dataset):
                self.write_rejects(data)
            return data

    def narrowed(self, data: Dataset) -> Dataset:
        self.write_rejects(data := recfw.narrow(data, **self.filters))
        return data

    def write_rejects(self, data: Dataset) -> None:
        if self.flags["rejects"]:
            output.write(data.ledger.rejects.sort("file", "line"), self.flags["rejects"])

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[step] = time.perf_counter() - started

    def config(self, options: Mapping[str, Any], **changed: Any) -> dict[str, str]:
        """The file that repeats this run with these options spelled out, and any flags changed."""
        flags = self.flags | {"settings": {**self.flags["settings"], **options}} | changed
        return {"config.toml": config_text(click.get_current_context().command, flags)}

    def write_config(self, options: Mapping[str, Any], path: Path) -> None:
        with recfw.write_atomically(path) as file:
            file.write(self.config(options)["config.toml"].encode())

    def save(self, model: Model) -> None:
        """With the config that repeats the run, and one that fits what `auto` chose directly."""
        files = self.config(model.metadata["options"])
        if choices := model.metadata["choices"]:
            settings = self.settings("loader") | self.settings("splitter") | choices["set"]
            direct = self.config({}, plugins=choices["plugins"], settings=settings)
            files["chosen.toml"] = direct["config.toml"]
        source = self.flags["data"]
        if self._is_stored:
            model = replace(model, metadata=model.metadata | {"stored_set": source})  # for `serve`
        if self.flags["leave_histories"] and not model.has_stored_histories:
            model = model.with_histories_in(self._copy or source, self.loader_options)
        if self._copy and model.has_stored_histories:
            self.store.mark_served(self._copy)
        model.save(self.flags["out"], files)

    def run(
        self,
        name: str,
        data: Dataset | Blocks | None,
        options: Mapping[str, Any],
        metrics: Mapping[str, float],
        protocol: Mapping[str, Any] | None = None,
        **more: Any,
    ) -> Run:
        """`more` has any other fields of `Run`."""
        plain: dict[str, Any] = {key: self.flags[key] for key in TRACKED_FLAGS if key in self.flags}
        if data is not None:
            plain |= {
                "data_hash": data.hash,
                "data.kept": len(data),
                "data.users": data.n_active_users,
                "data.items": len(data.active_items),
            }
        parameters = {
            key: without_passwords(str(value)) if "://" in str(value) else value
            for key, value in {**plain, **(protocol or {}), **options}.items()
        }
        command = str(click.get_current_context().info_name)
        return Run(command, without_passwords(name), parameters, dict(metrics), **more)

    def track(
        self,
        name: str,
        data: Dataset | Blocks | None,
        options: Mapping[str, Any],
        *metrics: Any,
        **more: Any,
    ) -> None:
        """Takes what `run` does. Called last, once the results are out: MLflow is slow to start."""
        if self.flags["save_config"]:
            self.write_config(options, self.flags["save_config"])
        if not self.flags["no_track"]:
            more["artifacts"] = self.config(options) | more.get("artifacts", {})
            more["seconds"] = self.seconds | {"total": time.perf_counter() - self._started}
            more["model"] = str(self.flags["out"]) if self.flags.get("log_model") else None
            more["versions"] = recfw.versions(registry().all())
            registry().finish(self.run(name, data, options, *metrics, **more))
