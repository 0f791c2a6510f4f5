"""Fits, screens and tunes the candidate models on validation data, within a budget."""

import logging
from dataclasses import dataclass, replace

import numpy as np

import recfw
from recfw import Holdout, Measurement, Pipeline, Ranker
from recfw.errors import warn
from recfw_auto.budget import Budget, Effort
from recfw_auto.candidate_models import CandidateModel, Skipped
from recfw_auto.rerank import carries_on

# The most of the budget for: screening, the models of fixed cost, one model whose cost can be
# set, and tuning.
SCREENING_SHARE, FIXED_SHARE, SCALED_SHARE, TUNING_SHARE = 0.15, 0.5, 0.75, 0.25
MIN_SCALE = 0.45  # of a `work_option`'s default; less is not worth a try
UPDATE_SHARE = 0.15  # of a fit's work
MIN_SCREENING_USERS = 1_000
MIN_TUNING_TRIALS = 6  # the tuner's first round; fewer seldom beat the defaults
TUNED_MODELS = 3
TOO_SLOW = "too slow at this effort"


@dataclass(frozen=True)
class Trial:
    """A candidate model, fitted and measured on validation data."""

    model: CandidateModel
    ranker: Ranker
    result: Measurement


@dataclass
class Search:
    """`skipped` gathers the reason for each model that is left out."""

    holdout: Holdout
    effort: Effort
    budget: Budget
    skipped: Skipped

    def run(self, models: list[CandidateModel], is_forced: bool) -> list[Trial]:
        """The trials, best first. If it `is_forced`, no model is skipped for its cost."""
        fixed = [model for model in models if not model.work_option]
        if is_forced:
            self.budget.plan(sum(map(self._work, fixed)))
        chosen = fixed if is_forced else self._affordable(fixed)
        chosen += self._scaled([model for model in models if model.work_option], is_forced)
        self.budget.plan(tuning := min(max(self.budget.left, 0), self._most_tuning(chosen)))
        trials = self._trials(chosen, self.holdout)
        for place, trial in enumerate(trials[:TUNED_MODELS]):
            work = trial.model.trial_work(self.holdout.train)
            count = min(self.effort.trials, int(tuning / min(TUNED_MODELS - place, 2) / work))
            if count >= MIN_TUNING_TRIALS and not trial.model.options:
                tuning -= count * work
                trials[place] = self._tuned(trial, count)
        self.budget.plan(-tuning)
        return sorted(trials, key=lambda trial: -trial.result.score)

    def _work(self, model: CandidateModel) -> float:
        """Of its trial, and of its refit on all the data."""
        data = self.holdout.train
        refit = UPDATE_SHARE if carries_on(model.kind, data) else 1
        return model.trial_work(data) + refit * model.fit_work(data)

    def _affordable(self, models: list[CandidateModel]) -> list[CandidateModel]:
        """All if they fit their share together, or else those that do best on a sample."""
        left, reason = FIXED_SHARE * self.budget.total, TOO_SLOW
        others = sorted(models, key=self._work)[1:]  # the cheapest is tried at any size
        self.skipped |= {model.name: TOO_SLOW for model in others if self._work(model) > left}
        models = [model for model in models if model.name not in self.skipped]
        if sum(map(self._work, models)) > left and (sample := self._sample(models)):
            self.budget.plan(sum(model.trial_work(sample.train) for model in models))
            models, reason = [t.model for t in self._trials(models, sample)], "behind on a sample"
        else:
            models.sort(key=self._work)
        chosen: list[CandidateModel] = []
        for model in models:
            if self._work(model) <= left or not chosen:
                left -= self._work(model)
                chosen.append(model)
            else:
                self.skipped[model.name] = reason
        self.budget.plan(sum(map(self._work, chosen)))
        return chosen

    def _sample(self, models: list[CandidateModel]) -> Holdout | None:
        """Validation among few enough users to try all these models, if there is such."""
        train, context = self.holdout.train, self.holdout.context
        users = np.random.default_rng(context.seed).permutation(train.active_users)
        while len(users := users[: len(users) // 3]) >= MIN_SCREENING_USERS:
            sample = train.of_users(users)
            if sum(m.trial_work(sample) for m in models) <= SCREENING_SHARE * self.budget.total:
                return Holdout.of(sample, replace(context, whole=sample))
        return None

    def _scaled(self, models: list[CandidateModel], is_forced: bool) -> list[CandidateModel]:
        """As many as fit with their defaults, the cheapest first. They share what is left."""
        left = min(self.budget.left, SCALED_SHARE * self.budget.total)
        chosen: list[CandidateModel] = []
        for model in sorted(models, key=self._work):
            least = sum(map(self._work, [*chosen, model])) * (1 if chosen else MIN_SCALE)
            if least <= left or is_forced:
                chosen.append(model)
            else:
                self.skipped[model.name] = TOO_SLOW
        scale = float(
            np.clip(left / (sum(map(self._work, chosen)) or 1), MIN_SCALE, self.effort.max_scale)
        )
        chosen = [model.scaled(scale) for model in chosen]
        self.budget.plan(sum(map(self._work, chosen)))
        return chosen

    def _most_tuning(self, models: list[CandidateModel]) -> float:
        works = sorted(model.trial_work(self.holdout.train) for model in models)
        return min(
            TUNING_SHARE * self.budget.total, self.effort.trials * sum(works[-TUNED_MODELS:])
        )

    def _trials(self, models: list[CandidateModel], holdout: Holdout) -> list[Trial]:
        trials = filter(None, (self._trial(model, holdout) for model in models))
        return sorted(trials, key=lambda trial: -trial.result.score)

    def _trial(self, model: CandidateModel, holdout: Holdout) -> Trial | None:
        """A ranker that refuses the data, or a third party's that fails, is left out and named."""
        self.budget.begin(model.trial_work(holdout.train), f"trying {model.name}")
        try:
            ranker = holdout.fit(model.plan)
            return Trial(model, ranker, holdout.measure(ranker))
        except Exception as error:
            if not isinstance(error, recfw.RecfwError):
                if recfw.registry().get(model.name).package == "recfw":
                    raise
                logging.getLogger("recfw").exception("%s failed:", model.name)
            warn(f"auto leaves out {model.name}, which fails with {error!r}.")
            self.skipped[model.name] = "failed"
            return None

    def _tuned(self, trial: Trial, count: int) -> Trial:
        model = trial.model
        self.budget.begin(count * model.trial_work(self.holdout.train), f"tuning {model.name}")
        if not (best := recfw.tune_on(Pipeline(model.name), self.holdout, count).best):
            return trial
        options = {key.rpartition(".")[2]: value for key, value in best.items()}
        return self._trial(replace(model, options=options), self.holdout) or trial
