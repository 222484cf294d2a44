import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from genestats.core import FileFormatError, InputError
from genestats.core.batch import run_chunks, run_scan

calls = []


def times(chunk, factor):
    calls.append(chunk)
    return pd.DataFrame({"value": [chunk * factor]}, index=[f"row{chunk}"])


def interrupted_after(n):
    yield from range(n)
    raise KeyboardInterrupt


def test_chunks_stream_in_order():
    taken = []
    source = (taken.append(n) or n for n in range(1000))
    with ThreadPoolExecutor(2) as pool:
        results = run_chunks(pow, source, 2, executor=pool)
        assert [next(results) for _ in range(4)] == [0, 1, 4, 9]
    assert len(taken) < 30
    with pytest.raises(InputError, match="executor must be"):
        run_chunks(pow, [], executor=4)


def test_a_scan_resumes_with_nothing_lost_or_repeated(tmp_path):
    whole = run_scan(times, range(6), 10)
    with pytest.raises(KeyboardInterrupt):
        run_scan(times, interrupted_after(4), 10, checkpoint=tmp_path)
    (tmp_path / "part-00000001.parquet").write_bytes(b"PAR1 cut off")
    calls.clear()
    assert run_scan(times, range(6), 10, checkpoint=tmp_path).equals(whole)
    assert calls == [1, 4, 5]
    assert pd.read_parquet(tmp_path).equals(whole)


def test_changed_inputs_and_newer_versions_are_refused(tmp_path):
    run_scan(times, range(3), np.float64(10), checkpoint=tmp_path)
    for chunks, factor, how in (
        (range(3), 11.0, "options"),
        ([0, 5], 10.0, "chunk 1"),
        ([0], 10.0, "fewer"),
    ):
        with pytest.raises(InputError, match=f"Cannot resume.*{how}"):
            run_scan(times, chunks, factor, checkpoint=tmp_path)
    manifest = json.loads((tmp_path / "_manifest.json").read_text())
    assert manifest["version"] == 1
    (tmp_path / "_manifest.json").write_text(json.dumps(manifest | {"version": 2}))
    with pytest.raises(FileFormatError, match="newer genestats"):
        run_scan(times, range(3), 10.0, checkpoint=tmp_path)


def test_a_part_with_one_wrong_bit_is_computed_again(tmp_path):
    whole = run_scan(times, range(3), 0.7, checkpoint=tmp_path)
    part = tmp_path / "part-00000001.parquet"
    data = bytearray(part.read_bytes())
    data[data.index(np.float64(0.7).tobytes()) + 3] ^= 1
    part.write_bytes(data)
    calls.clear()
    assert run_scan(times, range(3), 0.7, checkpoint=tmp_path).equals(whole) and calls == [1]
