"""This is the training loop. A task tells it what to learn, so it serves any neural model."""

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
from tamis.training.history import (
    CURVE_POINTS,
    CheckpointInfo,
    Drop,
    Ending,
    History,
    Outcome,
    Setup,
)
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
    """Train from the newest save in the work folder, or from the start if there is none.

    `recipe` builds fresh optimizers on each call. It is a function because the time forecast needs
    a separate set of optimizers, whose state it changes.
    """
    group = run.group
    task.network.train()
    save = _save_to_resume(run)
    if group.is_main:
        done = run_folders.saved_update(save) if save else 0
        if save:
            say(f"Resuming from update {done}")
        if done < plan.end and run.wants_forecast:
            say(str(Forecast.of(task, plan, recipe(), settings, group.size, done)))

    stepper = Stepper(task, recipe(), settings, group)
    history = saves.load_save(save, stepper) if save else History()
    lost = saves.forget_lost_checkpoints(run.work, history, plan.keep_last)
    if lost and group.is_main:
        say(f"The checkpoint of update {lost[0]} is lost or damaged. The run goes on without it.")
    if history.update < plan.end:
        _record_setup(history, stepper)

    with StopRequest() as stop, ExitStack() as stack, room_on_disk(run.work):
        logger = None
        if group.is_main:
            logger = stack.enter_context(logging_to(run.logs, history, plan.end))
        return _Run(stepper, history, plan, seed, run, logger).finish(stop)


def _save_to_resume(run: RunContext) -> Path | None:
    """Return the newest undamaged save, if there is one. The main process chooses it for all."""

    def name_of_newest() -> str | None:
        save = saves.newest_whole_save(run.work)
        return save.name if save else None

    name = run.group.from_main(name_of_newest)
    return run.work / name if name else None


def _record_setup(history: History, stepper: Stepper) -> None:
    """Add the device, precision and process count to the history, unless they are unchanged.

    If they have changed since the run was saved, the user is told.
    """
    precision = str(stepper.precision).removeprefix("torch.")
    setup = Setup(describe_device(stepper.task.device), precision, stepper.group.size)
    previous = history.setups[-1] if history.setups else None
    if setup == previous:
        return
    if previous and stepper.group.is_main:
        say(
            f"Note: so far it ran on {previous.device}, in {previous.precision} "
            f"and {previous.processes} process(es)."
        )
    history.setups.append(setup)


