"""Each method's own loss, with its weight, against the published formula written out in loops."""

import itertools
import math
from contextlib import ExitStack

import numpy as np
import pytest
import timm
import torch
from scipy.special import expit, softmax
from scipy.stats import entropy
from toys import tiny_model

from tams.config.plan import Plan
from tams.config.settings import Settings
from tams.methods import METHODS, Setup
from tams.models.backbones import wrap
from tams.terms import Batch, ConditionalAdversarial, Step, View

IMAGES, CLASSES, REMEMBERED = 6, 3, 20
LABELS, PROGRESS, REVERSAL = [0, 1, 2, 0, 1, 0], 0.05, 0.7


class Case:
    """A method and one batch. `fs`, `ft`, `ps` and `pt` are the source's and target's features and softmax."""

    def __init__(self, method, model=None, zero_head=False, class_mix=None):
        self.network = wrap(model or tiny_model(), 32).eval()
        torch.manual_seed(1)
        source, target = torch.rand(2, IMAGES, 3, 4, 4).repeat_interleave(8, 3).repeat_interleave(8, 4)
        # Centred and spread out, so that predictions differ in class and in confidence.
        head, features = self.network.head, self.network(torch.cat([source, target])).features.detach()
        head.weight.data = torch.randn_like(head.weight) * (not zero_head) / features.std(0).norm() * 3
        head.bias.data = -head.weight.data @ features.mean(0)

        settings = Plan.of(Settings(discriminator_dropout=0, transfer_weight=2), "light", "tiny", 32)
        self.phases = METHODS[method](Setup(settings, self.network, CLASSES, REMEMBERED, class_mix=class_mix))
        self.terms = {n: term for p in self.phases for u in p.updates for n, term in u.terms.items()}
        schedule = torch.tensor([PROGRESS, REVERSAL])
        self.batch = Batch(
            source, torch.tensor(LABELS), None, target, target, torch.arange(IMAGES), None, *schedule
        )
        self.step = Step(
            self.network, self.batch, {"source": self.network(source), "target": self.network(target)}
        )
        self.fs, self.ft = (numbers(self.step[view].features) for view in (View.SOURCE, View.TARGET))
        self.ls, self.lt = (numbers(self.step[view].logits) for view in (View.SOURCE, View.TARGET))
        self.ps, self.pt = softmax(self.ls, 1), softmax(self.lt, 1)

    def term(self, name):
        return self.terms[name][1]

    def check(self, name, weight, expected):
        assert self.terms[name][0] == 2 * weight
        assert expected != 0
        assert self.term(name)(self.step).item() == pytest.approx(expected, rel=2e-3, abs=1e-6)

    def fill_memory(self, name):
        """The batch, and random rows for all but two of the other images. Returns features and scores."""
        term, rows = self.term(name), slice(IMAGES, REMEMBERED - 2)
        with torch.no_grad():
            term.remember(self.step)
        pool = np.concatenate([self.fs, self.ft])
        features = unit(pool + 0.5 * pool.std(0) * np.random.default_rng(0).normal(size=pool.shape))
        term.features[rows], term.seen[rows] = torch.tensor(features), 1
        term.scores[rows] = torch.tensor(np.concatenate([self.ps, self.pt]))
        return np.concatenate([unit(self.ft), features]), numbers(term.scores[:-2])


def numbers(tensor):
    return tensor.detach().double().numpy()


def through(module, rows):
    return numbers(module(torch.tensor(np.array(rows), dtype=torch.float32)))


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def gaussians(*batches):
    rows = np.concatenate(batches)
    typical = np.mean([((a - b) ** 2).sum() for a, b in itertools.combinations(rows, 2)])
    return lambda a, b: np.mean([math.exp(-((a - b) ** 2).sum() / (typical * 2.0**p)) for p in range(-2, 3)])


def on_predictions(a, b):
    return math.exp(-((a - b) ** 2).sum() / 1.68)


def unbiased_mmd(kernel, source, target):
    within = (np.mean([kernel(*pair) for pair in itertools.permutations(rows, 2)]) for rows in (source, target))
    return sum(within) - 2 * np.mean([kernel(a, b) for a in source for b in target])


def biased_mmd(kernel, ours, theirs):
    pairs = [(ours, ours), (theirs, theirs), (ours, theirs)]
    return np.dot([np.mean([kernel(a, b) for a in left for b in right]) for left, right in pairs], [1, 1, -2])


