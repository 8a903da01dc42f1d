"""`tams demo`: from digits printed in matplotlib's fonts to scikit-learn's handwritten digits.

The handwritten digits are the UCI set of E. Alpaydin and C. Kaynak (1998).
"""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_digits

from tams.api import adapt
from tams.runtime.console import say
from tams.runtime.outputs import output_folder, unused_folder

FONTS = ("DejaVuSans*.ttf", "DejaVuSerif*.ttf", "STIXGeneral*.ttf", "cm[rbst]*10.ttf")
# These match the patterns, but hold symbols in place of digits.
SYMBOL_FONTS = ("Display", "cmsy")
DRAWINGS_PER_FONT = 3
HANDWRITTEN = 1000


def run_demo(out: str | None = None, **settings: Any) -> str:
    folder = output_folder(out or unused_folder("demo"))
    say(f"Drawing printed and handwritten digits in {folder}")
    draw_printed(folder / "printed")
    truth = save_handwritten(folder / "handwritten")

    run = adapt(folder / "printed", folder / "handwritten", out=folder / "run", **settings)

    # The true labels were never written down; they are used here alone, after the run.
    labels = np.array([truth[Path(name).name] for name in run.evidence.target_names])
    before = (run.evidence.probabilities_before.argmax(1).numpy() == labels).mean()
    after = (run.evidence.labels.numpy() == labels).mean()
    return (
        f"True accuracy on {len(labels):,} handwritten digits\n"
        f"  before adaptation: {before:.1%}\n"
        f"  after adaptation:  {after:.1%}\n"
        f"Judged without those labels: {run.verdict}, estimated at {run.estimated_accuracy:.0%}\n"
        f"Report: {run.path / 'report.html'}"
    )


def draw_printed(folder: Path) -> None:
    rng = np.random.default_rng(0)
    shipped = Path(matplotlib.get_data_path(), "fonts", "ttf")
    files = sorted(file for pattern in FONTS for file in shipped.glob(pattern))
    fonts = [ImageFont.truetype(file, 48) for file in files if not any(s in file.name for s in SYMBOL_FONTS)]
    for digit in "0123456789":
        (folder / digit).mkdir(parents=True)
        for index, font in enumerate(fonts * DRAWINGS_PER_FONT):
            page = Image.new("L", (96, 96))
            ImageDraw.Draw(page).text((48, 48), digit, 255, font, "mm", stroke_width=int(rng.integers(3)))
            page = page.rotate(rng.uniform(-12, 12), Image.Resampling.BILINEAR)
            tile = Image.new("L", (32, 32))
            tile.paste(page.crop(page.getbbox()).resize((22, 32)), (5, 0))
            tile.resize((8, 8), Image.Resampling.BOX).save(folder / digit / f"{index}.png")


def save_handwritten(folder: Path) -> dict[str, int]:
    """One flat folder. Returns the true digit of each file."""
    folder.mkdir(parents=True)
    digits = load_digits()
    for index, pixels in enumerate(digits.images[:HANDWRITTEN]):
        Image.fromarray((pixels * 255 / 16).astype(np.uint8)).save(folder / f"{index}.png")
    return {f"{index}.png": int(digit) for index, digit in enumerate(digits.target)}