class _Run:
    """This runs the training loop from the last update in the history to the end of the plan."""

    def __init__(
        self,
        stepper: Stepper,
        history: History,
        plan: Plan,
        seed: int,
        run: RunContext,
        logger: TrainingLogger | None,  # None on all but the main process
    ) -> None:
        self._stepper = stepper
        self._task = stepper.task
        self._history = history
        self._plan = plan
        self._seed = seed
        self._run = run
        self._group = run.group
        self._logger = logger
        self._plotted_updates = {
            update for phase in plan.phases for update in phase.spread(CURVE_POINTS)
        }
        self._saver = Saver(run, stepper, history, plan.keep_last)
        self._pending_signal: Readback | None = None

    def finish(self, stop: StopRequest) -> Outcome:
        """Train until the plan ends or patience runs out, and publish the checkpoints.

        If a signal asks for a stop, save and raise `Stopped`.
        """
        history, plan = self._history, self._plan
        updates = islice(self._task.updates(), history.update, None)
        while history.update < plan.end and not self._is_out_of_patience():
            self._refuse_trouble()
            self._update(next(updates))
            if plan.validates(history.update, history.valid_loss):
                self._validate(is_last=plan.ends_phase(history.update))
            if self._saver.is_due:
                self._save()
            if signal_number := self._agreed_signal(stop.number):
                self._stop(signal_number)

        if history.update != plan.halt_at:
            self._refuse_trouble()
        ended = self._ending()
        if ended == "early" and self._group.is_main:
            say(f"Stopping early: the last {history.since_best} validations were no better.")
        # The save comes before the last validation. If the run was halted here and later goes on,
        # its history must not have a validation that an unbroken run would lack.
        self._save()
        if not history.is_validated:
            self._validate(is_last=True)
        self._group.from_main(self._saver.publish)
        return Outcome(history, ended, self._saver.seconds)

    def _update(self, rows: Indices) -> None:
        """Train one update on these examples."""
        history = self._history
        update = history.update + 1
        # Random draws depend only on these three numbers, so a resumed run repeats them.
        seed = np.random.SeedSequence([self._seed, update, self._group.rank]).generate_state(1)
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
        # The previous update's results are read only now, so that a GPU works on this update's
        # gradient while the host waits for them.
        self._settle()
        self._stepper.conclude(update, batches, losses)
        history.tokens += int(self._task.tokens(rows).sum())
        history.update = update

    def _settle(self) -> None:
        """Record and log the last update's loss and whether it was dropped, if not yet done.

        This waits for the device to finish that update, so it is called as late as possible.
        """
        step = self._stepper.settle()
        if step is None:
            return
        history = self._history
        if step.dropped_because:
            places = [self._task.place(row) for row in step.culprits]
            history.drops.append(Drop(history.update, step.tokens, step.dropped_because, places))
        else:
            history.unplotted_loss += step.loss
            history.unplotted_tokens += step.tokens

        point = None
        if history.update in self._plotted_updates:
            point = history.plot(rate=self._stepper.recipe[0].schedule(history.update))
        if self._logger:
            if step.dropped_because:
                self._logger.log_drop(history.drops[-1], len(history.drops))
            if point:
                self._logger.log_curve_point(point)
            self._logger.log_update(history)

    def _save(self) -> None:
        self._settle()
        self._saver.save()

    def _agreed_signal(self, own_signal: int) -> int:
        """Return the number of the signal for which all processes must stop, or 0.

        All processes stop if any one of them gets a signal. They learn of the signal one update
        late, so that no process has to wait for the all-reduce.
        """
        if self._group.size == 1:
            return own_signal
        earlier = self._pending_signal
        self._pending_signal = self._group.all_max(own_signal)
        return earlier.read() if earlier else 0

    def _validate(self, is_last: bool) -> None:
        """Validate the network and write its checkpoint. Every process records the result."""
        self._settle()
        history = self._history
        fields, sha256 = self._group.from_main(lambda: self._validate_on_main(is_last))
        checkpoint = CheckpointInfo(history.update, history.tokens, Validation(**fields), sha256)
        history.checked.append(checkpoint)
        if self._logger:
            self._logger.log_validation(checkpoint)
            self._saver.prune()

    def _validate_on_main(self, is_last: bool) -> tuple[dict[str, object], str]:
        """Validate and write a checkpoint. Return the validation's fields and the file's hash."""
        network = self._task.network
        network.eval()
        network.zero_grad()
        with memory_advice("Lower train.validation.sentences, or choose a smaller model."):
            validation = self._task.validate(is_last)
        network.train()
        if not math.isfinite(validation.loss):
            raise diverged(self._history.update)
        sha256 = write_checkpoint(self._run.work, self._history.update, network)
        return asdict(validation), sha256

    def _is_out_of_patience(self) -> bool:
        return self._history.since_best >= (self._plan.patience or math.inf)

    def _refuse_trouble(self) -> None:
        """Save and raise an error if this update's validation shows that going on is futile."""
        history = self._history
        if not history.is_validated:
            return
        finding = self._task.reason_to_stop(history.update, history.checked[-1].validation)
        if not finding:
            return
        self._group.from_main(self._save)
        if self._group.is_main:
            raise UserError(finding)
        raise SystemExit(1)  # Only the main process prints the error.

    def _stop(self, signal_number: int) -> None:
        """Save, tell the user how to go on, and raise `Stopped`."""
        self._group.from_main(self._save)
        if self._group.is_main:
            update = self._history.update
            say(f"Stopped, and saved at update {update} of {self._plan.updates}.")
            say("The same command goes on from there.")
            if self._run.halt_hint:
                say(self._run.halt_hint.format(update=update))
        raise Stopped(signal_number)

    def _ending(self) -> Ending:
        """Return why the run has ended."""
        if self._history.update < self._plan.updates:
            return "early" if self._is_out_of_patience() else "halted"
        return "extended" if len(self._plan.phases) > 1 else "budget"


def _seed_randomness(seed: int, device: torch.device) -> None:
    """Seed torch's generators on the CPU and on this kind of device.

    `torch.manual_seed` would also seed every other kind of device, which takes far longer.
    """
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        getattr(torch, device.type).manual_seed(seed)
