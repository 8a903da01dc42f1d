"""Parses a list file, be it `path label` lines, a delimited table or JSON, into rows."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import ftfy

from tams.data import limits
from tams.data.columns import Record, Row, Table, is_header, read_columns
from tams.data.formats import SUFFIX, has_image_suffix, other_kind
from tams.data.json_lists import NOT_CLASS_LABELS, json_table
from tams.data.names import counted, some
from tams.data.spreadsheets import original_text
from tams.runtime.errors import InputError

_DELIMITERS = "\t,;|"
_TITLE_LINES = 50

_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*[{\["\]])')
_XML = re.compile(r"\s*<[?!a-zA-Z]")
_MENTIONS_IMAGE = re.compile(rf"""{SUFFIX}(?=["'\s,;|]|$)""")
_IMAGE_IN_MEMORY = re.compile(rf"#\d+[{_DELIMITERS}]")
_PATH_THEN_LABEL = re.compile(rf"(.*{SUFFIX}\"?)(?:\s+(.*))?")


def read_table(file: Path) -> Table:
    if kind := other_kind(file.name):
        raise InputError(f"{file} is {kind.name}, which tams does not read. {kind.remedy}")
    table = Table()
    text = _read_text(file, table)
    if _XML.match(text):
        raise InputError(f"{file} holds XML or HTML, as annotations for detection do. {NOT_CLASS_LABELS}")
    if _JSON.match(text):
        header, records = json_table(file, text)
        if header and all(map(has_image_suffix, header)):  # one object, from path to class
            header, records = ["path", "label"], [(1, [*pair]) for pair in zip(header, records[0][1], strict=True)]
        if not records or not (is_header(header) or any(map(has_image_suffix, records[0][1]))):
            raise InputError(f"{file} is JSON that names no images. Give each image a 'path' and a 'label'.")
        table.has_header = True
        read_columns(file, header, records, table)
        return table
    lines = _lines(file, text)
    start, delimiter, header = _find_start(lines)
    table.has_header = bool(header)
    if titles := [line.strip() for line in lines[: start - bool(header)] if not _is_blank(line)]:
        table.notes.append(f"In {file}, {counted(len(titles), 'line')} at the top ignored: {some(titles, 2)}.")
    if delimiter:
        _parse_columns(file, lines, start, delimiter, header, table)
    else:
        _parse_lines(file, lines[start:], table)
    return table


def _too_large(file: Path, limit: str) -> InputError:
    return InputError(f"{file} is over the limit for a list, {limit}. Give a shorter list or a folder.")


def _read_text(file: Path, table: Table) -> str:
    if file.stat().st_size > limits.LIST_BYTES:
        raise _too_large(file, f"{limits.LIST_BYTES // 10**6} MB")
    try:
        text, encoding = ftfy.guess_bytes(file.read_bytes())
    except UnicodeError as error:
        raise InputError(f"{file} is damaged text ({error}). Save it again as CSV UTF-8.") from error
    if "\0" in text:
        raise InputError(
            f"{file} holds NUL bytes, so it is not a text list, and it is not an image. "
            "Unpack an archive; save a workbook as CSV UTF-8."
        )
    if not encoding.startswith("utf"):
        table.notes.append(
            f"{file} is not Unicode and was read as {encoding.removeprefix('sloppy-')}. "
            "If names look wrong, save it as CSV UTF-8."
        )
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def _lines(file: Path, text: str) -> list[str]:
    if text.count("\n") > limits.LIST_LINES:
        raise _too_large(file, f"{limits.LIST_LINES:,} lines")
    lines = text.split("\n")
    if max(map(len, lines)) > limits.LIST_LINE_LENGTH:
        raise _too_large(file, f"{limits.LIST_LINE_LENGTH:,} characters a line")
    return lines


def _is_blank(line: str) -> bool:
    is_comment = line.startswith("#") and not (_MENTIONS_IMAGE.search(line) or _IMAGE_IN_MEMORY.match(line))
    return is_comment or not line.strip().strip(_DELIMITERS + '" ')


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _find_start(lines: list[str]) -> tuple[int, str | None, list[str]]:
    """The first line below any title and header, the delimiter (None for spaces), and the header."""
    top = [i for i, line in zip(range(_TITLE_LINES), lines, strict=False) if not _is_blank(line)]
    first = next((i for i in top if _MENTIONS_IMAGE.search(lines[i])), None)
    above = [i for i in top if first is None or i < first]
    for i in above if first is None else reversed(above):
        delimiter = max(_DELIMITERS, key=lambda candidate: len(_cells(lines[i], candidate)))
        header = _cells(lines[i], delimiter)
        fits_rows = len(header) > 1 and (first is None or delimiter in lines[first])
        if fits_rows and is_header(header):
            return i + 1, delimiter, header
    if first is None:
        return _start_of_ids(lines, top)
    for delimiter in _DELIMITERS:
        cells = _cells(lines[first], delimiter)
        if len(cells) > 1 and any(map(has_image_suffix, cells)) and not _is_one_path(lines[first], cells):
            header = _cells(lines[above[-1]], delimiter) if above else []
            return (above[-1] + 1, delimiter, header) if len(header) == len(cells) else (first, delimiter, [])
    return first, None, []


def _start_of_ids(lines: list[str], top: list[int]) -> tuple[int, str | None, list[str]]:
    """With no image's name in sight and no header that we know, a table's first line is still its header."""
    for delimiter in ",;" if len(top) > 1 else "":
        header = _cells(lines[top[0]], delimiter)
        if len(header) == len(_cells(lines[top[1]], delimiter)) and (len(header) > 1 or is_header(header)):
            return top[0] + 1, delimiter, header
    return 0, None, []


def _is_one_path(line: str, cells: list[str]) -> bool:
    """`cats, dogs/1.jpg` is a path with a comma in it; `3,1.jpg` is a number and a path."""
    return "\t" not in line and has_image_suffix(cells[-1]) and not cells[0].isdecimal()


def _parse_lines(file: Path, lines: list[str], table: Table) -> None:
    for line in lines:
        if _is_blank(line):
            continue
        line = line.strip()
        if found := _PATH_THEN_LABEL.fullmatch(line):
            path, label = found[1], found[2] or ""
        else:
            path, label, *_ = *line.rsplit(None, 1), ""
        table.rows.append(Row(original_text(_unquoted(path)), _unquoted(label)))
    if several := next((row for row in table.rows if re.fullmatch(r"-?\d+\s[-\d\s.]+", row.label)), None):
        table.why_unlabelled = f"{several.path} is followed by several numbers. Keep only its class."
        table.rows = [Row(row.path, "") for row in table.rows]


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text


def _parse_columns(
    file: Path, lines: list[str], start: int, delimiter: str, header: list[str], table: Table
) -> None:
    records = [record for record in _records(file, lines, start, delimiter) if record[1] != header]
    width = len(header or (records[0][1] if records else []))
    for number, cells in records:
        if any(cells[width:]):
            raise InputError(
                f"{file}, line {number}: {len(cells)} values where {width} are expected. "
                f"Put quotes around any value that holds {delimiter!r}."
            )
        cells[:] = [*map(original_text, cells[:width]), *[""] * (width - len(cells))]
    read_columns(file, [*map(original_text, header)], records, table)


def _records(file: Path, lines: list[str], start: int, delimiter: str) -> Iterator[Record]:
    """The cells of each row that has any, with the number of its first line."""
    text = (line.rstrip(" ") + "\n" for line in lines[start:])
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = start + 1
    try:
        for cells in reader:
            if not _is_blank(lines[number - 1]):
                yield number, [cell.strip() for cell in cells]
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file}, line {number}: a quote is misplaced or not closed ({error}).") from error
