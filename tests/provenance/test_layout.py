"""How many lines a record adds to a diff."""

import json

from backport.provenance.layout import lay_out


def record(files):
    return {"note": "caf\u00e9\n", "none": [], "runs": [{"loaded": {f"{n:04}.py": "0" * 64 for n in range(files)}}]}


def test_a_small_record_is_indented_throughout():
    assert lay_out(record(100)).decode() == json.dumps(record(100), indent=2, sort_keys=True) + "\n"


def test_a_large_record_gives_each_long_table_one_line():
    data = lay_out(record(2000))
    assert (json.loads(data), data.count(b"\n")) == (record(2000), 9)
