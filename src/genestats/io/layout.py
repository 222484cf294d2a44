"""Finding the separator and the header of a delimited table, from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from genestats.core.checks import counted, listing
from genestats.core.errors import FileFormatError
from genestats.io.roles import name_words

WHITESPACE = " "
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)
_SAMPLE_ROWS = 200
_SAMPLE_LETTERS = 1 << 20
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?|\d{1,3}(\s\d{3})+", re.IGNORECASE)
_PREAMBLE = re.compile(r'(?:"?sep=(.)"?\n)?(?:##.*\n)*')
_KEY_WORDS = {"id", "iid", "snp", "rsid", "marker", "markername", "variant", "gene", "sample"}
_KEY_WORDS |= {"chr", "chrom", "chromosome", "name", "barcode", "donor", "probe"}

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """How the lines of a table divide into cells.

    Attributes
    ----------
    separator
        One character; a space stands for any run of spaces and tabs.
    head
        The header's cells, with "" for a column without a name.
    width
        The cells in a row. It passes the header's where rows end in a separator.
    start
        The number of lines above the first row.
    titles
        The lines above the header that are not blank.
    pad
        Whether a row may leave out its last cells.
    quoted
        Whether quotes enclose cells, and are not part of them.
    """

    separator: str
    head: Row
    width: int
    start: int = 0
    titles: tuple[str, ...] = ()
    pad: bool = False
    quoted: bool = True


def split_line(line: str, separator: str) -> Row:
    """Return the cells of one row, without the spaces around them."""
    return next(_rows(line, separator), (0, []))[1]


def _rows(text: str, separator: str) -> Iterator[tuple[int, Row]]:
    """Yield the first rows of a text, each with the number of its last line."""
    lines = io.StringIO(text)
    if separator == WHITESPACE:
        for number, line in enumerate(islice(lines, _SAMPLE_ROWS), 1):
            yield number, [quoted.strip() or bare for quoted, bare in _WORD.findall(line)]
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in islice(reader, _SAMPLE_ROWS):
            yield reader.line_num, [cell.strip() for cell in row]
    except csv.Error:  # an unclosed quote, which the parser will report
        return


def find_separator(text: str) -> str:
    """Return the separator that splits the first rows most evenly."""
    sample = _sample(text)
    scores, fitting = {}, {}
    for separator in _SEPARATORS:
        if separator != WHITESPACE and separator not in sample:
            scores[separator] = 0.0
            continue
        lines = {n: row for n, row in _rows(sample, separator) if any(row) and not is_comment(row)}
        rows = list(lines.values())
        width = _usual_width([len(row) for row in rows])
        fitting[separator] = {n for n, row in lines.items() if len(row) == width > 1}
        scores[separator] = len(fitting[separator]) / max(len(rows), 1)
        mixed = separator == WHITESPACE and scores[separator] == 1 and 0 < scores["\t"] < 1
        if mixed and has_number(rows[1]):  # tabs in some places, and spaces in others
            return WHITESPACE
    # Commas and spaces also occur inside cells, so a rarer separator wins wherever it is plausible,
    # unless another splits the same rows and the header above them too.
    plausible = [separator for separator in _SEPARATORS if scores[separator] >= 0.5]
    if plausible and plausible != [WHITESPACE]:
        first, *rivals = (separator for separator in plausible if separator != WHITESPACE)
        better = (
            rival
            for rival in rivals
            if fitting[rival] > fitting[first] and min(fitting[rival]) < min(fitting[first])
        )
        return first if first == "\t" else next(better, first)
    best = max(_SEPARATORS[:-1], key=scores.__getitem__)
    return WHITESPACE if plausible and scores[best] < 0.25 else best


def find_layout(
    text: str, source: str, *, header: bool = True, separator: str | None = None
) -> Layout:
    """Return the layout of the table that begins in `text`."""
    preamble = _PREAMBLE.match(text)
    assert preamble is not None
    text, above = _sample(text[preamble.end() :]), preamble[0].count("\n")
    separator = separator or preamble[1] or find_separator(text)
    numbered = [(number, row) for number, row in _rows(text, separator) if any(row)]
    if not numbered:
        problem = "has an unclosed quote" if text.count('"') % 2 else "is empty"
        raise FileFormatError(f"{source} {problem}.")
    ends, rows = map(list, zip(*numbered, strict=True))
    lines = text.split("\n", ends[-1])
    at = _first_full_row(rows)
    if not header:
        at = next((n for n in range(at) if not _is_title(rows[n])), at)
    elif at and has_number(rows[at]) and not is_comment(rows[at - 1]):
        own = _narrow_header(lines[ends[at - 1] - 1], len(rows[at]))
        at, rows = (at - 1, [*rows[: at - 1], own, *rows[at:]]) if own else (at, rows)
    body = [row for row in rows[at + header :] if not is_comment(row)]
    width = _usual_width([len(row) for row in body if len(row) > 1 or len(rows[at]) < 2])
    if not header:
        width = width or len(rows[at])
        head, start = [""] * width, ends[at - 1] if at else 0
    else:
        head, start = rows[at], ends[at]
        body = [row for row in body if len(row) == width]
        if width == len(head) + 1 and any(row[-1] for row in body):
            _check_row_names(head, body, lines[start - 1], source)
            head = ["", *head]
        elif width < used_width(head) or any(any(row[len(head) :]) for row in body):
            width = len(head)
    titles = tuple(" ".join(filter(None, row)) for row in rows[:at])
    width = max(width, used_width(head))
    return Layout(separator, head[:width], width, above + start, titles)


def first_row(text: str) -> Row:
    """Return the first row that spans the table: its header, if it has one."""
    preamble = _PREAMBLE.match(text)
    assert preamble is not None
    text = _sample(text[preamble.end() :])
    rows = [row for _, row in _rows(text, preamble[1] or find_separator(text)) if any(row)]
    return rows[_first_full_row(rows)] if rows else []


def column_names(head: Row, source: str) -> list[str]:
    """Return tidy names, with ``column_1`` and so on where the header has none."""
    names = [" ".join(cell.split()) for cell in head]
    names[:1] = [name.lstrip("#").strip() for name in names[:1]]
    names = [name or f"column_{n + 1}" for n, name in enumerate(names)]
    if repeated := [name for name, n in Counter(names).items() if n > 1]:
        raise FileFormatError(f"{source} repeats the column {listing(repeated)}: rename one.")
    return names


def used_width(row: Row) -> int:
    """Return the number of cells up to the last that is not blank."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1]), 0)


