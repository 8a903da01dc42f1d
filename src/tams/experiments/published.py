"""Accuracy in percent as each project reports it: the READMEs of CDTrans, SSRT and TVT, and the TAMS paper."""

from typing import NamedTuple


class Published(NamedTuple):
    setting: str
    means: dict[str, float]
    office31: tuple[float, ...] = ()  # in the order of OFFICE31_TASKS

    def of_task(self, data_set: str, source: str, target: str) -> float | None:
        known = dict(zip(OFFICE31_TASKS, self.office31, strict=False)) if data_set == "Office-31" else {}
        return known.get(source[0] + target[0])


def _means(*figures: float) -> dict[str, float]:
    return dict(zip(("Office-31", "Office-Home", "VisDA-2017"), figures, strict=False))


OFFICE31_TASKS = ("ad", "aw", "da", "dw", "wa", "wd")
BY_LABELS = "best checkpoint by target labels"

PUBLISHED = {
    "source-only": Published("DeiT-S", _means(86.7, 69.8)),
    "cdtrans": Published(f"DeiT-B, {BY_LABELS}", _means(92.6, 80.5, 88.4), (97.0, 96.7, 81.1, 99.0, 81.9, 100)),
    "ssrt": Published("ViT-B", _means(93.5, 85.4, 88.8), (98.6, 97.7, 83.5, 99.2, 82.2, 100)),
    "tvt": Published(f"ViT-B, {BY_LABELS}", _means(93.9, 83.6, 83.9), (96.4, 96.4, 84.9, 99.4, 86.1, 100)),
    "tams": Published(f"ViT-B, {BY_LABELS}", _means(94.18, 85.63, 88.38)),
}
