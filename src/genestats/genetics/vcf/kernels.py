"""Decoding the sample columns of VCF records.

These are written by hand because htslib's parser is the bottleneck: through cyvcf2, a file of calls
takes 11 times as long as ``plink2 --vcf``. See ``benchmarks/peers/files.py``.

Each kernel takes the text, and where each record's sample columns start and end. It returns the
number of the first record that is malformed, or -1.
"""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit

_TAB, _NEWLINE, _COLON, _COMMA, _DOT = map(ord, "\t\n:,.")
_SLASH, _BAR, _MINUS, _PLUS, _ZERO, _E = map(ord, "/|-+0e")
_FIXED_COLUMNS = 9
_POWERS = 10.0 ** np.arange(309)


@jit
def split_fixed(text: Array, begins: Array, ends: Array, starts: Array) -> Array:
    """Return the first nine columns of each line, and set where the rest `starts`."""
    size = 0
    for record in range(len(begins)):
        at, tabs = begins[record], 0
        while at < ends[record] and tabs < _FIXED_COLUMNS:
            tabs += text[at] == _TAB
            at += 1
        starts[record] = at if tabs == _FIXED_COLUMNS else at + 1
        size += starts[record] - begins[record]
    fixed, size = np.empty(size, np.uint8), 0
    for record in range(len(begins)):
        for at in range(begins[record], starts[record] - 1):
            fixed[size] = text[at]
            size += 1
        fixed[size] = _NEWLINE
        size += 1
    return fixed


@jit
def _plain_calls(words: Array, alt: Array) -> bool:
    """Count in calls such as ``0|1`` and a tab, taken as 32-bit words; say if all are like that."""
    odd = np.uint32(0)
    for sample in range(len(words)):
        word = words[sample]
        alt[sample] = (word & 1) + (word >> 16 & 1)
        shape = word & np.uint32(0xFFFEFFFE)
        odd |= np.uint32((shape != np.uint32(0x09307C30)) & (shape != np.uint32(0x09302F30)))
    return odd == 0


@jit
def count_alleles(
    text: Array, starts: Array, ends: Array, fields: Array, alt: Array, called: Array, ploidy: Array
) -> int:
    """Count each sample's copies of the first ALT allele, its called alleles, and its alleles."""
    n = alt.shape[1]
    scratch = np.empty(4 * n, np.uint8)
    for record in range(len(starts)):
        at, end = starts[record], ends[record]
        if fields[record] == 0 and end - at == 4 * n - 1:
            line = text[at:end]
            for k in range(len(line)):
                scratch[k] = line[k]
            scratch[-1] = _TAB
            if _plain_calls(scratch.view(np.uint32), alt[record]):
                called[record], ploidy[record] = 2, 2
                continue
        for sample in range(n):
            if at >= end:
                return record
            at = _skip_fields(text, at, end, fields[record])
            n_alt = n_called = n_alleles = 0
            while at < end and text[at] != _TAB and text[at] != _COLON:
                letter = text[at]
                if _ZERO <= letter <= _ZERO + 9:
                    allele = 0
                    while _ZERO <= text[at] <= _ZERO + 9:
                        allele = 10 * allele + text[at] - _ZERO
                        at += 1
                    n_alt, n_called, n_alleles = n_alt + (allele == 1), n_called + 1, n_alleles + 1
                elif letter in (_DOT, _SLASH, _BAR):
                    n_alleles += letter == _DOT
                    at += 1
                else:
                    return record
            alt[record, sample], called[record, sample] = n_alt, n_called
            ploidy[record, sample] = n_alleles
            at = _skip_fields(text, at, end, -1) + 1
        if at <= end:
            return record
    return -1


@jit
def call_dosages(alt: Array, called: Array, ploidy: Array, haploid: int, out: Array) -> None:
    """Write dosages for flat arrays of counts. A haploid ALT call counts as `haploid`."""
    for at in range(len(out)):
        copies = np.float32(alt[at] * (haploid if ploidy[at] == 1 else 1))
        out[at] = copies if (called[at] == ploidy[at]) & (called[at] > 0) else np.float32(np.nan)


@jit
def read_numbers(text: Array, starts: Array, ends: Array, fields: Array, out: Array) -> int:
    """Fill records x samples x values with one field's numbers. What is absent is left alone."""
    for record in range(len(starts)):
        at, end = starts[record], ends[record]
        for sample in range(out.shape[1]):
            if at >= end:
                return record
            at, value = _skip_fields(text, at, end, fields[record]), 0
            while at < end and text[at] != _TAB and text[at] != _COLON:
                number, at = _number(text, at)
                if at < end and text[at] not in (_COMMA, _TAB, _COLON):
                    return record
                if value < out.shape[2]:
                    out[record, sample, value] = number
                at, value = at + (text[at] == _COMMA), value + 1
            at = _skip_fields(text, at, end, -1) + 1
        if at <= end:
            return record
    return -1


@jit
def _skip_fields(text: Array, at: int, end: int, n: int) -> int:
    """Return where a sample's field `n` starts; or where the sample ends, if it has none."""
    while n != 0 and at < end and text[at] != _TAB:
        n -= text[at] == _COLON
        at += 1
    return at


@jit
def _number(text: Array, at: int) -> tuple[float, int]:
    """Return the number that starts here, NaN for "." or "NA", and where it ends."""
    sign = -1.0 if text[at] == _MINUS else 1.0
    at += text[at] in (_MINUS, _PLUS)
    first = text[at] | 32
    if first in (105, 110):  # inf, infinity, na or nan, in either case
        while 97 <= text[at] | 32 <= 122:
            at += 1
        return (sign * np.inf if first == 105 else np.nan), at
    digits, mantissa, exponent, after_point = 0, 0, 0, False
    while _ZERO <= text[at] <= _ZERO + 9 or (text[at] == _DOT and not after_point):
        if text[at] == _DOT:
            after_point = True
        elif mantissa < 10**17:
            digits, mantissa = digits + 1, 10 * mantissa + text[at] - _ZERO
            exponent -= after_point
        else:
            exponent += not after_point
        at += 1
    if digits and text[at] | 32 == _E:
        direction, power = -1 if text[at + 1] == _MINUS else 1, 0
        at += 1 + (text[at + 1] in (_MINUS, _PLUS))
        while _ZERO <= text[at] <= _ZERO + 9:
            power, at = min(10 * power + text[at] - _ZERO, 9999), at + 1
        exponent += direction * power
    if not digits:
        return np.nan, at
    if abs(exponent) >= len(_POWERS):
        return sign * mantissa * 10.0 ** float(exponent), at
    scale = _POWERS[abs(exponent)]
    return sign * (mantissa / scale if exponent < 0 else mantissa * scale), at
