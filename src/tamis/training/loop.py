"""The training loop. A task tells it what to learn, so it serves any neural model."""

import errno
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from tamis.devices import OutOfMemory, describe_device, memory_advice
from tamis.errors import Stopped, UserError
from tamis.progress import duration, say
from tamis.tokens.arrays import Indices
from tamis.training import run_folders, saves
from tamis.training.checkpoints import Checkpoints, checkpoint_path, write_checkpoint
from tamis.training.forecast import seconds_for_an_update
from tamis.training.history import CURVE_POINTS, Checked, Drop, History
from tamis.training.plan import Plan
from tamis.training.recipes import ScheduledOptimizer
from tamis.training.settings import LoopSettings
from tamis.training.signals import StopRequest
from tamis.training.step import Stepper, diverged
from tamis.training.task import Task, Validation
from tamis.training.team import LostContact, Team
from tamis.training.watch import Watch, watching

Ending = Literal["budget", "extended", "halted", "early"]


@dataclass(frozen=True)
class Site:
    """Who trains, and where. Only the team's leader writes."""

    team: Team
    work: Path  # saves and checkpoints, until the run has finished
    logs: Path
    output: Path  # the finished run's checkpoints
    halt_hint: str = ""  # how to end a run for good at {update}


@dataclass(frozen=True)
class Outcome:
    history: History
    ended: Ending
    seconds: float

    def metrics(self, plan: Plan, task: Task) -> dict[str, object]:
        devices, precisions, processes = zip(*self.history.setups, strict=True)
        return {
            "budget": plan.tokens,
            "tokens": self.history.tokens,
            "steps": self.history.update,
            "ended": self.ended,
            "dropped_updates": len(self.history.drops),
            "seconds": round(self.seconds, 1),
            "tokens_per_second": round(self.history.tokens / self.seconds),
            "parameters": sum(parameter.numel() for parameter in task.network.parameters()),
            "device": " and ".join(dict.fromkeys(devices)),
            "processes": max(processes),
            "precision": " and ".join(dict.fromkeys(precisions)),
        }


@memory_advice("Choose a smaller model, or free the device of other programs.")
def train(
    task: Task,
    plan: Plan,
    recipe: Callable[[], list[ScheduledOptimizer]],
    settings: LoopSettings,
    seed: int,
    site: Site,
) -> Outcome:
    """Train from the newest save in the work folder, or from the start if there is none."""
    team = site.team
    task.network.train()
    save = team.from_leader(lambda: (path := saves.newest_whole_save(site.work)) and path.name)
    if team.leads:
        done = run_folders.saved_update(Path(save)) if save else 0
        if save:
            say(f"Resuming from update {done}")
        if left := plan.end - done:
            seconds = left * seconds_for_an_update(task, recipe(), settings, team.size)
            say(f"Expected time: about {duration(seconds)}, without the validations.")
    stepper = Stepper(task, recipe(), settings, team)
    history = saves.load_save(site.work / save, stepper) if save else History()
    lost = saves.forget_lost_checkpoints(site.work, history, plan.keep_last)
    if lost and team.leads:
        say(f"The checkpoint of update {lost[0]} is lost or damaged. The run goes on without it.")
    setup = [describe_device(task.device), str(stepper.precision).removeprefix("torch."), team.size]
    if history.setups[-1:] != [setup] and history.update < plan.end:
        if history.setups and team.leads:
            say("Note: so far it ran on {}, in {} and {} process(es).".format(*history.setups[-1]))
        history.setups.append(setup)
    with StopRequest() as stop, ExitStack() as stack, _room_on_disk(site.work):
        watch = stack.enter_context(watching(site.logs, history, plan.end)) if team.leads else None
        return _Run(stepper, history, plan, seed, site, watch).finish(stop)


