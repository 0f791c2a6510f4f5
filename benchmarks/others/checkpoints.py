"""Networks that train for a given time. At a constant rate, a checkpoint is a shorter run."""

import time
from copy import deepcopy
from functools import partial

from runner import Timed

GROWTH = 1.25  # of the time from one checkpoint to the next


class Checkpoints:
    """`lists(weights)` makes the frame. Call `passed` after each step of the optimizer."""

    def __init__(self, seconds, lists):
        self.seconds, self.lists, self.saved = seconds, lists, []
        self.started = time.perf_counter()

    def passed(self, network):
        """Whether the time is up. Copying the weights is not counted."""
        elapsed = time.perf_counter() - self.started
        if not self.saved or elapsed >= min(GROWTH * self.saved[-1][0], self.seconds):
            self.saved.append((elapsed, deepcopy(network.state_dict())))
            self.started = time.perf_counter() - elapsed
        return elapsed >= self.seconds

    def at(self, seconds):
        elapsed, weights = min(self.saved, key=lambda one: abs(one[0] - seconds))
        return Timed(partial(self.lists, weights), elapsed)


def timed_job(train):
    """A job from `train(folder, seconds, **settings)`, which returns its `Checkpoints`."""
    runs = {}

    def job(folder, seconds, **settings):
        key = str((folder, settings))

        def work():
            if key not in runs or runs[key].seconds < seconds:
                runs[key] = train(folder, seconds, **settings)
            return runs[key].at(seconds)

        return work

    return job
