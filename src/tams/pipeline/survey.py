"""Finding out what kind of task this is, from frozen embeddings and without target labels."""

from dataclasses import dataclass

from tams.config.presets import Backbone
from tams.config.settings import Regime
from tams.data import findings
from tams.features.diagnosis import Diagnosis, diagnose, probe_skill
from tams.features.linear import fit_head
from tams.features.self_training import ENOUGH_AGREEMENT
from tams.features.support import agreement
from tams.pipeline.backbones import Backbones
from tams.pipeline.splits import SAMPLE_SHARE, TRIAL_IMAGES, TRIAL_SHARE, Splits
from tams.runtime import processes
from tams.runtime.console import say

# Support from which a head is all that is needed, and from which the features are worth keeping nearly whole.
AMPLE_SUPPORT, FAIR_SUPPORT = 0.9, 0.6
# Full training has sizes of its own: the first for images that are no larger, else the first that shows the class.
TRAINING_SIZES = (70, 84, 126)
# The share of a probe's skill that a change to the images has to leave, to count as harmless.
HARMLESS = 0.85


def native_side(splits: Splits) -> int:
    """The side of a typical image, in whichever domain has the smaller ones."""
    medians = (findings.sizes(images.refs).get("median") for images in (splits.labelled, splits.target))
    return min(round((width * height) ** 0.5) for width, height in filter(None, medians))


@dataclass(frozen=True)
class Survey:
    """Questions to a frozen backbone. Each embeds what it needs, so every process has to ask."""

    backbone: Backbone
    splits: Splits
    backbones: Backbones

    def diagnose(self) -> Diagnosis:
        frozen = self.backbones.embed_splits(self.backbone.spec, self.splits)
        return processes.on_main(lambda: diagnose(self.splits.examples(frozen.source), frozen.target))

    def regime(self, diagnosis: Diagnosis) -> Regime:
        if diagnosis.support >= AMPLE_SUPPORT:
            return "frozen"
        # Small images lose nothing at the size of full training, and look like nothing that a backbone knows.
        if diagnosis.support < FAIR_SUPPORT or native_side(self.splits) <= TRAINING_SIZES[0]:
            return "full"
        # Light training draws neighbours together, which blurs classes that are not clusters.
        return "light" if diagnosis.clusters else "frozen"

    def is_sound(self, adviser: Backbone, diagnosis: Diagnosis) -> bool:
        """False for an adviser that is lost in the target."""
        splits, first = self.splits, range(len(self.splits.target))[:TRIAL_IMAGES]
        samples = splits.head_images(TRIAL_SHARE), splits.target.subset(first)
        source, target = (self.backbones.embed(adviser.spec, images, "a sample") for images in samples)
        logits = processes.on_main(lambda: fit_head(splits.examples(source))(target))
        if not (sound := agreement(logits, diagnosis.probe[:TRIAL_IMAGES]) >= ENOUGH_AGREEMENT):
            say(f"Not consulting {adviser.name}: on a sample it agrees too little with the student.")
        return sound

    def smallest_telling_size(self) -> Backbone:
        """The backbone at the smallest size for training at which it still tells the source's classes apart."""
        native = native_side(self.splits)
        for size in TRAINING_SIZES[native > TRAINING_SIZES[0] :]:
            if size >= self.backbone.size:
                break
            spec = self.backbones.load(self.backbone.at(size).spec, or_own_size=True)
            if size >= native or self.skill(spec) >= HARMLESS * self.skill(self.backbone.spec):
                return self.backbone.at(self.backbones.network(spec).image_size)
        return self.backbone

    def needs_colour(self, student: Backbone) -> bool:
        return self.skill(student.spec, grey=True) < HARMLESS * self.skill(student.spec)

    def skill(self, spec: str, grey: bool = False) -> float:
        """A probe's skill on a sample of the source."""
        sample = self.splits.head_images(SAMPLE_SHARE)
        features = self.backbones.embed(spec, sample, "a sample", grey)
        return processes.on_main(lambda: probe_skill(self.splits.examples(features)))