def domain_cross_entropy(source, target):
    return -(np.log(expit(source)).mean() + np.log(expit(-target)).mean()) / 2


def centroid_labels(features, scores, batch):
    centres = unit(np.array([np.average(features, 0, scores[:, k]) for k in range(CLASSES)]))
    first = (features @ centres.T).argmax(1)
    centres = {k: unit(features[first == k].mean(0)) for k in set(first)}
    return [max(centres, key=lambda k: centres[k] @ row) for row in batch]


def test_ddc():
    case = Case("ddc")
    case.check("discrepancy", 0.25, unbiased_mmd(np.dot, unit(case.fs), unit(case.ft)))


def test_dan():
    case = Case("dan")
    case.check("discrepancy", 5, unbiased_mmd(gaussians(case.fs, case.ft), case.fs, case.ft))


def test_a_class_that_the_target_lacks_is_not_aligned():
    case = Case("dan", class_mix=torch.tensor([0.5, 0.5, 0]))
    present = case.fs[np.array(LABELS) != 2]
    case.check("discrepancy", 5, unbiased_mmd(gaussians(case.fs, case.ft), present, case.ft))


def test_jan():
    case = Case("jan")
    on_features = gaussians(case.fs, case.ft)
    source, target = list(zip(case.fs, case.ps, strict=True)), list(zip(case.ft, case.pt, strict=True))
    joint = unbiased_mmd(lambda a, b: on_features(a[0], b[0]) * on_predictions(a[1], b[1]), source, target)
    case.check("discrepancy", 5, REVERSAL * joint)


def test_minent():
    case = Case("minent")
    case.check("entropy", 0.1, entropy(case.pt, axis=1).mean())


def test_bnm():
    case = Case("bnm")
    case.check("nuclear_norm", 1, -np.sqrt(np.linalg.eigvalsh(case.pt.T @ case.pt)).sum() / IMAGES)


def test_bnm_has_a_finite_gradient_at_a_zero_head():
    case = Case("bnm", zero_head=True)
    case.term("nuclear_norm")(case.step).backward()
    assert case.network.head.weight.grad.isfinite().all()


@pytest.mark.parametrize("projected", [False, True])
def test_cdan(projected, monkeypatch):
    if projected:
        monkeypatch.setattr(f"{ConditionalAdversarial.__module__}.LARGEST_OUTER_PRODUCT", 0)
    case = Case("cdan")
    term, halves = case.term("adversarial"), []
    for sign, features, predictions in ((1, case.fs, case.ps), (-1, case.ft, case.pt)):
        joint = [np.outer(p, f).ravel() for f, p in zip(features, predictions, strict=True)]
        if projected:
            joint = (features @ numbers(term.feature_map)) * (predictions @ numbers(term.class_map)) / 32
        losses = -np.log(expit(sign * through(term.discriminator, joint)))
        halves.append(np.average(losses, weights=1 + np.exp(-entropy(predictions, axis=1))))
    case.check("adversarial", 1, np.mean(halves))


def two_classifiers(case, features, logits):
    offset = through(case.term("disagreement").pair.offset, features)
    return softmax(logits + offset, 1), softmax(logits - offset, 1)


@pytest.mark.parametrize("zero_head", [False, True])
def test_mcd(zero_head):
    case = Case("mcd", zero_head=zero_head)
    first, second = two_classifiers(case, case.ft, case.lt)
    case.check("disagreement", 0.5, np.abs(first - second).mean())
    case.check("balance", 0.01, -np.log([first.mean(0), second.mean(0)]).mean())
    both = [-np.log(p[range(IMAGES), LABELS]).mean() for p in two_classifiers(case, case.fs, case.ls)]
    assert case.term("source")(case.step).item() == pytest.approx(np.mean(both), rel=1e-4)
    game = [(u.trains, {n: weight for n, (weight, _) in u.terms.items()}) for u in case.phases[0].updates]
    assert game == [
        (("backbone", "head", "terms"), {"source": 1, "balance": 0.02}),
        (("head", "terms"), {"source": 1, "balance": 0.02, "disagreement": -1}),
        *[(("backbone",), {"disagreement": 1})] * 4,
    ]