def has_number(row: Row) -> bool:
    """Say whether any cell is a number."""
    return any(map(_NUMBER.fullmatch, row))


def is_comment(row: Row) -> bool:
    """Say whether a row begins with "#"."""
    return bool(row) and row[0].startswith("#")


def _sample(text: str) -> str:
    """Return a megabyte of whole lines, or ten lines if they are longer."""
    end = 0
    for _ in range(10):
        end = text.find("\n", end) + 1 or len(text)
    return text[: text.find("\n", max(end - 1, _SAMPLE_LETTERS)) + 1 or len(text)]


def _first_full_row(rows: list[Row]) -> int:
    """Return the number of the first row that spans the table, past titles and comments."""
    plain = [row for row in rows if not is_comment(row)]
    width = _usual_width([used_width(row) for row in plain])
    fullness = _usual_width([sum(map(bool, row)) for row in plain])
    for number, row in enumerate(rows):
        if used_width(row) < width - 1 or sum(map(bool, row)) < max(fullness - 1, min(width, 2)):
            continue
        if row[0] in ("track", "browser") and any("=" in cell or ":" in cell for cell in row):
            continue
        if not is_comment(row):
            return number
        # "#CHROM POS" is a header. A run of such lines above a header, as cBioPortal has, is not.
        following = rows[number + 1] if number + 1 < len(rows) else []
        if row[0].startswith("##") or (following and not plain):
            continue
        if is_comment(following):
            if has_number(following) and has_number(plain[0]) and not has_number(row):
                return number
        elif has_number(following) or not (row[0].startswith("# ") or has_number(row)):
            return number
    return 0


def _is_title(row: Row) -> bool:
    return is_comment(row) or row[0] in ("track", "browser") or not has_number(row[1:])


def _narrow_header(line: str, width: int) -> Row:
    """Return the cells of a line above the first row, if it is a header and not a title."""
    for separator in _SEPARATORS:
        cells = split_line(line, separator)
        if len(cells) == width and all(cells):  # typed with another separator than the rows
            return cells
    one_name = width == 2 and re.fullmatch(r'"[^"]+"|[\w.]+', line.strip())
    return [line.strip().strip('"')] if one_name else []


def _check_row_names(head: Row, body: list[Row], line: str, source: str) -> None:
    """Refuse a header that is one name short, unless R's row names explain it."""
    first, second = ([row[at] for row in body] for at in (0, 1))
    numbered = all(map(str.isdecimal, first)) and not any(map(_NUMBER.fullmatch, second))
    counting = first == [str(n + 1) for n in range(len(body))]
    distinct = len(set(second)) == len(second) and min(map(len, second)) > 2
    like_keys = second == first or (distinct and not has_number(second))
    keyed = not _KEY_WORDS.isdisjoint(name_words(head[0])[-1:])
    explained = line.startswith('"') or numbered or counting or like_keys or not keyed
    if len(set(first)) < len(first) or not explained:
        raise FileFormatError(
            f"{source}: the header has {counted(len(head), 'name')} over {len(head) + 1} columns, "
            "and the first column does not look like row names. Add the missing name."
        )


def _usual_width(widths: list[int]) -> int:
    """Return the commonest width, passing over single cells where they are only titles."""
    counts = Counter(widths)
    if counts[1] and len(widths) - counts[1] >= max(2, counts[1] / 4):
        del counts[1]
    return max(counts, key=lambda width: (counts[width], width), default=0)
