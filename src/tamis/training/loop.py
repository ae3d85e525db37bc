"""The training loop. A task tells it what to learn, so it serves any neural model."""

import math
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from tamis.common.devices import OutOfMemory, Readback, describe_device, memory_advice
from tamis.common.progress import say
from tamis.errors import Stopped, UserError
from tamis.tokens.arrays import Indices
from tamis.training.checkpoints import write_checkpoint
from tamis.training.distributed.group import LostContact
from tamis.training.forecast import Forecast
from tamis.training.history import CURVE_POINTS, CheckpointInfo, Drop, Ending, History, Outcome
from tamis.training.logger import TrainingLogger, logging_to
from tamis.training.optim.recipes import Recipe
from tamis.training.plan import Plan
from tamis.training.resume import run_folders, saves
from tamis.training.resume.saver import RunContext, Saver, room_on_disk
from tamis.training.resume.signals import StopRequest
from tamis.training.settings import LoopSettings
from tamis.training.step import Stepper, diverged
from tamis.training.task import Task, Validation


@memory_advice("Choose a smaller model, or free the device of other programs.")
def train(
    task: Task,
    plan: Plan,
    recipe: Callable[[], Recipe],
    settings: LoopSettings,
    seed: int,
    run: RunContext,
) -> Outcome:
    """Train from the newest save in the work folder, or from the start if there is none."""
    group = run.group
    task.network.train()
    save = group.from_main(lambda: (path := saves.newest_whole_save(run.work)) and path.name)
    if group.is_main:
        done = run_folders.saved_update(Path(save)) if save else 0
        if save:
            say(f"Resuming from update {done}")
        if done < plan.end and run.wants_forecast:
            say(str(Forecast.of(task, plan, recipe(), settings, group.size, done)))
    stepper = Stepper(task, recipe(), settings, group)
    history = saves.load_save(run.work / save, stepper) if save else History()
    lost = saves.forget_lost_checkpoints(run.work, history, plan.keep_last)
    if lost and group.is_main:
        say(f"The checkpoint of update {lost[0]} is lost or damaged. The run goes on without it.")
    precision = str(stepper.precision).removeprefix("torch.")
    setup = [describe_device(task.device), precision, group.size]
    if history.setups[-1:] != [setup] and history.update < plan.end:
        if history.setups and group.is_main:
            say("Note: so far it ran on {}, in {} and {} process(es).".format(*history.setups[-1]))
        history.setups.append(setup)
    with StopRequest() as stop, ExitStack() as stack, room_on_disk(run.work):
        logging = logging_to(run.logs, history, plan.end)
        logger = stack.enter_context(logging) if group.is_main else None
        return _Run(stepper, history, plan, seed, run, logger).finish(stop)


