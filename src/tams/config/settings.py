"""Every setting, declared once. Flags, help, YAML and Python keywords all come from here."""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator


def _seconds(value: Any) -> Any:
    """Turn `20m` or `1h30m` into seconds; leave plain numbers to pydantic."""
    if not isinstance(value, str) or not re.search(r"[a-df-z]", value.lower()):
        return value
    part = r"(\d+(?:\.\d+)?)\s*(h|min|m|s)\s*"
    if not re.fullmatch(f"(?:{part})+", text := value.strip().lower()):
        raise ValueError("write a time like 90s, 20m or 1h30m")
    return sum(float(count) * {"h": 3600, "m": 60, "s": 1}[unit[0]] for count, unit in re.findall(part, text))


def _names(value: Any) -> Any:
    """One text, such as `cat,dog`, lists several names."""
    one = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
    return [name.strip() for name in one.split(",")] if isinstance(one, str) else value


Seconds = Annotated[float, BeforeValidator(_seconds)]
Precision = Literal["auto", "float32", "bfloat16"]
Regime = Literal["frozen", "light", "full"]


def _setting(default: Any, help: str, **bounds: Any) -> Any:
    return Field(default, description=help, **bounds)


class Settings(BaseModel):
    """What the user asked for. The defaults are the `quick` preset's; None leaves a choice to the run."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # The job
    method: str = _setting("tams", "tams, source-only, dann, ... or your own as FILE.py:NAME")
    preset: Literal["quick", "best", "paper"] | None = _setting(None, "quick on a CPU, best on a GPU")
    backbone: str | None = _setting(None, "a timm name, hf-hub:OWNER/NAME or a local folder", min_length=1)
    image_size: int | None = _setting(None, "pixels a side, rounded to whole patches", ge=2, le=1024)
    steps: int | None = _setting(None, "fine-tuning steps; schedules scale with it", ge=0, le=10**7)
    batch_size: int = _setting(16, "images of each domain in a step, over all processes", ge=2, le=4096)
    lr: float | None = _setting(
        None, "peak learning rate; by default set from how far features move", gt=0, le=100
    )
    time: Seconds | None = _setting(None, "fit the whole run into this time, such as 20m", gt=0)
    seed: int = _setting(0, "seed of every random choice", ge=0, lt=2**32)
    init: str | None = _setting(
        None, "start from this saved run, or your own timm folder, hf-hub:OWNER/NAME or file of weights"
    )
    teacher: str | None = _setting(None, "start from any classifier's predictions on the target, as FILE.csv")
    labelled_target: str | tuple[str, ...] | None = _setting(
        None, "a few labelled target images, left out of every score; may be repeated"
    )
    unknown: bool | None = _setting(
        None, "answer `unknown` for images of no source class; by default if the --init model does"
    )
    expect_unknown: bool = _setting(False, "--unknown for a target known to hold many; finds more, and errs more")
    flip: bool | None = _setting(None, "mirror images at random; by default unless the regime is full")
    colour: bool | None = _setting(None, "change colours at random; by default unless colour carries the class")

    # The model that a run starts from
    classes: tuple[str, ...] | None = _setting(None, "the classes of your own model, in the order of its outputs")
    architecture: str | None = _setting(None, "the timm name of a file of weights; by default --backbone")
    input_size: int | None = _setting(
        None, "pixels a side that your own model takes; by default --image-size, or its own", ge=2, le=1024
    )
    keep_architecture: bool | None = _setting(
        None, "train the --init model itself, not a new student; by default for a run or a standard transformer"
    )
    replay: bool = _setting(True, "keep the labels that the --init run's targets had")

    # The machine
    device: str = _setting("auto", "auto, cpu, cuda, cuda:N or mps")
    precision: Precision = _setting("auto", "auto is bfloat16 where the device is fast at it")
    compile: bool | None = _setting(None, "torch.compile the step; by default for long CUDA runs")
    splits: int = _setting(1, "pieces to run a batch in; doubled when GPU memory runs out", ge=1, le=10_000)
    checkpoint_every: Seconds = _setting(120.0, "seconds between checkpoints", ge=0)
    report: bool = _setting(True, "write report.html")
    tensorboard: bool = _setting(False, "also log to RUN/tensorboard")

    # The recipe
    regime: Regime | None = _setting(
        None,
        "train a head alone, the upper blocks, or everything; by default from how well the features carry over",
    )
    source_share: float | None = _setting(
        None, "share of the steps that first train on the source alone", ge=0, lt=1
    )
    align: bool | None = _setting(None, "push the teacher's pseudo-labels towards equally common classes")
    head: Literal["zero", "probe", "adapted"] = _setting(
        "adapted", "the head that fine-tuning starts from: zeros, fitted to the source, or to both domains"
    )
    advisers: tuple[str, ...] | None = _setting(
        None, "further frozen backbones, as NAME or NAME@SIZE, that help to label the target"
    )
    advised_images: int | None = _setting(
        None, "most target images that advisers see, the doubtful first; by default 1000 in quick", ge=1
    )
    class_mix: Literal["estimate", "uniform"] = _setting("estimate", "the target's class proportions")
    choose: bool = _setting(True, "choose the final model without labels; otherwise keep the last student")
    looks: int = _setting(1, "times during training that the student becomes a candidate", ge=1, le=100)
    max_images: int | None = _setting(4000, "most images of a domain to train on; all are predicted", ge=16)

    # The objective
    attention: Literal["cross", "gated", "self"] = _setting("self", "the last block's attention")
    target_view: Literal["masked", "whole"] = _setting("masked", "the target images that Eq. 2, 7 and 8 read")
    source_weight: float = _setting(1.0, "weight of source classification (Eq. 1)", ge=0)
    adversarial_weight: float = _setting(0.0, "weight of the global adversarial term (Eq. 2)", ge=0)
    distillation_weight: float = _setting(1.0, "weight of masked self-distillation (Eq. 3)", ge=0)
    reconstruction_weight: float = _setting(0.0, "weight of masked image modelling (Eq. 5)", ge=0)
    cross_weight: float = _setting(0.1, "weight of the cross-attention term (Eq. 6) in cross mode", ge=0)
    patch_weight: float = _setting(0.0, "weight of the patch adversarial term (Eq. 7)", ge=0)
    information_weight: float | None = _setting(None, "weight of mutual information (Eq. 8)", ge=0)
    transfer_weight: float = _setting(1.0, "multiplies the adaptation terms of methods other than tams", ge=0)
    threshold: float = _setting(0.5, "confidence that a teacher's label needs", ge=0, le=1)
    ema: float = _setting(0.9, "decay of the teacher's moving average", ge=0, le=1)
    neighbours: int | None = _setting(
        None, "most similar target images that may refine a teacher's label", ge=0, le=1000
    )
    discriminator_dropout: float = _setting(0.5, "dropout in the domain discriminators", ge=0, lt=1)

    # Masks
    mask_ratio: float | None = _setting(None, "share of patches hidden from the student", ge=0, lt=1)
    mask_strategy: Literal["random", "block", "square"] = _setting("random", "shape of the hidden region")
    mask_cell: Annotated[Literal[16, 32], BeforeValidator(lambda v: int(v) if v in ("16", "32") else v)] = (
        _setting(16, "16 hides single patches, 32 hides cells of two by two")
    )
    mask_tokens: Literal["first", "last"] = _setting("last", "the block at which mask tokens join the image")
    mask_source: bool = _setting(True, "hide patches of source images too, which saves their arithmetic")

    # The optimiser
    optimiser: Literal["adamw", "sgd"] = _setting("adamw", "sgd has momentum 0.9")
    backbone_rate: float = _setting(1.0, "the backbone's learning rate as a multiple of lr", ge=0, le=10_000)
    term_rate: float = _setting(30.0, "the same for discriminators, decoder and mask token", ge=0, le=10_000)
    frozen_share: float | None = _setting(
        None, "share of the backbone's blocks, from the input, left frozen", ge=0, lt=1
    )
    weight_decay: float = _setting(0.0, "weight decay", ge=0, le=100)
    warmup: float = _setting(0.1, "share of the steps over which the rate rises from zero", ge=0, le=1)
    clip: float = _setting(1.0, "largest gradient norm", gt=0)

    _split_classes = field_validator("classes", mode="before")(_names)

    @property
    def learns_from_teacher(self) -> bool:
        """Without a source, the recipe takes an initial model for its teacher. Other methods do not."""
        return self.teacher is not None or (self.method == "tams" and self.head == "adapted")

    @field_validator("*", mode="before")
    @classmethod
    def _no_thousands_point(cls, value: Any, info: ValidationInfo) -> Any:
        """Half the world writes five thousand as 5.000, which pydantic would take for five."""
        kind = cls.model_fields[str(info.field_name)].annotation
        if int in (kind, *get_args(kind)) and isinstance(value, str) and "." in value:
            raise ValueError("write a whole number without a point")
        return value


# Settings that may change when a run is resumed, because they do not change what it learns.
OPERATIONAL = frozenset({"device", "compile", "splits", "checkpoint_every", "report", "tensorboard"})
