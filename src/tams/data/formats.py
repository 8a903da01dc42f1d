"""Which files are images."""

import re
from pathlib import Path

PILLOW_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF")
SUFFIX = r"\.(?i:jpe?g|jpe|jfif|png|webp|tiff?|bmp|gif|avif|hei[cf])"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_FINAL_SUFFIX = re.compile(SUFFIX + r"\Z")
_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|GIF8[79]a|BM....\0\0\0\0|....ftyp(?:avi[fs]|he[iv].|m[is]f1)",
    re.DOTALL,
)


def has_image_suffix(name: str) -> bool:
    return _FINAL_SUFFIX.search(name) is not None


def is_image_file(path: str) -> bool:
    """Whether a regular file claims to be an image, by its name or by its first bytes."""
    if has_image_suffix(path):
        return True
    try:
        with Path(path).open("rb") as file:
            start = file.read(16)
    except OSError:
        return False
    return start.startswith(TIFF_SIGNATURES) or _SIGNATURE.match(start) is not None
