"""How long to train, and at what rate."""

import math
from dataclasses import dataclass

from tams.config.plan import Plan
from tams.config.presets import ALLOWANCES
from tams.config.settings import Settings
from tams.models.network import Network
from tams.pipeline.budget import Budget, network_speed
from tams.pipeline.rate import suitable_rate
from tams.pipeline.splits import Splits
from tams.pipeline.work import Work
from tams.runtime import processes
from tams.runtime.console import say
from tams.runtime.hardware import Hardware

# A small domain needs no more passes than this; but fewer steps than this change nothing.
MOST_EPOCHS, FEWEST_STEPS = {"light": 2, "full": 12}, 30


@dataclass(frozen=True)
class Schedule:
    plan: Plan
    asked: Settings
    splits: Splits
    work: Work
    budget: Budget
    adapts: bool

    def announce(self, hardware: Hardware) -> None:
        seconds = self.work.total(self._steps()) / network_speed(hardware)
        minutes = math.ceil(min(seconds, self.plan.time or math.inf) / 60)
        duration = "under a minute" if minutes <= 1 else f"about {minutes} minutes"
        say(f"The run should take {duration} in all, or less where embeddings are cached.")

    def settle(self, network: Network, hardware: Hardware, begun: bool) -> Plan:
        """Call this after embedding, because under a time limit the steps get what that has left."""
        plan = self.plan
        steps = plan.steps if begun else self._steps()
        lr = self.asked.lr or processes.on_main(lambda: suitable_rate(network, self.splits, plan, hardware))
        details = f"{plan.method}, {steps} steps of {plan.batch_size} at rate {lr:g}"
        say(f"Fine-tuning: {details if steps else 'none; --steps would ask for some'}")
        return plan.model_copy(update={"steps": steps, "lr": lr})

    def _steps(self) -> int:
        plan, work, timed = self.plan, self.work, self.plan.time is not None
        if not plan.steps or (self.asked.steps and not timed):
            return plan.steps
        fitting = (self.budget.left(work.embedding) - work.closing) / work.step
        return int(min(self.asked.steps or self._useful_steps(), max(fitting, 0 if timed else FEWEST_STEPS)))

    def _useful_steps(self) -> int:
        """The regime's steps, or with time to spare as many as the data can use."""
        plan, splits = self.plan, self.splits
        images = len(splits.target if self.adapts else splits.labelled)
        if plan.regime == "full":  # as long for source-only, so that it is a fair baseline
            images = max(len(splits.target), len(splits.labelled))
        steps = max(MOST_EPOCHS[plan.regime] * images // plan.batch_size, FEWEST_STEPS)
        return (steps if plan.time else min(steps, plan.steps)) * ALLOWANCES[str(plan.preset)].steps_factor
