"""The recipe: every stage, in order. docs/recipe.md gives the formulas."""

from functools import partial

from tams.config.settings import Settings
from tams.features.linear import Head
from tams.methods import Method
from tams.methods.base import reads_target
from tams.models.network import Network
from tams.pipeline.advice import embed_views
from tams.pipeline.backbones import Backbones
from tams.pipeline.budget import Budget
from tams.pipeline.choosing import choose
from tams.pipeline.concluding import conclude
from tams.pipeline.earlier_targets import remembered
from tams.pipeline.fine_tuning import FineTuning
from tams.pipeline.finishing import calibrated_network, judge, predict_target
from tams.pipeline.given_labels import with_given_labels
from tams.pipeline.phases import rehearse
from tams.pipeline.planning import make_plan
from tams.pipeline.screening import known_part, screened
from tams.pipeline.setting_up import make_trainer
from tams.pipeline.splits import Splits
from tams.pipeline.steps import Schedule
from tams.pipeline.teacher import with_teachers_say
from tams.pipeline.unknown import rejoined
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

    # 2. Embed both domains, set aside images of no class, pseudo-label the rest, and fit heads.
    views = embed_views(plan, splits, backbones)
    whole = screened(splits, views, plan.expect_unknown) if adapts or plan.unknown else splits
    known, (frozen, *advice) = known_part(whole, views) if plan.unknown else (whole, views)
    start = on_main(lambda: warm_start(plan, known, frozen, advice, Head.of(pretrained.head), adapts))

    # 3. Fine-tune, and keep the last candidate that has not collapsed.
    plan = schedule.settle(pretrained, hardware, begun=folder.checkpoint.exists())
    folder.record(plan)
    trainer = make_trainer(plan, method, known, pretrained, start, hardware)
    looks = FineTuning(trainer, folder, budget.deadline_leaving(work.closing)).looks()
    choice = choose(looks, trainer, start, plan, known)

    # 4. Correct its head by what else is known: a teacher's predictions, given labels, and earlier targets.
    judged = partial(judge, adapts=adapts, from_saved_model=initial is not None)
    if known.teacher is not None and adapts:
        choice = on_main(lambda: with_teachers_say(choice, start, known, judged))
    if known.labelled_target:
        choice = on_main(lambda: with_given_labels(choice, known))
    choice, earlier = remembered(choice, known, plan, backbones, trainer.network)

    # 5. Estimate its accuracy on the whole target, make its confidences say so, and predict.
    if plan.unknown:
        choice, start = rejoined(choice, start, whole, views, trainer.network, hardware)
    choice, judgement, classes, targets = on_main(lambda: conclude(judged, choice, start, whole, plan))
    network = calibrated_network(choice.kept, judgement.sharpness, pretrained, trainer.network)
    predictions = predict_target(network, choice.kept, whole, hardware)
    return Outcome(network, classes, trainer, choice, judgement, predictions, targets, earlier)
