"""Judging the kept model on the whole target and on each part, with images of no class counted."""

from typing import Any, NamedTuple

from tams.config.plan import Plan
from tams.pipeline.choosing import Choice
from tams.pipeline.finishing import Judge, Judgement
from tams.pipeline.several_targets import judged_one_by_one
from tams.pipeline.splits import Splits
from tams.pipeline.unknown import answering, counting, doubted
from tams.pipeline.warm_start import WarmStart


class Conclusion(NamedTuple):
    choice: Choice  # whose head now answers, or doubts, images of no class
    judgement: Judgement
    classes: list[str]
    targets: list[dict[str, Any]]


def conclude(judge: Judge, choice: Choice, start: WarmStart, splits: Splits, plan: Plan) -> Conclusion:
    judge = counting(judge, answers=bool(plan.unknown))
    judgement, targets = judge(choice, start, splits), judged_one_by_one(judge, choice, start, splits)
    return Conclusion(*(answering if plan.unknown else doubted)(choice, judgement, splits), targets)