def test_swd():
    case = Case("swd")
    first, second = two_classifiers(case, case.ft, case.lt)
    torch.manual_seed(0)
    directions = unit(numbers(torch.randn(CLASSES, 128)).T)
    torch.manual_seed(0)
    case.check("disagreement", 0.5, np.mean([(np.sort(first @ d) - np.sort(second @ d)) ** 2 for d in directions]))


def test_shot():
    case = Case("shot")
    assert case.term("pseudo_labels")(case.step) == 0, "nothing is remembered yet"
    features, scores = case.fill_memory("pseudo_labels")
    assert scores[:IMAGES] == pytest.approx(case.pt, abs=1e-5)
    labels = centroid_labels(features, scores, case.ft)
    case.check("pseudo_labels", 0.3, -np.log(case.pt[range(IMAGES), labels]).mean())
    case.check("information", 1, entropy(case.pt, axis=1).mean() - entropy(case.pt.mean(0)))


def test_atdoc():
    case = Case("atdoc")
    assert case.term("pseudo_labels")(case.step) == 0, "nothing is remembered yet"
    features, scores = case.fill_memory("pseudo_labels")
    assert scores[:IMAGES] == pytest.approx(case.pt**2 / (case.pt**2).sum(0), abs=1e-5)
    votes = [
        scores[[row for row in np.argsort(-features @ own) if row != image][:5]].mean(0)
        for image, own in enumerate(case.ft)
    ]
    losses = [-math.log(p[vote.argmax()]) for p, vote in zip(case.pt, votes, strict=True)]
    case.check("pseudo_labels", 0.2, PROGRESS * np.average(losses, weights=np.max(votes, 1)))


def test_alda():
    case = Case("alda")
    discriminator = case.term("correction").discriminator

    def corrected(features, prediction):
        noise = expit(through(discriminator, features))
        confusion = np.where(np.eye(CLASSES), noise, (1 - noise) / (CLASSES - 1))
        return confusion[:, prediction.argmax()]

    def mistake(label, wanted):
        return -(wanted * np.log(label) + (1 - wanted) * np.log(1 - label)).sum()

    mistakes = [mistake(corrected(f, p), np.eye(3)[y]) for f, p, y in zip(case.fs, case.ps, LABELS, strict=True)]
    confident = [(corrected(f, p), p) for f, p in zip(case.ft, case.pt, strict=True) if p.max() > 0.9]
    assert 0 < len(confident) < IMAGES
    mistakes += [mistake(label, (1 - np.eye(3)[p.argmax()]) / 2) for label, p in confident]
    regulariser = -np.log(softmax(through(discriminator, case.fs), 1)[range(IMAGES), LABELS]).mean()
    unhinged = np.mean([label @ (1 - p) / CLASSES for label, p in confident])
    case.check("correction", 1, np.mean(mistakes) + regulariser + REVERSAL * unhinged)


def embedded(network, images):
    return network.model._pos_embed(network.model.patch_embed(network.normalise(images)))


def heads(block, tokens):
    """Queries, keys and values of one image, each (heads, tokens, head size)."""
    return block.attn.qkv(block.norm1(tokens)).view(len(tokens), 3, 2, -1).permute(1, 2, 0, 3)


def attend_and_finish(block, row, query, keys, values, weights=1):
    attention = (query[:, None] @ keys.mT * block.attn.scale).softmax(-1) * weights
    row = row + block.attn.proj((attention @ values).flatten())
    return row + block.mlp(block.norm2(row))


def test_tvt():
    case = Case("tvt")
    network, (first, last), domains = case.network, case.network.model.blocks, []
    for images, features in ((case.batch.source, case.fs), (case.batch.target, case.ft)):
        for tokens, expected in zip(first(embedded(network, images)), features, strict=True):
            queries, keys, values = heads(last, tokens)
            domains.append(numbers(network.patch_discriminator(keys[:, 1:])))
            bits = entropy([expit(domains[-1]), expit(-domains[-1])], base=2)
            weights = torch.tensor(np.c_[[1, 1], bits][:, None]).float()
            row = attend_and_finish(last, tokens[0], queries[:, 0], keys, values, weights)
            assert numbers(network.model.norm(row)) == pytest.approx(expected, abs=1e-5)
    case.check("patch", 0.01, domain_cross_entropy(*np.split(np.array(domains), 2)))
    judged = (through(case.term("adversarial").discriminator, rows) for rows in (case.fs, case.ft))
    case.check("adversarial", 0.1, domain_cross_entropy(*judged))
    case.check("information", 0.1 / math.log(2), entropy(case.pt, axis=1).mean() - entropy(case.pt.mean(0)))


