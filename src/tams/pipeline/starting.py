"""What a run starts from: a saved run, the user's own classifier, or only its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tams.config.presets import DINO_S
from tams.config.settings import Settings
from tams.data.names import natural_order, some
from tams.data.predictions import PredictionTable, read_predictions
from tams.models.folder import SavedModel, load_model
from tams.models.foreign import is_foreign, is_state_dict, load_foreign
from tams.models.transformer import Transformer
from tams.pipeline.planning import asks_for_training
from tams.runtime.console import say
from tams.runtime.errors import InputError
from tams.runtime.files import user_path

Teacher = SavedModel | PredictionTable


@dataclass(frozen=True)
class Start:
    initial: SavedModel | None = None  # whose weights are trained further
    teacher: Teacher | None = None  # whose predictions alone are used

    @classmethod
    def of(cls, settings: Settings) -> "Start":
        initial = None if settings.init is None else load_start(settings.init, settings)
        if (name := settings.teacher) is None:
            return cls(initial)
        if is_model(name):
            return cls(initial, load_start(name, settings))
        table = read_predictions(user_path(name))
        return cls(initial, replace(table, classes=list(dict.fromkeys(settings.classes or table.classes))))

    @property
    def model(self) -> SavedModel | None:
        return self.initial or (self.teacher if isinstance(self.teacher, SavedModel) else None)


def as_init_or_teacher(given: Mapping[str, Any], began_with: Mapping[str, Any]) -> dict[str, Any]:
    """A run records the user's own `--init` model as `teacher`, unless that model itself is trained.

    On resuming, the settings that decided this may be left out, so the answer is in those that it `began_with`.
    """
    given = dict(given)
    if (name := given.get("init")) is None:
        return given
    foreign = is_foreign(name)
    # In a run's config.yaml, which has `input_size`, these two describe the model that the run saved.
    if foreign and "image_size" in given and "input_size" not in given:
        given["input_size"] = given.pop("image_size")
    if is_state_dict(name) and "backbone" in given and given.get("architecture") is None:
        given["architecture"] = given.pop("backbone")

    if (keep := given.get("keep_architecture")) is None and began_with:
        keep = began_with.get("init") is not None or began_with.get("teacher") != name
    elif keep is None:
        keep = not foreign or given.get("teacher") is not None or given.get("method", "tams") != "tams"
        keep = keep or isinstance(load_start(name, Settings(**given)).network, Transformer)
    if not keep:
        if given.get("teacher") is not None:
            raise InputError("--no-keep-architecture makes the --init model the teacher. Drop it, or --teacher.")
        given["teacher"] = given.pop("init")
    elif foreign and not began_with and given.get("method", "tams") == "tams" and given.get("preset") != "paper":
        # Its own features would only repeat its own mistakes.
        given.setdefault("advisers", (given.get("backbone") or DINO_S.spec,))
    return given


def without_source(settings: Settings) -> Settings:
    """The recipe then learns from a teacher, and has nothing to survey."""
    if not settings.learns_from_teacher:
        return settings
    regime = settings.regime or ("light" if asks_for_training(settings) else "frozen")
    return settings.model_copy(update={"regime": regime, "source_weight": 0.0, "source_share": 0.0})


def is_model(teacher: str) -> bool:
    return is_foreign(teacher) or user_path(teacher).is_dir()


def load_start(name: str, settings: Settings) -> SavedModel:
    if is_foreign(name):
        return load_foreign(name, settings.architecture, settings.input_size, settings.classes)
    return load_model(name)


def unnamed_outputs(model: SavedModel, source_classes: Sequence[str]) -> list[str]:
    """A model that does not name its outputs is taken to have been trained on the source's folders."""
    outputs, classes = model.network.head.out_features, sorted(source_classes)
    if len(classes) != outputs and classes:
        raise InputError(
            f"Your model has {outputs:,} unnamed outputs and the source has {len(classes):,} classes. Name the "
            "outputs with --classes or, to use only its features, give it as --backbone."
        )
    # torchvision and timm sort class folders differently.
    if not classes or classes != sorted(classes, key=natural_order):
        raise InputError(f"Your model does not name its {outputs:,} outputs. Give them in order, as --classes.")
    say(f"Your model does not name its outputs, so they are taken to be {some(classes)}; --classes would say.")
    return classes
