import copy
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxfold.schemas.errors import UsageError
from ctxfold.transforms.packs import PackCache, apply_delta, diff_packs, pack_root
from tests.events.importers.fixtures_native import AFTER, AFTER_ROOT, BEFORE, BEFORE_ROOT, pack
from tests.events.importers.native_support import sample

FIGURES = ("full_tokens", "delta_tokens", "savings_percent", "worth_it")


def test_the_worked_example():
    assert diff_packs(BEFORE, AFTER) == {
        "base_root": BEFORE_ROOT,
        "new_root": AFTER_ROOT,
        "added": [{"id": "n.py::k", "start_line": 1, "source": "é"}],
        "changed": [{"id": "m.py::f", "start_line": 2, "source": "a<b"}],
        "change_reasons": {"m.py::f": "moved"},
        "removed": ["m.py::h"],
        "unchanged_count": 1,
        "unchanged_tokens": 111,
        "added_files": ["n.py"],
        "removed_files": [],
        "added_edges": [],
        "removed_edges": [],
        "full_tokens": 160,
        "delta_tokens": 49,
        "savings_percent": 69.38,
        "worth_it": True,
    }


def test_empty_against_empty():
    delta = diff_packs({}, {"relevant_symbols": None, "working_set": []})
    assert [delta[key] for key in ("base_root", "new_root")] == ["fbb59ed10e9cd4ff"] * 2
    assert [delta[key] for key in FIGURES] == [12, 16, -33.33, False]


@pytest.mark.parametrize(("files", "worth_it"), [(2, False), (3, True)])
def test_worth_it_is_strict(files, worth_it):
    """With 2 files the delta's 16 tokens meet a limit of 14; with 3, one of 18."""
    same = pack(files="abc"[:files])
    assert diff_packs(same, same)["worth_it"] is worth_it


def test_a_delta_equal_to_the_limit_is_not_worth_it():
    callers = {"callers_by_file": [{"file": "a", "callers": ["x", "y"]}]}
    same = pack(blast_radius=callers)
    assert [diff_packs(same, same)[key] for key in FIGURES] == [28, 16, 42.86, False]


def test_a_bar_in_a_file_name_does_not_split_an_edge():
    tested = pack(blast_radius={"covering_tests": [{"file": "a|b.py", "function": "c|d"}]})
    edge = {"kind": "test", "file": "a|b.py", "target": "c|d"}
    assert diff_packs(pack(), tested)["added_edges"] == [edge]


@pytest.mark.parametrize("name", ["gortex-flat", "gortex-graded"])
def test_rebuilt_samples_have_their_roots_and_gortexs_deltas(name):
    held = {}
    for path in sample(name)[0]:
        response = json.loads(path.read_text())
        base, held = held, apply_delta(held, response)
        assert pack_root(held) == response["etag"]
        if "delta_tokens" in (theirs := response.get("pack_delta", {})):
            ours = diff_packs(base, held)
            assert {key: ours[key] for key in theirs} == {
                key: [] if value is None else value for key, value in theirs.items()
            }


def test_the_cache_answers_in_each_form():
    cache = PackCache()
    untouched = copy.deepcopy(AFTER)
    assert cache.respond(BEFORE) == BEFORE | {"etag": BEFORE_ROOT}
    delta = cache.respond(AFTER, delta_from=BEFORE_ROOT)
    assert sorted(delta) == ["delta", "etag", "files_to_edit", "pack_delta", "task"]
    assert delta["pack_delta"].items() <= diff_packs(BEFORE, AFTER).items()
    unchanged = cache.respond(AFTER, delta_from=BEFORE_ROOT, if_none_match=AFTER_ROOT)
    assert unchanged == {"etag": AFTER_ROOT, "not_modified": True}
    unrelated = cache.respond(pack(("z", 1, "z")), delta_from=AFTER_ROOT)
    assert ("relevant_symbols" in unrelated, unrelated["pack_delta"]["worth_it"]) == (True, False)
    baseless = cache.respond(AFTER, delta_from="unknown")
    assert ("relevant_symbols" in baseless, baseless["pack_delta"]["available"]) == (True, False)
    assert untouched == AFTER


def test_the_least_recently_used_pack_goes():
    cache = PackCache(max_packs=3)
    for root in "abc":
        cache.respond(pack(etag=root))
    cache.respond(pack(etag="d"), delta_from="a")
    assert [root for root in "abcd" if root in cache] == ["a", "c", "d"]


def test_bytes_are_bounded_and_an_oversized_pack_displaces_nothing():
    cache = PackCache(max_bytes=100)
    for root, size in (("a", 40), ("b", 40), ("b", 40), ("huge", 101)):
        cache.respond(pack(etag=root, files=["f" * size]))
    assert (len(cache), "huge" in cache) == (2, False)
    cache.respond(pack(etag="c", files=["f" * 60]))
    assert [root for root in "abc" if root in cache] == ["b", "c"]


def test_threads_share_a_cache():
    cache = PackCache(max_packs=4)
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(lambda n: cache.respond(pack(etag=str(n)), delta_from=str(n - 1)), range(400))
        )
    assert len(cache) == 4


def test_a_delta_is_refused_on_the_wrong_base_and_as_a_pack():
    cache = PackCache()
    delta = cache.respond(AFTER, delta_from=cache.respond(BEFORE)["etag"])
    with pytest.raises(UsageError, match=f"builds on the pack {BEFORE_ROOT}"):
        apply_delta(AFTER, delta)
    with pytest.raises(UsageError, match="not a whole pack"):
        diff_packs(BEFORE, delta)


SYMBOLS = st.tuples(st.sampled_from("fghk"), st.integers(1, 2), st.sampled_from(["", "a", "b"]))
PACKS = st.lists(SYMBOLS, unique_by=lambda symbol: symbol[0]).map(
    lambda symbols: pack(("big", 1, "x" * 900), *symbols)
)


@given(PACKS, PACKS)
def test_what_is_sent_rebuilds_the_pack(base, new):
    cache = PackCache()
    sent = cache.respond(new, delta_from=cache.respond(base)["etag"])
    assert sent["delta"]
    assert pack_root(apply_delta(base, sent)) == pack_root(new)


def test_the_library_loads_no_engine():
    code = "import sys, ctxfold.transforms.packs; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert {"apache_beam", "duckdb", "pyarrow", "numpy"} & set(loaded.stdout.split()) == set()