class _Run:
    def __init__(
        self,
        stepper: Stepper,
        history: History,
        plan: Plan,
        seed: int,
        run: RunContext,
        logger: TrainingLogger | None,  # None on all but the main process
    ) -> None:
        self._stepper, self._history, self._plan, self._seed = stepper, history, plan, seed
        self._task, self._group, self._run, self._logger = stepper.task, run.group, run, logger
        self._plotted = {update for phase in plan.phases for update in phase.spread(CURVE_POINTS)}
        self._saver = Saver(run, stepper, history, plan.keep_last)
        self._signals: Readback | None = None

    def finish(self, stop: StopRequest) -> Outcome:
        history, plan = self._history, self._plan
        updates = islice(self._task.updates(), history.update, None)
        while history.update < plan.end and not self._is_out_of_patience():
            self._refuse_trouble()
            self._update(next(updates))
            if plan.validates(history.update, history.valid_loss):
                self._validate()
            if self._saver.is_due:
                self._save()
            if signal_number := self._agreed(stop.number):
                self._stop(signal_number)
        if history.update != plan.halt_at:
            self._refuse_trouble()
        ended = self._ending()
        if ended == "early" and self._group.is_main:
            say(f"Stopping early: the last {history.since_best} validations were no better.")
        # A halt's validation is no part of the run that may go on from this save.
        self._save()
        if not history.checked or history.checked[-1].update != history.update:
            self._validate()
        self._group.from_main(self._saver.publish)
        return Outcome(history, ended, self._saver.seconds)

    def _update(self, rows: Indices) -> None:
        history, number = self._history, self._history.update + 1
        seed = np.random.SeedSequence([self._seed, number, self._group.rank]).generate_state(1)
        _seed_randomness(int(seed[0]), self._task.device)
        batches = self._stepper.batches(rows)
        try:
            with self._group.in_contact():
                losses = self._stepper.accumulate(batches)
        except (OutOfMemory, LostContact):
            # The weights are still those of the last update.
            with suppress(OSError, RuntimeError, MemoryError):
                self._save()
            raise
        self._settle()
        self._stepper.conclude(number, batches, losses)
        history.update, history.tokens = number, history.tokens + int(self._task.tokens(rows).sum())

    def _settle(self) -> None:
        """Record how the last update went. That waits for it, so it is done as late as can be."""
        history, number = self._history, self._history.update
        if (step := self._stepper.settle()) is None:
            return
        if step.dropped_because:
            places = list(map(self._task.place, step.culprits))
            history.drops.append(Drop(number, step.tokens, step.dropped_because, places))
        else:
            history.unplotted_loss += step.loss
            history.unplotted_tokens += step.tokens
        rate = self._stepper.recipe[0].schedule(number)
        point = history.plot(rate) if number in self._plotted else None
        if self._logger:
            if step.dropped_because:
                self._logger.dropped(history.drops[-1], len(history.drops))
            if point:
                self._logger.plotted(point)
            self._logger.updated(history)

    def _save(self) -> None:
        self._settle()
        self._saver.save()

    def _agreed(self, signal_number: int) -> int:
        """A group stops if any process is asked to. It learns that an update late, with no wait."""
        if self._group.size == 1:
            return signal_number
        earlier, self._signals = self._signals, self._group.all_max(signal_number)
        return earlier.read() if earlier else 0

    def _validate(self) -> None:
        self._settle()
        history = self._history

        def measure() -> tuple[dict[str, object], str]:
            self._task.network.eval().zero_grad()
            with memory_advice("Lower train.validation.sentences, or choose a smaller model."):
                validation = self._task.validate()
            self._task.network.train()
            if not math.isfinite(validation.loss):
                raise diverged(history.update)
            sha256 = write_checkpoint(self._run.work, history.update, self._task.network)
            return asdict(validation), sha256

        fields, sha256 = self._group.from_main(measure)
        validation = Validation(**fields)
        history.checked.append(CheckpointInfo(history.update, history.tokens, validation, sha256))
        if self._logger:
            self._logger.validated(history.checked[-1])
            self._saver.prune()

    def _is_out_of_patience(self) -> bool:
        return self._history.since_best >= (self._plan.patience or math.inf)

    def _refuse_trouble(self) -> None:
        update, checked = self._history.update, self._history.checked[-1:]
        if not checked or checked[0].update != update:
            return
        if finding := self._task.trouble(update, checked[0].validation):
            self._group.from_main(self._save)
            raise UserError(finding) if self._group.is_main else SystemExit(1)

    def _stop(self, signal_number: int) -> None:
        self._group.from_main(self._save)
        if self._group.is_main:
            update = self._history.update
            say(f"Stopped, and saved at update {update} of {self._plan.updates}.")
            say("The same command goes on from there.")
            if hint := self._run.halt_hint:
                say(hint.format(update=update))
        raise Stopped(signal_number)

    def _ending(self) -> Ending:
        if self._history.update < self._plan.updates:
            return "early" if self._is_out_of_patience() else "halted"
        return "extended" if len(self._plan.phases) > 1 else "budget"


def _seed_randomness(seed: int, device: torch.device) -> None:
    """`torch.manual_seed` would also seed every other kind of device, which takes far longer."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        getattr(torch, device.type).manual_seed(seed)
