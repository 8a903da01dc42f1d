"""Generated miniatures of the standard data sets, and the variants of a target."""

import numpy as np
import pytest
from toys import CLASSES, make_domain

from tams import InputError
from tams.data import read_labelled
from tams.experiments.layouts import Copy
from tams.experiments.shifts import Shift, draw

VEHICLES = dict(zip(("bus", "train", "truck"), CLASSES.values(), strict=True))


@pytest.mark.parametrize(
    ("name", "folders", "domains"),
    [
        ("office31", ["amazon/images", "dslr/images", "webcam"], ["amazon", "dslr", "webcam"]),
        ("office-home", ["Art", "Clipart", "Product", "Real World"], ["Art", "Clipart", "Product", "Real World"]),
        ("Office-Home", ["OfficeHome/art", "OfficeHome/real_world"], ["Art", "Real World"]),
        ("pacs", ["PACS/kfold/photo", "PACS/kfold/art_painting"], ["art_painting", "photo"]),
        ("mine", ["night", "day", ".cache"], ["day", "night"]),
    ],
)
def test_domains_are_found(name, folders, domains, tmp_path):
    for folder in folders:
        make_domain(tmp_path / folder, per_class=1)
    copy = Copy(name, tmp_path)
    assert list(copy.paths) == domains
    assert len(copy.tasks([])) == len(domains) * (len(domains) - 1)
    assert [copy.read(domain).classes for domain in domains] == [list(CLASSES)] * len(domains)
    assert len(copy.differences) == (0 if name == "mine" else len(domains))


def test_office_home_says_what_differs(tmp_path, command, rows, capsys):
    for seed, folder in enumerate(["Art", "Real_World"]):
        make_domain(tmp_path / "data" / folder, per_class=2, seed=seed)
    assert command("benchmark", "office-home", tmp_path / "data", "--methods", "tvt", "--tasks", "R:A") == 0
    table = capsys.readouterr().out
    assert "lacks Clipart, Product" in table
    assert "Art has 6 images in 3 classes; the public set has 2,427 in 65" in table
    assert [(row["Method"], "R→A" in row) for row in rows("results.csv")] == [("tvt", True)]


def test_visda_is_scored_by_the_mean_over_classes(tmp_path, command, rows):
    for split in ("train", "validation"):
        folder = make_domain(tmp_path / "data" / split, 4, split == "validation", VEHICLES)
        (folder / "image_list.txt").write_text("bus/0.png 0\n")
    # Three of the five trucks look like buses, so the classes differ in size and accuracy.
    for index in range(3):
        (folder / "bus" / f"{index}.png").rename(folder / "truck" / f"bus-{index}.png")
    assert command("benchmark", "visda", tmp_path / "data", "--methods", "dan") == 0
    ((table,), (run,)) = rows("results.csv"), rows("results-runs.csv")
    assert float(table["T→V"]) == pytest.approx(np.mean([float(table[name]) for name in VEHICLES]), abs=0.01)
    assert run["headline"] == run["mean_class_accuracy"] != run["accuracy"]


def test_domainnet_adapts_on_train_and_scores_on_test(tmp_path, command, rows):
    for seed, domain in enumerate(["painting", "real"]):
        classes = {name: colour for name, colour in CLASSES.items() if (domain, name) != ("painting", "green")}
        make_domain(tmp_path / "data" / domain, per_class=4, classes=classes, seed=seed)
        for split, images in (("train", range(3)), ("test", [3])):
            lines = [f"{domain}/{c}/{i}.png {list(CLASSES).index(c)}\n" for c in classes for i in images]
            (tmp_path / "data" / f"{domain}_{split}.txt").write_text("".join(lines))
    assert command("benchmark", "domainnet", tmp_path / "data", "--methods", "minent") == 0
    runs = [(run["task"], run["candidate_images"], run["images"]) for run in rows("results-runs.csv")]
    assert runs == [("P→R", "9", "3"), ("R→P", "6", "2")]
    # A model of painting has never seen green.
    assert [float(run["accuracy"]) for run in rows("results-runs.csv")] == pytest.approx([2 / 3, 1])


@pytest.mark.parametrize("task", ["day", "day:day", "d:night", "day:noon", "day:night:dusk"])
def test_a_task_must_name_two_domains(task, tmp_path):
    for domain in ("day", "dusk", "night"):
        (tmp_path / domain).mkdir()
    with pytest.raises(InputError, match="domain"):
        Copy("mine", tmp_path).tasks([task])


def test_the_wrong_folder_is_told_what_was_expected(tmp_path):
    with pytest.raises(InputError, match=r"Expected clipart_train\.txt"):
        Copy("domainnet", tmp_path)


def test_the_variants_follow_their_written_draw():
    y, k = np.repeat(np.arange(10), np.arange(20, 40, 2)), 10
    r = np.random.default_rng(3)
    o = r.permutation(k)
    tail = [r.permutation(np.where(y == c)[0])[: max(1, round(29 * 20 ** (-i / 9)))] for i, c in enumerate(o)]
    assert draw("long-tail", y, k, 3).tolist() == np.concatenate(tail).tolist()
    assert set(y[draw("third", y, k, 3)]) == set(o[:3])
    assert set(y[draw("three", y, k, 3)]) == set(o[-3:])
    r = np.random.default_rng(3)
    r.permutation(k)
    assert draw("fifty", y, k, 3).tolist() == r.permutation(len(y))[:50].tolist()


def test_a_variant_is_drawn_by_path_but_its_order_tells_training_nothing(source, target):
    shift = Shift(read_labelled(source), read_labelled(target))
    tail = shift.variant("long-tail", 0).target.images
    paths = sorted(map(str, target.rglob("*.png")))
    assert set(tail.names) == {paths[row] for row in draw("long-tail", np.repeat(range(3), 8), 3, 0)}
    assert tail.digests == sorted(tail.digests)
    same = shift.variant("same-domain", 0)
    assert sorted(same.source.images.digests + same.target.images.digests) == shift.source.images.digests
