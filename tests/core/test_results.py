import dataclasses
import json
import sys
import warnings

import pandas as pd
import pytest

from genestats.core import Estimate, GenestatsWarning, InputError, MissingExtraError, notice
from genestats.core.atomic import atomic_path
from genestats.core.extras import require
from genestats.core.findings import quietly


def test_the_interval_and_the_pvalue_use_one_distribution():
    fit = Estimate(estimate=pd.Series({"g": 2.5}), se=pd.Series({"g": 1.0}), df=2)
    assert fit.conf_int(1 - fit.pvalue["g"]).loc["g", "lower"] == pytest.approx(0, abs=1e-8)
    assert json.loads(json.dumps(fit.to_dict()))["estimate"] == {"g": 2.5}
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.df = 3
    with pytest.raises(InputError, match="between 0 and 1"):
        fit.conf_int(95)


def test_only_doubts_warn_and_they_point_at_the_caller():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        notice("a", "Fine.")
        with quietly():
            assert notice("b", "Inner.", doubtful=True).doubtful
        notice("c", "Odd.", doubtful=True)
    assert [(w.category, w.filename) for w in caught] == [(GenestatsWarning, __file__)]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.txt").write_text("old")
    with pytest.raises(InputError, match="disk full"), atomic_path(path) as scratch:
        scratch.write_text("half")
        raise OSError("disk full")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(MissingExtraError, match="'singlecell' extra"):
        require("h5py", "Reading a file")
