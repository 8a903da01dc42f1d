"""The page in a real browser, with 345 classes and names that look like markup."""

import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import tams
from tams.report import write_report

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

ODD = ["<img src=x onerror=alert(1)>", r"$\frac$ & {{ 1 }}", "猫 🐈 बिल्ली", "_a\x07b", "W" * 120]
NAMES = ODD + [f"class {number}" for number in range(345 - len(ODD))]


@pytest.fixture(scope="module")
def report(tmp_path_factory, tiny):
    """Each class is a pattern of its own. Those with odd names are the commonest, so that figures show them."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("many")
    patterns = {name: rng.integers(30, 220, (16, 16, 3)) for name in NAMES}

    def images(names):
        noisy = (patterns[name] + rng.integers(0, 9, (16, 16, 3)) for name in names)
        return [
            (Image.fromarray(pixels.astype(np.uint8)), name) for pixels, name in zip(noisy, names, strict=True)
        ]

    target = images(NAMES * 3 + ODD * 5)
    run = tams.adapt(
        images(NAMES), target, out=folder / "run", **tiny | {"head": "probe", "steps": 0, "report": True}
    )
    mislabelled = [(image, ODD[0]) for image, _ in images(ODD * 3)]
    return write_report(run, target + mislabelled)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.mark.parametrize(("width", "height"), [(1280, 800), (390, 844)], ids=["desktop", "phone"])
def test_the_page_is_whole_offline_and_fits(report, browser, width, height):
    page, requests, complaints = browser.new_page(viewport={"width": width, "height": height}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(report.as_uri())
    assert report.stat().st_size < 10_000_000

    cards = page.locator(".cards").bounding_box()
    assert cards["y"] + cards["height"] < height
    assert page.locator("#galleries .galleries > details").count() > 300
    assert page.locator("#galleries .galleries > details:visible").count() == 12
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")

    page.locator("#mix .more summary").click()
    assert sorted(page.locator("#mix .bars span:visible").all_text_contents()) == sorted(NAMES)

    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert not complaints
