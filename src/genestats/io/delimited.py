"""From delimited text to columns of cells. This is the one parser, and it is pyarrow's."""

import re
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from genestats.core.checks import Array, counted
from genestats.core.errors import FileFormatError
from genestats.io.layout import WHITESPACE, Layout, has_number, is_comment, split_line, used_width

_GUARDED = r"(?s)^'('*\s*[=+\-@].)"
_MOST_FOOTER_LINES = 50


def parse_blocks(
    blocks: Iterable[str], layout: Layout, source: str, notes: list[str]
) -> Iterator[tuple[int, pa.Table]]:
    """Yield the rows of each block of a file, with the number of lines above them.

    The comments and footnotes that were skipped are added to `notes`.
    """
    blocks = iter(blocks)
    text, above = "".join(next(blocks, "").split("\n", layout.start)[layout.start :]), layout.start
    for following in blocks:
        yield above, parse_rows(text, layout, source, notes, above)
        text, above = following, above + text.count("\n")
    text, footer = _without_footer(text, layout)
    yield above, parse_rows(text, layout, source, notes, above)
    notes += footer


def parse_rows(
    text: str, layout: Layout, source: str, notes: list[str] | None = None, above: int = 0
) -> pa.Table:
    """Return rows as columns of text, without blank rows, comments and repeats of the header.

    A row with too few or too many cells is an error, whose line is counted from `above`.
    """
    notes = [] if notes is None else notes
    data = _regular(text, layout)
    table, uneven = _parse(data, layout)
    if layout.quoted and '"' in text and text.count('"') % 2:
        spanning = (pc.any(pc.match_substring(c, "\n")).as_py() for c in table.columns)
        if any("\n" in row.text for row in uneven) or any(spanning):
            raise FileFormatError(f"{source} has an unclosed quote, which hides rows: close it.")

    def refuse(number: int, n_cells: int) -> NoReturn:
        line, width = above + _line_of_row(text, number, layout), len(layout.head)
        advice = "quote cells that hold a separator"
        if n_cells < width:
            last = line >= above + text.rstrip().count("\n") + 1
            advice = "the file may be cut off" if last else "write NA for a missing value"
        raise FileFormatError(
            f"{source}, line {line}: {counted(n_cells, 'cell')} under "
            f"{counted(width, 'column')}; {advice}."
        )

    numbers = np.delete(np.arange(len(table) + len(uneven)), [row.number - 1 for row in uneven])
    if mended := _mend(uneven, table, layout, notes, refuse):
        extra = [pa.array(cells, pa.string()) for cells in zip(*mended.values(), strict=True)]
        numbers = np.r_[numbers, list(mended)]
        table = pa.concat_tables([table, pa.table(extra, table.column_names)])
        table, numbers = table.take(np.argsort(numbers)), np.sort(numbers)
    columns = table.columns
    if any(mark in text for mark in {" ", "\t", '"'} - {layout.separator}) or not text.isascii():
        columns = [pc.utf8_trim_whitespace(column) for column in columns]
    for at in range(len(layout.head), layout.width):
        if (filled := _mask(pc.not_equal(columns[at], ""))).any():
            refuse(int(numbers[filled.argmax()]), at + 1)
    columns = columns[: len(layout.head)]
    outside = _outside_table(columns, layout, notes)
    if "'" in text:
        columns = [pc.replace_substring_regex(column, _GUARDED, r"\1") for column in columns]
    table = pa.table(columns, table.column_names[: len(columns)])
    return table.filter(~outside) if outside.any() else table


