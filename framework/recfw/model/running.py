"""Calls the code of a model's plugins."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from recfw.runtime.devices import Device, run_on
from recfw.saving.objects import SavedWith, reporting_missing_state


@dataclass(frozen=True)
class Runner:
    """On the model's device, and with a plain error for a plugin that has changed since."""

    device: Device
    saved_with: Mapping[str, SavedWith]

    def __call__[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        with reporting_missing_state(self.saved_with):
            return run_on(self.device, partial(function, *arguments))