class _Run:
    def __init__(
        self,
        stepper: Stepper,
        history: History,
        plan: Plan,
        seed: int,
        site: Site,
        watch: Watch | None,  # None on all but the leader
    ) -> None:
        self._stepper, self._history, self._plan, self._seed = stepper, history, plan, seed
        self._task, self._team, self._site, self._watch = stepper.task, site.team, site, watch
        self._plotted = {update for phase in plan.phases for update in phase.spread(CURVE_POINTS)}
        self._saved_update = history.update
        self._saved_at = time.monotonic()
        self._started = self._saved_at - run_folders.read_seconds(site.work)

    def finish(self, stop: StopRequest) -> Outcome:
        history, plan = self._history, self._plan
        updates = islice(self._task.updates(), history.update, None)
        while history.update < plan.end and not self._is_out_of_patience():
            self._refuse_trouble()
            self._update(next(updates))
            if plan.validates(history.update, history.valid_loss):
                self._validate()
            if time.monotonic() - self._saved_at >= self._stepper.settings.save_seconds:
                self._save()
            [signal_number] = self._team.highest([stop.number])
            if signal_number:
                self._stop(signal_number)
        if history.update != plan.halt_at:
            self._refuse_trouble()
        ended = self._ending()
        if ended == "early" and self._team.leads:
            say(f"Stopping early: the last {history.since_best} validations were no better.")
        # A halt's validation is no part of the run that may go on from this save.
        self._save()
        if not history.checked or history.checked[-1].update != history.update:
            self._validate()
        self._team.from_leader(self._publish)
        return Outcome(history, ended, time.monotonic() - self._started)

    def _update(self, rows: Indices) -> None:
        history, number = self._history, self._history.update + 1
        seed = np.random.SeedSequence([self._seed, number, self._team.rank]).generate_state(1)
        _seed_dropout(int(seed[0]), self._task.device)
        batches = self._stepper.batches(rows)
        try:
            with self._team.in_contact():
                losses = self._stepper.accumulate(batches)
        except (OutOfMemory, LostContact):
            # The weights are still those of the last update.
            with suppress(OSError, RuntimeError, MemoryError):
                self._save()
            raise
        step = self._stepper.conclude(number, batches, losses)
        history.update, history.tokens = number, history.tokens + step.tokens
        if step.dropped_because:
            places = list(map(self._task.place, step.culprits))
            history.drops.append(Drop(number, step.tokens, step.dropped_because, places))
        else:
            history.unplotted_loss += step.loss
            history.unplotted_tokens += step.tokens
        rate = self._stepper.optimizers[0].schedule(number)
        point = history.plot(rate) if number in self._plotted else None
        if self._watch:
            if step.dropped_because:
                self._watch.dropped(history.drops[-1], len(history.drops))
            if point:
                self._watch.plotted(point)
            self._watch.updated(history)

    def _validate(self) -> None:
        history = self._history

        def measure() -> tuple[dict[str, object], str]:
            self._task.network.eval().zero_grad()
            with memory_advice("Lower train.validation.sentences, or choose a smaller model."):
                validation = self._task.validate()
            self._task.network.train()
            if not math.isfinite(validation.loss):
                raise diverged(history.update)
            sha256 = write_checkpoint(self._site.work, history.update, self._task.network)
            return asdict(validation), sha256

        fields, sha256 = self._team.from_leader(measure)
        history.checked.append(
            Checked(history.update, history.tokens, Validation(**fields), sha256)
        )
        if self._watch:
            self._watch.validated(history.checked[-1])
            self._prune()

    def _is_out_of_patience(self) -> bool:
        return self._history.since_best >= (self._plan.patience or math.inf)

    def _refuse_trouble(self) -> None:
        update, checked = self._history.update, self._history.checked[-1:]
        if not checked or checked[0].update != update:
            return
        if finding := self._task.trouble(update, checked[0].validation):
            self._team.from_leader(self._save)
            raise UserError(finding) if self._team.leads else SystemExit(1)

    def _stop(self, signal_number: int) -> None:
        self._team.from_leader(self._save)
        if self._team.leads:
            update = self._history.update
            say(f"Stopped, and saved at update {update} of {self._plan.updates}.")
            say("The same command goes on from there.")
            if hint := self._site.halt_hint:
                say(hint.format(update=update))
        raise Stopped(signal_number)

    def _save(self) -> None:
        history, work = self._history, self._site.work
        if self._team.leads and history.update != self._saved_update:
            run_folders.write_seconds(work, time.monotonic() - self._started)
            saves.write_save(work, self._stepper, history, self._plan.keep_last)
            self._prune()
        self._saved_update, self._saved_at = history.update, time.monotonic()

    def _kept_checkpoints(self, from_saves: list[Path]) -> set[Path]:
        kept = self._history.kept(self._plan.keep_last)
        own = {checkpoint_path(self._site.work, checked.update) for checked in kept}
        return own.union(*map(saves.checkpoints_of, from_saves))

    def _prune(self) -> None:
        kept = self._kept_checkpoints(run_folders.saves_in(self._site.work))
        for path in set(self._site.work.glob("update-*")) - kept:
            path.unlink()

    def _publish(self) -> None:
        work, output = self._site.work, self._site.output
        kept = self._kept_checkpoints(run_folders.saves_in(work)[:1])
        run_folders.publish(work, list(filter(Path.exists, kept)), output)
        Checkpoints(output, self._history, self._plan.keep_last).write_index()

    def _ending(self) -> Ending:
        if self._history.update < self._plan.updates:
            return "early" if self._is_out_of_patience() else "halted"
        return "extended" if len(self._plan.phases) > 1 else "budget"


def _seed_dropout(seed: int, device: torch.device) -> None:
    """`torch.manual_seed` would also seed every other kind of device, which takes far longer."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    else:
        getattr(torch, device.type).manual_seed(seed)


@contextmanager
def _room_on_disk(work: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        kept = run_folders.saves_in(work)
        update = run_folders.saved_update(kept[0]) if kept else 0
        state = f"The save of update {update} is whole" if kept else "Nothing was saved yet"
        raise UserError(
            f"The disk has no room to write in {work} ({error.strerror}). {state}. "
            "Free some space, and run the same command again."
        ) from None