def _parse(data: bytes, layout: Layout) -> tuple[pa.Table, list[Any]]:
    """Return the rows of the right width, and pyarrow's description of the others."""
    names, uneven = [str(n) for n in range(layout.width)], []

    def set_aside(row: Any) -> str:
        uneven.append(row)
        return "skip"

    if not data.strip():
        return pa.table([pa.array([], pa.string())] * layout.width, names), []
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(
            delimiter=layout.separator,
            quote_char=layout.quoted and '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return table, uneven


def _regular(text: str, layout: Layout) -> bytes:
    """Return the text without the spaces that would hide a quote, or make empty cells."""
    text = text if text.endswith("\n") else text + "\n"
    if layout.separator == WHITESPACE:
        return _single_spaced(text.encode())
    if layout.quoted and '"' in text and ' "' in text:
        field = rf'(^|{re.escape(layout.separator)}) *("[^"]*(?:""[^"]*)*")'
        text = re.sub(field, r"\1\2", text, flags=re.MULTILINE)
    return text.encode()


def _single_spaced(data: bytes) -> bytes:
    letters = np.frombuffer(data, np.uint8)
    space, newline = (letters == ord(" ")) | (letters == ord("\t")), letters == ord("\n")
    if b'"' in data:
        quotes = np.cumsum(letters == ord('"'), dtype=np.int32)
        space &= (quotes - np.maximum.accumulate(quotes * newline)) % 2 == 0
    if b"\t" in data:
        letters = np.where(space, np.uint8(ord(" ")), letters)
    if (extra := space & np.r_[True, (space | newline)[:-1]]).any():
        letters = letters[~extra]
    return letters.tobytes().replace(b" \n", b"\n")


def _mend(
    uneven: list[Any], table: pa.Table, layout: Layout, notes: list[str], refuse: Any
) -> dict[int, list[str]]:
    """Return the uneven rows that differ only by empty cells at the end, by their number."""
    needed, mended = 0 if layout.pad else used_width(layout.head) or layout.width, {}
    last = table.column(len(layout.head) - 1)
    # Where the last column has blanks, an empty cell beyond it may be a blank pushed along.
    may_end_blank = bool(uneven) and bool(pc.any(pc.equal(last, "")).as_py())
    may_end_blank &= layout.head[-1] != "" and not layout.pad
    for row in uneven:
        cells = split_line(row.text, layout.separator) if layout.quoted else _plain(row, layout)
        if not any(cells) or cells == layout.head:
            continue
        if is_comment(cells) and (used_width(cells) == 1 or re.match(r"#[#\s]", row.text)):
            notes.append(row.text.strip())
            continue
        pushed = len(cells) > layout.width and may_end_blank and cells[len(layout.head) - 1]
        if len(cells) < needed or any(cells[layout.width :]) or pushed:
            refuse(row.number - 1, len(cells))
        mended[row.number - 1] = (cells + [""] * layout.width)[: layout.width]
    return mended


def _plain(row: Any, layout: Layout) -> list[str]:
    return [cell.strip() for cell in row.text.split(layout.separator)]


def _outside_table(columns: list[Any], layout: Layout, notes: list[str]) -> Array:
    """Mark the rows that are blank, a comment or the header again."""
    comment = _mask(pc.starts_with(columns[0], "#")) & (len(columns) > 1)
    alone = _all_equal(comment | _mask(pc.equal(columns[0], "")), columns[1:], [""] * len(columns))
    notes += columns[0].filter(alone & comment).to_pylist()
    return alone | _all_equal(np.ones(len(alone), bool), columns, layout.head)


def _all_equal(rows: Array, columns: list[Any], cells: list[str]) -> Array:
    def narrow(rows: Array, pair: tuple[Any, str]) -> Array:
        return rows & _mask(pc.equal(*pair)) if rows.any() else rows

    return reduce(narrow, zip(columns, cells, strict=False), rows)


def _mask(flags: Any) -> Array:
    return flags.to_numpy(zero_copy_only=False).astype(bool, copy=False)


def _without_footer(text: str, layout: Layout) -> tuple[str, list[str]]:
    """Split off the footnotes: sentences at the end, or lines of words after a blank line."""
    lines = text.rstrip().rsplit("\n", _MOST_FOOTER_LINES)
    end = at = len(lines)
    while len(layout.head) > 1 and at > 1:
        cells = split_line(lines[at - 1], layout.separator)
        worded = len(cells) != layout.width and not has_number(cells)
        if used_width(cells) > 1 and not worded:
            break
        at -= 1
        if not any(cells) or (end == at + 1 and used_width(cells) == 1 and " " in cells[0]):
            end = at
    if end == len(lines):
        return text, []
    footer = [" ".join(filter(None, split_line(line, layout.separator))) for line in lines[end:]]
    return "\n".join(lines[:end]), list(filter(None, footer))


def _line_of_row(text: str, row: int, layout: Layout) -> int:
    """Return the line on which a row begins, since quoted cells may span lines."""
    mark = re.escape(layout.separator)
    spanning = re.finditer(rf'(?:^|(?<={mark})) *"[^"]*(?:""[^"]*)*"', text, re.MULTILINE)
    line = row + 1
    for cell in (cell for cell in spanning if layout.quoted and "\n" in cell[0]):
        if text.count("\n", 0, cell.start()) + 1 >= line:
            break
        line += cell[0].count("\n")
    return line
