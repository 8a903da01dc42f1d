"""How class and split names are compared, ordered and quoted."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "eval"), "test"),
}


_FILLERS = {"set", "sets", "data", "dataset", "split", "images", "image", "imgs", "img"}


def split_in(name: str) -> str | None:
    """The split that a name such as `seg_train`, `TestSet` or `val2017` speaks of."""
    splits = {SPLITS[word] for word in _words(name) if word in SPLITS}
    return splits.pop() if len(splits) == 1 else None


def beside_split(name: str) -> tuple[str, ...]:
    """The words of a name that say more than its split: `seg` for `seg_train`, and none for `train_set`."""
    return tuple(word for word in _words(name) if word not in SPLITS and word not in _FILLERS)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def composed(name: str) -> str:
    """A name as it is kept: accents composed, plain spaces, and bytes that are not UTF-8 spelled out."""
    name = name.replace("\N{NO-BREAK SPACE}", " ")
    return unicodedata.normalize("NFC", name).encode(errors="backslashreplace").decode()


def is_number(name: str) -> bool:
    return re.fullmatch(r"-?[0-9]+", name) is not None


def natural_order(name: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts `2` before `10` and ignores case."""
    pieces = re.split(r"([0-9]+)", name.casefold())
    return [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else p for i, p in enumerate(pieces)], name


def loose(name: str) -> str:
    """Equal for `Back Pack` and `back_pack`, or `07` and `7`; not for `1-2` and `12`, or `A-` and `A`."""
    words = re.sub(r"(?<=[^\s_-])[\s_-]+(?=[^\s_-])", " ", composed(name).strip().casefold())
    return re.sub(r"(?<!\d) | (?!\d)|^0+(?=\d)", "", words)


def match(names: Iterable[str], classes: Iterable[str]) -> dict[str, str]:
    """The class that each name means: the same name, or else the only one spelled nearly alike."""
    exact = {composed(known): known for known in classes}
    alike = defaultdict(list)
    for known in exact.values():
        alike[loose(known)].append(known)
    found = {name: [exact[name]] if name in exact else alike[loose(name)] for name in names}
    return {name: candidates[0] for name, candidates in found.items() if len(candidates) == 1}


def notes_on_spelling(classes: Iterable[str]) -> list[str]:
    spellings = defaultdict(list)
    for name in classes:
        spellings[loose(name)].append(name)
    alike = [" and ".join(names) for names in spellings.values() if len(names) > 1]
    return [f"Separate classes have nearly the same name: {some(alike)}."] if alike else []


def some(names: Iterable[str], at_most: int = 10) -> str:
    """Names for a message."""
    names = [name if len(name) <= 200 else name[:200] + "…" for name in names]
    rest = f" and {len(names) - at_most:,} more" if len(names) > at_most else ""
    return ", ".join(names[:at_most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
