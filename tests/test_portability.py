"""The ways that macOS and Windows take, as far as any system can take them."""

import os
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from file_helpers import assert_same_model
from table_helpers import NAMES, as_csv, make_table, write

from hingeline import _core, files


@pytest.mark.parametrize("name", ["t[1].csv", "t[1].parquet"])
def test_tables_without_linux_s_files_in_memory_and_by_descriptor(here, monkeypatch, name):
    rows = make_table()
    write(as_csv(rows), "t[1].csv")
    pd.DataFrame(rows, columns=NAMES).to_parquet("t[1].parquet")
    expected, exists = files.train(name, target="label"), os.path.exists

    (scratch := here / "it's [temporary]").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.delattr(os, "memfd_create", raising=False)
    monkeypatch.setattr(os.path, "exists", lambda p: not str(p).startswith("/proc") and exists(p))
    assert_same_model(files.train(name, target="label"), expected)
    assert not any(scratch.iterdir())


@pytest.mark.skipif(not os.path.exists("/proc/cpuinfo"), reason="needs Linux's list of features")
def test_the_cpu_paths_are_those_that_the_system_reports():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    has_avx2 = flags >= {"avx2", "fma"}
    has_avx512 = has_avx2 and flags >= {"avx512f", "avx512dq", "avx512vl", "avx512bw"}
    assert ("avx2" in _core.CPU_PATHS, "avx512" in _core.CPU_PATHS) == (has_avx2, has_avx512)
