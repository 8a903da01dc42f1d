"""The recipe: every stage, in order. docs/recipe.md gives the formulas."""

from tams.config.settings import Settings
from tams.features.linear import Head
from tams.methods import Method
from tams.methods.base import reads_target
from tams.models.network import Network
from tams.pipeline.backbones import Backbones
from tams.pipeline.budget import Budget
from tams.pipeline.choosing import choose
from tams.pipeline.fine_tuning import FineTuning
from tams.pipeline.finishing import calibrated_network, judge, predict_target
from tams.pipeline.given_labels import with_given_labels
from tams.pipeline.phases import rehearse
from tams.pipeline.planning import make_plan
from tams.pipeline.setting_up import make_trainer
from tams.pipeline.splits import Splits
from tams.pipeline.steps import Schedule
from tams.pipeline.warm_start import warm_start
from tams.pipeline.work import Work
from tams.pipeline.writing import Outcome
from tams.runs.folder import RunFolder
from tams.runtime.hardware import Hardware
from tams.runtime.processes import on_main


def adapt(
    splits: Splits,
    settings: Settings,
    method: Method,
    initial: Network | None,
    hardware: Hardware,
    folder: RunFolder,
) -> Outcome:
    """Every process embeds and trains its share. One fits the heads, so that all go on from the same numbers."""
    budget = Budget.of(settings, hardware, folder.opened)
    backbones = Backbones(len(splits.classes), hardware, initial)

    # 1. Survey the task on frozen features, and decide what to train, and at what size.
    plan = make_plan(settings, method, splits, backbones, budget)
    pretrained = backbones.network(plan.student)
    phases = rehearse(method, plan, pretrained, splits)
    adapts, work = reads_target(phases), Work.of(plan, phases, splits, backbones)
    schedule = Schedule(plan, settings, splits, work, budget, adapts)
    schedule.announce(hardware)

    # 2. Embed both domains, pseudo-label the target, and fit heads.
    frozen, *advice = (backbones.embed_splits(spec, splits) for spec in (plan.student, *plan.advisers))
    start = on_main(lambda: warm_start(plan, splits, frozen, advice, Head.of(pretrained.head), adapts))

    # 3. Fine-tune, and keep the last candidate that has not collapsed. Any target labels correct it.
    plan = schedule.settle(pretrained, hardware, begun=folder.checkpoint.exists())
    folder.record(plan)
    trainer = make_trainer(plan, method, splits, pretrained, start, hardware)
    looks = FineTuning(trainer, folder, budget.deadline_leaving(work.closing)).looks()
    chosen = choose(looks, trainer, start, plan, splits)
    choice = on_main(lambda: with_given_labels(chosen, splits)) if splits.labelled_target else chosen

    # 4. Estimate its accuracy, make its confidences say so, and predict.
    judgement = on_main(lambda: judge(choice, start, splits, adapts, initial is not None))
    network = calibrated_network(choice.kept, judgement.sharpness, pretrained, trainer.network)
    return Outcome(network, trainer, choice, judgement, predict_target(network, choice.kept, splits, hardware))
