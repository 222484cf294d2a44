"""Finding the separator, the header and the body of a delimited table."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from genestats.core.checks import counted, listing
from genestats.core.errors import FileFormatError
from genestats.core.findings import Finding, notice

WHITESPACE = " "
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)
_SAMPLE_ROWS = 200
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)

Row = list[str]


def split_rows(text: str, separator: str) -> Iterable[Row]:
    """Split text into rows of cells. Quotes are parsed before lines."""
    lines = io.StringIO(text)
    if separator == WHITESPACE:
        return ([quoted or bare for quoted, bare in _WORD.findall(line)] for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def split_file(text: str, separator: str, source: object) -> list[Row]:
    """Split a whole file into rows, without a spreadsheet's ``sep=`` line, and check its quotes."""
    try:
        rows = list(split_rows(re.sub(r'\A"?sep=."?\n', "\n", text), separator))
    except csv.Error as error:
        raise FileFormatError(f"{source} has an unclosed quote ({error}): close it.") from None
    if text.count('"') % 2 and any("\n" in cell for row in rows for cell in row):
        raise FileFormatError(f"{source} has an unclosed quote, which hides rows: close it.")
    return rows


def find_separator(text: str) -> str:
    """Return the separator that splits the first rows most evenly."""
    sample = text[: 1 << 20]
    if declared := re.match(r'"?sep=(.)"?\n', sample):
        return declared[1]

    def evenness(separator: str) -> float:
        try:
            rows = [row for row in islice(split_rows(sample, separator), _SAMPLE_ROWS) if any(row)]
        except csv.Error:
            return 0
        widths = [len(row) for row in rows if not row[0].startswith("#")]
        width = _usual_width(widths)
        return widths.count(width) / len(widths) if width > 1 else 0

    scores = {separator: evenness(separator) for separator in _SEPARATORS}
    # Commas and spaces also occur inside cells, so a rarer separator wins wherever it is plausible.
    plausible = [separator for separator in _SEPARATORS if scores[separator] >= 0.5]
    if plausible and plausible != [WHITESPACE]:
        return plausible[0]
    best = max(_SEPARATORS[:-1], key=scores.__getitem__)
    return WHITESPACE if plausible and scores[best] < 0.25 else best


def find_header(rows: list[Row]) -> int:
    """Return the number of the first row that spans the table, past titles and comments."""
    used = [(number, _used_width(row)) for number, row in enumerate(rows[:_SAMPLE_ROWS])]
    filled = {number: sum(bool(cell.strip()) for cell in rows[number]) for number, _ in used}
    comment = {number for number, width in used if width and rows[number][0].startswith("#")}
    width = _usual_width([width for number, width in used if width and number not in comment])
    fullness = _usual_width([n for number, n in filled.items() if n and number not in comment])
    for number, own_width in used:
        spans = own_width >= width - 1 and filled[number] >= max(fullness - 1, min(width, 2), 1)
        if spans and number in comment:
            following = next((n for n, w in used[number + 1 :] if w), None)
            spans = (
                not rows[number][0].startswith("##")
                and following is not None
                and (following not in comment or _has_number(rows[following]))
                and (_has_number(rows[following]) or not rows[number][0].startswith("# "))
            )
        if spans:
            return number
    return next((number for number, width in used if width), 0)


def column_names(header: Row, width: int, source: str) -> list[str]:
    """Tidy the header. One that is a cell short has R's row names in front of it."""
    names = [" ".join(cell.split()) for cell in header]
    names[0] = names[0].lstrip("#").strip()
    if len(names) == width - 1:
        names.insert(0, "")
    names = [name or f"column_{n + 1}" for n, name in enumerate(names)]
    if repeated := [name for name, n in Counter(names).items() if n > 1]:
        raise FileFormatError(f"{source} repeats the column {listing(repeated)}: rename one.")
    return names


def tidy_rows(
    rows: list[Row], source: str, *, header: bool
) -> tuple[list[str], list[Row], list[Finding]]:
    """Return the column names and the rectangular body, without titles, blanks and footers."""
    numbered = [(n + 1, [cell.strip() for cell in row]) for n, row in enumerate(rows)]
    start = find_header(rows) if header else 0
    titles = [row for _, row in numbered[:start] if any(row)]
    body = [(n, row) for n, row in numbered[start:] if any(row)]
    if not body:
        raise FileFormatError(f"{source} is empty.")
    head = body.pop(0)[1] if header else [""] * _usual_width([len(row) for _, row in body])
    notes = _pop_notes(body, head)
    body = [(n, row) for n, row in body if row != head]
    width = len(head)
    if body and all(len(row) == width + 1 for _, row in body) and any(row[-1] for _, row in body):
        head, width = ["", *head], width + 1
    _check_widths(body, _used_width(head) or width, width, source)
    cells = [row[:width] + [""] * (width - len(row)) for _, row in body]
    keep = [i for i in range(width) if head[i] or any(row[i] for row in cells)]
    if len(keep) < width:
        head, cells = [head[i] for i in keep], [[row[i] for i in keep] for row in cells]
    findings = []
    if skipped := [" ".join(filter(None, row)) for row in titles + notes]:
        message = f"{source}: skipped {counted(len(skipped), 'title, note or total row')}."
        findings.append(notice("rows_outside_table", message, "dropped", rows=skipped[:10]))
    return column_names(head, len(head), source), cells, findings


def _pop_notes(body: list[tuple[int, Row]], head: Row) -> list[Row]:
    """Remove comment lines, and the footnotes and total that follow the table."""
    if len(head) < 2:
        return []
    notes = [row for _, row in body if row[0].startswith("#") and _used_width(row) == 1]
    if notes:
        body[:] = [(n, row) for n, row in body if row not in notes]
    end = len(body)
    while end > 1 and _used_width(body[end - 1][1]) == 1:
        end -= 1
    if end < len(body) and (body[end][0] > body[end - 1][0] + 1 or " " in body[end][1][0]):
        notes += [row for _, row in body[end:]]
        del body[end:]
    totals = [at for at, (_, row) in enumerate(body) if _TOTAL.fullmatch(row[0])]
    if len(body) > 2 and totals == [len(body) - 1]:
        notes.append(body.pop()[1])
    return notes


def _check_widths(body: list[tuple[int, Row]], needed: int, width: int, source: str) -> None:
    short = [(n, row) for n, row in body if len(row) < needed]
    cut_off = short if len(short) == 1 and len(body) > 1 and short[0] == body[-1] else []
    for n, row in [(n, row) for n, row in body if any(row[width:])] + cut_off:
        cause = "the file may be cut off" if len(row) < width else "quote cells with separators"
        raise FileFormatError(
            f"{source}, row {n}: {counted(len(row), 'cell')} under {counted(width, 'column')}; "
            f"{cause}."
        )


def _used_width(row: Row) -> int:
    return next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0)


def _usual_width(widths: list[int]) -> int:
    """Return the commonest width, passing over single cells where they are only titles."""
    counts = Counter(widths)
    if counts[1] and len(widths) - counts[1] >= max(2, counts[1] / 4):
        del counts[1]
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _has_number(row: Row) -> bool:
    return any(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", cell.strip(), re.I) for cell in row)
