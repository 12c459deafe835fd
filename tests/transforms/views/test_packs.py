import json

import pytest
from msgspec.structs import replace

from ctxfold.transforms.packs import PackCache, pack_emission
from tests.events.importers.fixtures_native import (
    AFTER,
    AFTER_ROOT,
    BEFORE,
    BEFORE_ROOT,
    write_json,
)
from tests.events.importers.native_support import problems_of, sample
from tests.support import rows_of, session_of, sessions_of

NOT_MODIFIED = {"not_modified": True, "etag": AFTER_ROOT}


@pytest.fixture
def delta():
    cache = PackCache()
    return cache.respond(AFTER, delta_from=cache.respond(BEFORE)["etag"])


def session_with(*responses):
    return session_of(*map(pack_emission, responses))


def as_expected(row, keys):
    found = {key: getattr(row, key) for key in keys}
    found["change_reasons"] = dict(zip(row.changed, row.change_reasons, strict=True))
    for key in ("added_edges", "removed_edges"):
        parts = (edge.split("|") for edge in found[key])
        found[key] = [dict(zip(("kind", "file", "target"), each, strict=True)) for each in parts]
    return found


@pytest.mark.parametrize("name", ["gortex-flat", "gortex-graded"])
def test_the_samples(name):
    files, expected = sample(name)
    sessions = sessions_of(*files)
    deltas = {row.event_id: row for row in rows_of("pack_deltas", sessions)}
    items = [row for row in rows_of("pack_items", sessions) if row.kind == "symbol"]
    keys = expected["emissions"][1]["diff_vs_previous"]
    found = []
    for path, row in zip(files, rows_of("packs", sessions), strict=True):
        symbols = [item for item in items if item.event_id == row.event_id]
        found.append(
            {
                "file": path.name,
                "form": row.form,
                "root": row.root,
                "symbol_ids": sorted(item.name for item in symbols),
                "entry_tokens": {item.name: item.tokens for item in symbols},
                "source_hashes": {item.name: item.source_digest for item in symbols},
                "full_tokens": row.full_tokens,
                "diff_vs_previous": as_expected(deltas[row.event_id], keys)
                if row.event_id in deltas
                else None,
            }
        )
    assert found == expected["emissions"]
    assert sum(row.resent_tokens for row in deltas.values()) == expected["resent_tokens"]
    assert problems_of(sessions) == []


def test_an_unseen_base_is_unresolved_and_not_an_empty_pack(delta):
    session = session_with(delta, NOT_MODIFIED, {"task": "other"}, {"task": "another"})
    assert [row.symbol_count for row in rows_of("packs", [session])] == [None, None, 0, 0]
    assert [
        (r.is_unresolved, r.full_tokens, r.added) for r in rows_of("pack_deltas", [session])
    ] == [
        (True, None, None),
        (True, None, None),
        (False, 12, []),
    ]


def test_a_delta_is_rebuilt_on_its_own_base_and_compared_with_the_pack_before(delta):
    *_, row = rows_of("pack_deltas", [session_with(BEFORE, {"task": "other"}, delta)])
    assert (row.added, row.removed) == (["m.py::f", "m.py::g", "n.py::k"], [])


def test_bases_in_other_sessions_resolve_through_a_chain(tmp_path, delta):
    write_json(tmp_path / "a/1.json", BEFORE)
    write_json(tmp_path / "b/1.json", delta)
    write_json(tmp_path / "c/1.json", NOT_MODIFIED)
    rows = rows_of("packs", sessions_of(tmp_path))
    assert {row.form: (row.root, row.full_tokens) for row in rows} == {
        "full": (BEFORE_ROOT, 154),
        "delta": (AFTER_ROOT, 160),
        "not_modified": (AFTER_ROOT, 160),
    }


def test_deltas_that_build_on_each_other_stay_unresolved(delta):
    back = {"delta": True, "etag": BEFORE_ROOT, "pack_delta": {"base_root": AFTER_ROOT}}
    assert [row.is_unresolved for row in rows_of("packs", [session_with(delta, back)])] == [
        True
    ] * 2


def test_only_a_full_response_resends_and_the_real_size_is_kept(delta):
    rows = [rows_of("pack_deltas", [session_with(BEFORE, sent)])[0] for sent in (AFTER, delta)]
    assert [(row.unchanged_tokens, row.resent_tokens) for row in rows] == [(111, 111), (111, 0)]
    written = json.dumps(delta, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c")
    assert rows[1].sent_tokens == len(written) // 4 + 1 > rows[1].delta_tokens


def test_a_copied_pack_is_a_base_but_is_not_counted():
    session = session_with(AFTER, BEFORE, AFTER)
    session.copies = frozenset({1, 2})
    assert [row.position for row in rows_of("packs", [session])] == [3]
    assert [row.base_event_id for row in rows_of("pack_deltas", [session])] == ["s:2"]
    assert {row.position for row in rows_of("pack_items", [session])} == {2, 3}


def test_a_pack_rebuilt_on_an_approximate_base_is_approximate(delta):
    base = replace(pack_emission(BEFORE), is_approximate=True)
    rows = rows_of("packs", [session_of(base, pack_emission(delta))])
    assert [row.is_approximate for row in rows] == [True, True]
