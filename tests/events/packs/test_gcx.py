import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxfold.events.log.frames import invalid_events
from ctxfold.events.packs import emissions_in_result
from ctxfold.events.packs.gcx import parse_gcx
from tests.events.importers.native_support import sample

SYMBOLS = "GCX1 tool=smart_context.symbols fields=id,line,source etag=r1"
FILES = "GCX1 tool=smart_context.files fields=path count=1"


def escape(cell):
    return cell.replace("\\", "\\\\").replace("\t", "\\t").replace("\n", "\\n")


def test_the_sample():
    (path,), expected = sample("gortex-gcx")
    assert parse_gcx(path.read_text(), expected["params"]["task"]) == (expected["pack"], False)


def test_columns_go_by_name_and_what_is_no_row_is_skipped():
    lines = [
        "GCX1 tool=smart_context.symbols fields=line,novel,id,source count=2 etag=r1",
        "# a remark",
        "3\tx\ta::f\tC:\\\\new\\tline",
        "",
        "4\t\ta::g",
        "GCX1 tool=smart_context.callers fields=id count=1",
        "b::h",
        FILES,
        "a",
        "Read these first.",
    ]
    assert parse_gcx("\r\n".join(lines)).pack == {
        "etag": "r1",
        "relevant_symbols": [
            {"id": "a::f", "start_line": 3, "source": "C:\\new\tline"},
            {"id": "a::g", "start_line": 4},
        ],
        "files_to_edit": ["a"],
        "related_test_files": [],
    }


def test_a_manifest_takes_precedence_and_prose_after_it_is_no_entry():
    manifest = "GCX1 tool=smart_context.manifest fields=id,line,compressed,source omitted=0"
    text = f"{SYMBOLS}\na::f\t1\n{manifest}\na::g\t2\ttrue\t...\nThat is all."
    (emission,) = emissions_in_result({}, text)
    assert [(symbol.id, symbol.compressed) for symbol in emission.symbols] == [("a::g", True)]


@pytest.mark.parametrize("ending", ["# truncated_by_budget=true kept=1", FILES])
def test_lost_rows_are_reported(ending):
    emission, problem = emissions_in_result({}, f"{SYMBOLS}\na::f\t1\n{ending}\n")
    assert (emission.is_truncated, len(emission.symbols), problem.repaired) == (True, 1, True)


def test_an_estimate_is_no_pack():
    assert emissions_in_result({}, "GCX1 tool=smart_context.estimate fields=focus\n3\n") == []


CELLS = st.text("ab\\\t\ntn,# =é\u2028\f", min_size=1)


@given(st.lists(st.tuples(CELLS, st.integers(0, 10**6), CELLS), max_size=5))
def test_any_cell_comes_back_as_it_was_written(rows):
    entries = [{"id": f"f{name}", "start_line": line, "source": text} for name, line, text in rows]
    lines = ["\t".join(escape(str(cell)) for cell in entry.values()) for entry in entries]
    assert parse_gcx("\n".join([SYMBOLS, *lines])).pack["relevant_symbols"] == entries


SECTIONS = ["symbols", "manifest", "files", "working_set", "blast_callers", "blast_tests", "x"]
PIECES = st.sampled_from(
    [f"\nGCX1 tool=smart_context.{name} fields=" for name in SECTIONS]
    + ["id,line,source", "file,callers", "path", " count=", " etag=", "1", "-1", "9" * 30, "٣"]
    + ["\n", "\t", "\\", "#", ",", " ", "=", "\r", "\0", "true", "GCX1 "]
)


@given(st.lists(st.lists(PIECES | st.text(max_size=3), max_size=40), min_size=10, max_size=10))
def test_any_text_gives_a_storable_pack(texts):
    for pieces in texts:
        found = emissions_in_result({}, f"{SYMBOLS}\n{''.join(pieces)}")
        assert found[0].root == "r1"
        assert list(invalid_events(found)) == []
