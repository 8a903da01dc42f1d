"""The pictures that need the network itself, made on a handful of a run's images."""

import copy
from dataclasses import dataclass, field

import numpy as np

from tams.data import decode
from tams.features.linear import Head
from tams.models.network import Network
from tams.models.transformer import Transformer
from tams.report.album import Album
from tams.report.attention import attention_distance
from tams.report.before import backbone_changed, network_before
from tams.report.heat import grad_cam
from tams.report.pictures import overlay
from tams.report.reconstruction import fit_decoder, reconstruct
from tams.report.transferability import Judge, fit_patch_probe, patch_transferability
from tams.runs.run import Run
from tams.runtime.errors import InputError
from tams.runtime.tensor_files import section

SHOWN, FOR_PROBES, FOR_DISTANCES = 6, 8, 2


@dataclass
class CloseUps:
    """Each list has a picture for each of `names`, or is empty where the picture cannot be made."""

    names: list[str]
    originals: np.ndarray
    has_tokens: bool
    heat: dict[str, list[tuple[np.ndarray, str]]] = field(default_factory=dict)  # by when, with the class shown
    distances: dict[str, np.ndarray] = field(default_factory=dict)
    transferability: list[np.ndarray] = field(default_factory=list)
    reconstructions: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    trained_discriminator: bool = False
    trained_decoder: bool = False
    why_no_before: str | None = None


def close_ups(run: Run, album: Album) -> CloseUps | None:
    """None if the images are gone."""
    evidence, network = run.evidence, run.model.network
    if not (shown := album.pixels("target", _telling_rows(run), network.image_size)):
        return None
    rows, pixels = list(shown), np.stack(list(shown.values()))
    made = CloseUps([evidence.target_names[row] for row in rows], pixels, isinstance(network, Transformer))

    models: dict[str, tuple[Network, np.ndarray]] = {}
    try:
        models["Before"] = network_before(run), evidence.probabilities_before[rows].argmax(1).numpy()
    except InputError as error:
        made.why_no_before = str(error).splitlines()[0]
    models["After"] = network, evidence.labels[rows].numpy()

    with run.model.hardware.autocast():
        for when, (model, labels) in models.items():
            seen = np.stack([decode(image, model.image_size) for image in pixels])
            maps = grad_cam(model, seen, labels).maps
            made.heat[when] = [
                (overlay(image, heat), run.classes[label])
                for image, heat, label in zip(pixels, maps, labels, strict=True)
            ]
            if isinstance(model, Transformer) and (when == "After" or backbone_changed(run)):
                made.distances[when] = attention_distance(model, seen[:FOR_DISTANCES])
        if isinstance(network, Transformer):
            _add_token_pictures(made, run, network, album, rows)
    return made


def _telling_rows(run: Run) -> list[int]:
    """Changed and unchanged predictions in turn, of as many classes as possible."""
    before = run.evidence.probabilities_before.argmax(1).tolist()
    labels, rows = run.evidence.labels[: len(before)].tolist(), list[int]()
    for turn in range(min(SHOWN, len(before))):
        seen = {labels[row] for row in rows}
        left = (row for row in range(len(before)) if row not in rows)
        rows.append(min(left, key=lambda row: (labels[row] in seen, (before[row] == labels[row]) != turn % 2)))
    return rows


def _add_token_pictures(made: CloseUps, run: Run, network: Transformer, album: Album, shown: list[int]) -> None:
    """With the discriminator and decoder that the run trained, or else with probes fitted to other images."""
    aids, settings, size = run.evidence.aids, run.settings, network.image_size
    others = [row for row in range(len(run.evidence.labels))[: SHOWN + FOR_PROBES] if row not in shown]
    target = np.stack(list(album.pixels("target", others[:FOR_PROBES], size).values()) or list(made.originals))
    network = copy.deepcopy(network)  # the run's model must not keep the aids

    judge: Judge | None = None
    discriminator = section(aids, "patch_discriminator.")
    if discriminator and (settings.patch_weight > 0 or network.gated):
        trained = copy.deepcopy(network.add_patch_discriminator(gated=network.gated)).cpu().eval()
        trained.load_state_dict(discriminator)
        judge, made.trained_discriminator = trained, True
    elif source := album.pixels("source", range(FOR_PROBES), size):
        judge = fit_patch_probe(network, np.stack(list(source.values())), target)
    if judge is not None:
        maps = patch_transferability(network, made.originals, judge)
        made.transferability = [
            overlay(image, weights, "viridis", smooth=False)
            for image, weights in zip(made.originals, maps, strict=True)
        ]

    if decoder := section(aids, "decoder."):
        network.mask_token.data.copy_(aids["mask_token"])
        network.early_mask_tokens = settings.mask_tokens == "first"
        made.trained_decoder = True
    masked, filled = reconstruct(
        network, made.originals, Head(**decoder) if decoder else fit_decoder(network, target)
    )
    made.reconstructions = list(zip(masked, filled, strict=True))
