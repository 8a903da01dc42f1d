"""review.html in a real browser."""

import shutil
from dataclasses import replace

import pytest
import torch
from playwright.sync_api import expect, sync_playwright

import tams
from tams.review.reading import read_labels
from tams.review.sheet import write_review
from tams.runs.answers import NONE, Answers

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

ODD = ["</script><img src=x onerror=alert(1)>", '=HYPERLINK("x"), {{ 1 }}', "猫 🐈 Éclair", "W" * 120, "<!--"]
NAMES = ODD + [f"class {number}" for number in range(345 - len(ODD))]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser):
    """A page that must stay offline and raise no complaint."""
    complaints = []

    def open_page(file, **screen):
        page = browser.new_context(**screen).new_page()
        page.on(
            "request", lambda r: r.url.startswith(("data:", "blob:", file.as_uri())) or complaints.append(r.url)
        )
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.goto(file.as_uri())
        return page

    yield open_page
    assert not complaints


def saved(page, path):
    with page.expect_download() as download:
        page.keyboard.press("Control+s")
    download.value.save_as(path)
    return path


def test_label_by_keyboard_reload_save_and_refine(misled, opened, rows_of, tmp_path):
    rows = rows_of(misled.path / "review.csv")
    truth = [misled.classes.index(row["path"].split("/")[-2]) for row in rows]
    page = opened(shutil.copy(misled.path / "review.html", tmp_path / "mailed.html"))
    assert page.locator("#classes img").count() == 9
    for place in range(3):
        assert page.locator(".guess").count() == (rows[place]["reason"] == "typical")
        page.keyboard.press(str(truth[place] + 1))
    for key in ("1", "ArrowLeft", "-", "ArrowRight"):
        page.keyboard.press(key)
    page.keyboard.down(str(truth[5] + 1))
    page.keyboard.down(str(truth[5] + 1))  # held
    page.keyboard.up(str(truth[5] + 1))

    page.reload()
    expect(page.locator("#count")).to_have_text("5 labelled, 1 skipped")
    for label in truth[6:18]:
        page.keyboard.press(str(label + 1))

    new = tams.refine(misled, saved(page, tmp_path / "labels.csv"), out=tmp_path / "new", report=False)
    answers, none = Answers.load(new.path / "evidence"), new.classes.index("unknown")
    assert [answers.labels.get(row["sha256"]) for row in rows[:19]] == [*truth[:3], none, None, *truth[5:18], None]
    assert not {row["sha256"] for row in rows[:18]} & {row["sha256"] for row in rows_of(new.path / "review.csv")}
    assert new.summary["measured"]["images"] == 6


@pytest.fixture(scope="module")
def many(misled, tmp_path_factory):
    """The evidence of a run with 345 classes and names that look like markup, and its page."""
    evidence, folder = misled.evidence, tmp_path_factory.mktemp("many")
    rows = torch.arange(345) % len(evidence.source_paths)
    evidence = replace(
        evidence,
        target_names=[f"{ODD[row % 2]}\n{row}.png" for row in range(150)],
        probabilities_after=torch.arange(345.0).softmax(0).expand(150, -1),
        source_paths=[evidence.source_paths[row] for row in rows],
        source_after=evidence.source_after[rows],
        source_labels=torch.arange(345),
        source_scales=[None] * 345,
    )
    write_review(folder, evidence, NAMES)
    return evidence, folder / "review.html"


@pytest.mark.parametrize(("width", "height"), [(1280, 800), (390, 700)], ids=["desktop", "phone"])
def test_search_among_hostile_names(many, opened, rows_of, tmp_path, width, height):
    evidence, file = many
    page = opened(file, viewport={"width": width, "height": height}, has_touch=True)
    names = page.locator("#classes button > span:first-of-type").all_text_contents()
    assert (names[0], sorted(names)) == ("class 339", sorted(NAMES))
    assert page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [
        width,
        height,
    ]
    assert page.locator("#image").bounding_box()["height"] > height / 3

    for typed in ("one", "hy", "ecl", "class 3"):
        page.keyboard.type(typed)
        page.keyboard.press("Enter")
    page.locator("#search").fill("www")
    page.locator("#classes button").tap()
    page.locator("#none").tap()

    labels = saved(page, tmp_path / "labels.csv")
    assert [label.label for label in read_labels(labels, evidence, NAMES).given] == [0, 1, 2, 8, 3, NONE]
    assert not [cell for row in rows_of(labels) for cell in row.values() if cell.startswith("=")]
