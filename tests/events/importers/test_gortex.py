import json

import pytest

from ctxfold.events.packs.results import UNSUPPORTED_TOON
from ctxfold.schemas.events import PackEmission
from tests.events.importers.fixtures_native import (
    AFTER,
    AFTER_ROOT,
    BEFORE,
    BEFORE_ROOT,
    write_json,
)
from tests.events.importers.native_support import events_of, import_into, problems_of, sample
from tests.support import sessions_of


def roots_of(sessions):
    return [[emission.root for emission in events_of(PackEmission, [each])] for each in sessions]


def test_a_folder_is_one_session_in_name_order_whatever_came_first(tmp_path):
    import_into(tmp_path / "store", write_json(tmp_path / "saved/2.json", AFTER))
    (tmp_path / "saved/2.json").unlink()
    sessions = import_into(tmp_path / "store", write_json(tmp_path / "saved/1.json", BEFORE))
    assert roots_of(sessions) == [[BEFORE_ROOT, AFTER_ROOT]]


def test_each_folder_is_a_session(tmp_path):
    write_json(tmp_path / "a/1.json", BEFORE)
    write_json(tmp_path / "b/1.json", AFTER)
    assert sorted(roots_of(sessions_of(tmp_path))) == [[AFTER_ROOT], [BEFORE_ROOT]]


def test_a_saved_json_rpc_reply_is_unwrapped(tmp_path):
    result = {"content": [{"type": "text", "text": json.dumps(BEFORE)}]}
    path = write_json(tmp_path / "1.json", {"jsonrpc": "2.0", "id": 1, "result": result})
    assert roots_of(sessions_of(path)) == [[BEFORE_ROOT]]


def test_gcx_text_gives_the_same_pack_as_json_with_lower_tokens():
    (text,) = events_of(PackEmission, sessions_of(*sample("gortex-gcx")[0]))
    (exact,) = events_of(PackEmission, sessions_of(sample("gortex-flat")[0][0]))
    assert (text.root, text.files, text.edges) == (exact.root, exact.files, exact.edges)
    assert (text.is_approximate, exact.is_approximate) == (True, False)
    for low, high in zip(text.symbols, exact.symbols, strict=True):
        assert (low.id, low.source_digest) == (high.id, high.source_digest)
        assert high.tokens - low.tokens == len('"language":"python",') // 4


@pytest.mark.parametrize(
    ("text", "causes"),
    [
        ("task: t\nrelevant_symbols[1]{id}:\n  m.py::f\n", [UNSUPPORTED_TOON]),
        ('{"task": "t", "estimate": {"symbol_count": 3}}', []),
        (
            '{"task": "t", "delta": true, "pack_delta": {}}',
            ["a delta-only response does not name both of its roots"],
        ),
    ],
)
def test_what_is_not_a_pack_gives_none(tmp_path, text, causes):
    (tmp_path / "response").write_text(text)
    sessions = sessions_of(tmp_path)
    assert events_of(PackEmission, sessions) == []
    assert [cause for cause, _ in problems_of(sessions)] == causes


def test_no_source_text_reaches_the_log(tmp_path):
    (session,) = sessions_of(
        write_json(tmp_path / "1.json", BEFORE | {"task": "glaze"}), keep_text=False
    )
    assert [word in repr(session.events) for word in ("m.py::f", "a<b", "glaze")] == [
        True,
        False,
        False,
    ]