def test_ssrt_draws_one_of_three_blocks_and_one_of_two_directions():
    case = Case("ssrt", tiny_model(depth=3))
    model, strength, possible = case.network.model, math.sin(math.pi / 4), []
    for block in range(3):
        tokens = model.blocks[:block](embedded(case.network, case.batch.target))
        nudged = tokens + 0.3 * strength * (tokens[range(IMAGES)[::-1], :] - tokens)
        other = softmax(numbers(model.forward_head(model.norm(model.blocks[block:](nudged)))), 1)
        for p, q in ((case.pt, other), (other, case.pt)):
            possible.append(strength * entropy(p, q, axis=1)[p.max(1) > 0.4].mean())
    torch.manual_seed(0)
    drawn = np.array([case.term("refinement")(case.step).item() for _ in range(30)])
    matches = np.isclose(drawn[:, None], possible, rtol=1e-3)
    assert matches.any(1).all() and matches.any(0).all()
    assert case.terms["refinement"][0] == 2 * 0.2


def test_ssrts_discriminator_gets_its_whole_gradient_and_the_encoder_a_tenth():
    case = Case("ssrt")
    term, features = case.term("adversarial"), [case.step[view].features for view in (View.SOURCE, View.TARGET)]
    source, target = (term.discriminator(rows).sigmoid() for rows in features)
    both = -source.log().mean() - (1 - target).log().mean()
    read = [term.discriminator[0].weight, features[1]]
    plain = torch.autograd.grad(both, read)
    found = torch.autograd.grad(case.terms["adversarial"][0] / 2 * term(case.step), read)
    torch.testing.assert_close(found, (plain[0], -0.1 * REVERSAL * plain[1]))


def test_cdtrans():
    case = Case("cdtrans")
    labels = centroid_labels(*case.fill_memory("pairs"), case.ft)
    similarity = unit(case.ft) @ unit(case.fs).T
    pairs = set(enumerate(similarity.argmax(1))) | {(t, s) for s, t in enumerate(similarity.argmax(0))}
    kept, losses = [(t, s) for t, s in pairs if labels[t] == LABELS[s]], []
    assert 0 < len(kept) < len(pairs)
    for t, s in kept:
        both = embedded(case.network, torch.stack([case.batch.source[s], case.batch.target[t]]))
        row = both[1, 0]
        for block in case.network.model.blocks:
            row = attend_and_finish(block, row, heads(block, both[0])[0][:, 0], *heads(block, both[1])[1:])
            both = block(both)
        teacher = softmax(numbers(case.network.head(case.network.model.norm(row))))
        losses.append(-math.log(case.pt[t, LABELS[s]]) - teacher @ np.log(case.pt[t]))
    case.check("pairs", 1, np.mean(losses))


def test_dcan():
    torch.manual_seed(0)
    case = Case("dcan", timm.create_model("resnet10t", num_classes=CLASSES, channels=(8, 8, 16, 32)))
    term, model = case.term("alignment"), case.network.model
    assert numbers(term.conditioned(case.step)[0]) == pytest.approx(case.fs, abs=1e-5), "it starts as the identity"

    for parameter in term.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    gates = dict(zip((model.layer1, model.layer2, model.layer3, model.layer4), term.attention, strict=True))

    def gate(stage, _, maps):
        return torch.einsum("bchw,bc->bchw", maps, 2 * gates[stage](maps.mean((2, 3))).sigmoid())

    with ExitStack() as hooks:
        for stage in gates:
            hooks.enter_context(stage.register_forward_hook(gate))
        gated = numbers(case.network(case.batch.source).features)
    features = gated + through(term.feature_correction, gated)
    logits = through(case.network.head, features)
    predictions = softmax(logits + through(term.logit_correction, logits), 1)

    expected = unbiased_mmd(gaussians(features, case.ft), features, case.ft)
    expected += unbiased_mmd(on_predictions, predictions, case.pt)
    for rows in np.arange(CLASSES)[:, None] == LABELS:
        expected += biased_mmd(gaussians(features, case.fs), features[rows], case.fs[rows]) / CLASSES
        expected += biased_mmd(on_predictions, predictions[rows], case.ps[rows]) / CLASSES
    case.check("alignment", 1.5, expected)
    case.check("entropy", 0.1, entropy(case.pt, axis=1).mean())
