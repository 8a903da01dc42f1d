"""The model that a run started from."""

import copy

import torch

from tams.data.unknown import with_unknown
from tams.features.linear import Head
from tams.features.open_set import with_silent_row
from tams.models.backbones import create_network
from tams.models.network import Network
from tams.pipeline.starting import is_model, load_start
from tams.runs.run import Run
from tams.runtime.errors import InputError


def backbone_changed(run: Run) -> bool:
    """False where the kept model is only a new head on the frozen backbone."""
    return not torch.equal(run.evidence.target_before, run.evidence.target_after)


def network_before(run: Run) -> Network:
    """The source-only model, or the one that the run started from. It may have to be downloaded again."""
    settings, head = run.settings, Head(**run.evidence.head_before)
    if settings.teacher is not None:
        return _teacher(run).to(run.model.hardware.device)
    if not backbone_changed(run):
        network = copy.deepcopy(run.model.network)
    elif settings.init is None:
        network = create_network(str(settings.backbone), len(run.classes), settings.image_size)
    else:
        network = load_start(settings.init, settings).network
        # The row of `unknown`, which comes last, may have been added or learnt anew.
        if not torch.equal(network.head.weight[: len(head.bias) - 1], head.weight[:-1]):
            raise InputError(f"{settings.init} no longer holds the model that this run started from.")
    if network.width != head.weight.shape[1]:
        raise InputError(f"{settings.backbone} is no longer the backbone that this run started from.")
    network.set_head(*head)
    return network.to(run.model.hardware.device).eval()


def _teacher(run: Run) -> Network:
    name = str(run.settings.teacher)
    if not is_model(name):
        raise InputError("Only its predictions were given.")
    model = load_start(name, run.settings)
    if with_unknown(model.classes)[0] == run.classes != model.classes:
        model.network.set_head(*with_silent_row(Head.of(model.network.head)))
    elif model.classes not in ([], run.classes) or model.network.head.out_features != len(run.classes):
        raise InputError(f"{name} no longer has this run's classes.")
    return model.network.eval()
