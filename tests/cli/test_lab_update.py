"""`mrlab lab --update` between two versions of a small lesson. tests/released covers the real lessons."""

import json
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from mrlab.cli import main
from mrlab.course.grading.submissions import read_submission
from mrlab.course.updating import copies
from mrlab.course.updating.internal_names import replace_internal_names

DIRECTORY = Path("mrlab-lessons")
COPY = DIRECTORY / "lesson.ipynb"
VERSION_1 = {
    "text-title": "# Sums\n\nOld introduction.",
    "setup": "import math\nimport os\n\nlimit = 1",
    "text-predict": "**Predict:** old question?",
    "answer": "def add(a, b): ...",
    "check": "print(add(1, 2))",
    "removed": "print('obsolete')",
}
VERSION_2 = {
    "text-title": "# Sums\n\nNew introduction.",
    "setup": "import math\n\nlimit = 2",
    "text-predict": "**Predict:** new question?",
    "answer": "def add(left, right): ...",
    "inserted": "print(limit)",
    "check": "print(add(1, 2))",
}
TITLE, SETUP, PREDICT, STUB, INSERTED, CHECK = EXPECTED = list(VERSION_2.values())
ANSWER = "def add(a, b):\n    return a + b"


def install_lesson(sources, name="lesson.ipynb"):
    cells = [
        (new_markdown_cell if cell_id.startswith("text") else new_code_cell)(source, id=cell_id)
        for cell_id, source in sources.items()
    ]
    nbformat.write(new_notebook(cells=cells), Path("installed", name))


@pytest.fixture(autouse=True)
def notebook(tmp_path, monkeypatch):
    """The learner's copy of version 1, as JSON. Version 2 is installed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(copies, "get_bundled_directory", lambda name: Path("installed"))
    Path("installed").mkdir()
    install_lesson(VERSION_1)
    main(["lab", "--copy-only"])
    install_lesson(VERSION_2)
    return json.loads(COPY.read_bytes())


@pytest.fixture
def cells(notebook):
    return {cell["id"]: cell for cell in notebook["cells"]}


def save_and_update(notebook, path=COPY):
    """Return the cell sources after an update, which must leave a valid notebook."""
    path.write_text(json.dumps(notebook))
    assert main(["lab", "--update"]) == 0
    updated = json.loads(path.read_bytes())
    assert len({cell["id"] for cell in updated["cells"]}) == len(updated["cells"])
    nbformat.validate(updated)
    return ["".join(cell["source"]) for cell in updated["cells"]]


def read_files():
    return {path: path.read_bytes() for path in DIRECTORY.rglob("*") if path.is_file()}


def test_plain_lab_announces_update_only_while_one_exists(capsys):
    expected = read_files()
    main(["lab", "--copy-only"])
    assert "An update exists for 1 " in capsys.readouterr().out
    assert read_files() == expected
    main(["lab", "--update"])
    main(["lab", "--copy-only"])
    assert "An update exists" not in capsys.readouterr().out


def test_unedited_copy_is_replaced_and_backed_up_and_other_files_are_untouched(notebook):
    (DIRECTORY / "mrlab-progress.json").write_text('{"questions": {}}')
    (DIRECTORY / "tides.csv").write_text("hour,height\n")
    nbformat.write(new_notebook(cells=[new_code_cell(CHECK)]), DIRECTORY / "notes.ipynb")
    expected = read_files() | {DIRECTORY / "before-update-1" / COPY.name: json.dumps(notebook).encode()}
    assert save_and_update(notebook) == EXPECTED
    assert read_files() == expected | {COPY: COPY.read_bytes()}


def test_second_update_changes_nothing(notebook, cells, capsys):
    cells["answer"]["source"] = ANSWER
    save_and_update(notebook)
    expected = read_files()
    assert main(["lab", "--update"]) == 0
    assert read_files() == expected
    assert "up to date" in capsys.readouterr().out


def test_outputs_are_kept_only_for_unchanged_cells(notebook, cells):
    for cell_id in ("setup", "check"):
        cells[cell_id].update(execution_count=1, outputs=[new_output("stream", text="3 \ud800")])
    assert save_and_update(notebook) == EXPECTED
    updated_cells = json.loads(COPY.read_bytes())["cells"]
    assert [cell["id"] for cell in updated_cells if cell.get("outputs")] == ["check"]


def test_edit_to_unchanged_cell_is_kept_without_warning(notebook, cells, capsys):
    cells["check"]["source"] = "print(add(5, 6))"
    assert save_and_update(notebook) == [*EXPECTED[:-1], "print(add(5, 6))"]
    assert "Cell" not in capsys.readouterr().out


def test_answer_follows_changed_stub_and_survives_a_later_update(notebook, cells, capsys):
    cells["answer"]["source"] = ANSWER
    assert save_and_update(notebook) == [TITLE, SETUP, PREDICT, STUB, ANSWER, INSERTED, CHECK]
    assert "Cell 5 ('def add(a, b):') has your edits" in capsys.readouterr().out
    install_lesson(VERSION_2 | {"answer": "def add(x, y): ..."})
    sources = save_and_update(json.loads(COPY.read_bytes()))
    assert sources == [TITLE, SETUP, PREDICT, "def add(x, y): ...", ANSWER, INSERTED, CHECK]
    assert (DIRECTORY / "before-update-2" / COPY.name).exists()


def test_prediction_added_to_text_cell_follows_new_text(notebook, cells):
    cells["text-predict"]["source"] += ["\n\nI think 3."]
    assert save_and_update(notebook) == [TITLE, SETUP, f"{PREDICT}\n\nI think 3.", *EXPECTED[3:]]


def test_prediction_typed_into_a_line_keeps_both_versions(notebook, cells):
    cells["text-predict"]["source"] = prediction = "**Predict:** old question? 3"
    assert save_and_update(notebook) == [*EXPECTED[:3], prediction, *EXPECTED[3:]]


def test_added_cells_keep_their_positions(notebook):
    for index in (6, 4, 0):
        notebook["cells"].insert(index, new_code_cell(f"added_{index} = 0"))
    assert save_and_update(notebook) == [
        "added_0 = 0",
        *EXPECTED[:4],
        "added_4 = 0",
        *EXPECTED[4:],
        "added_6 = 0",
    ]


def test_edited_cell_that_the_lesson_removed_is_kept_and_reported(notebook, cells, capsys):
    cells["removed"]["source"] = "print('mine')"
    assert save_and_update(notebook) == [*EXPECTED, "print('mine')"]
    assert "is no longer in the lesson" in capsys.readouterr().out


def test_deleted_stub_is_not_restored_below_the_answer(notebook, capsys):
    notebook["cells"][3] = new_code_cell(ANSWER)
    assert save_and_update(notebook) == [TITLE, SETUP, PREDICT, ANSWER, INSERTED, CHECK]
    assert "not restored: answer." in capsys.readouterr().out


def test_moved_cell_stays_moved(notebook):
    notebook["cells"].insert(0, notebook["cells"].pop(1))
    assert save_and_update(notebook) == [SETUP, TITLE, *EXPECTED[2:]]


def test_installed_order_applies_if_learner_moved_nothing(notebook):
    install_lesson(dict(reversed(VERSION_2.items())))
    assert save_and_update(notebook) == EXPECTED[::-1]


@pytest.mark.parametrize("duplicate_id", ["answer", "new-id"])
def test_duplicated_cell_is_kept(notebook, cells, duplicate_id):
    notebook["cells"].insert(4, cells["answer"] | {"id": duplicate_id, "source": ANSWER})
    assert save_and_update(notebook) == [*EXPECTED[:4], ANSWER, *EXPECTED[4:]]


@pytest.mark.parametrize("ids", [("setup", "new-id"), ("new-id", "setup")])
def test_split_cell_is_replaced_as_a_whole(notebook, ids):
    notebook["cells"][1:2] = [
        new_code_cell("import math\nimport os", id=ids[0]),
        new_code_cell("limit = 1", id=ids[1]),
    ]
    assert save_and_update(notebook) == EXPECTED


def test_edited_cell_without_id_is_matched_by_content(notebook, cells):
    cells["setup"]["source"] = edited_setup = VERSION_1["setup"] + "\nmine = 0"
    for cell in notebook["cells"]:
        del cell["id"]
    assert save_and_update(notebook | {"nbformat_minor": 4}) == [TITLE, SETUP, edited_setup, *EXPECTED[2:]]


def test_renamed_copy_is_updated_and_missing_lesson_is_copied(notebook):
    assert save_and_update(notebook, COPY.rename(DIRECTORY / "mine.ipynb")) == EXPECTED
    assert [cell.source for cell in nbformat.read(COPY, 4).cells] == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"cells": [{"cell_type": "co', "not a valid notebook"),
        ("", "not a valid notebook"),
        ("[]", "not a valid notebook"),
        ('{"nbformat": 3, "worksheets": []}', "not in nbformat 4"),
        ('{"nbformat": 4, "cells": [{"cell_type": "code"}]}', "invalid id, cell_type, metadata or source"),
        ('{"nbformat": 4, "cells": []}', "has no cell of that lesson"),
        ('{"nbformat": 4, "cells": [], "metadata": {"mrlab": {"version": 2}}}', "format version 2"),
    ],
)
def test_unusable_notebook_is_reported_and_others_are_updated(capsys, content, message):
    other_copy = COPY.copy(DIRECTORY / "other.ipynb")
    COPY.write_text(content)
    assert main(["lab", "--update"]) == 1
    assert message in capsys.readouterr().err
    assert COPY.read_text() == content
    assert "New introduction" in other_copy.read_text()


def test_interrupted_update_leaves_complete_files_and_resumes(monkeypatch):
    original = COPY.read_bytes()
    other_copy = COPY.copy(DIRECTORY / "other.ipynb")
    replace = Path.replace

    def interrupt_on_other_copy(path, target):
        if target == other_copy.resolve():
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupt_on_other_copy)
        assert main(["lab", "--update"]) == 130
    files = read_files()
    assert files.pop(COPY) != original
    assert list(files.values()) == [original] * 3  # the other copy and two backups
    assert main(["lab", "--update"]) == 0
    assert other_copy.read_bytes() == COPY.read_bytes()


def test_grader_ignores_backups():
    main(["lab", "--update"])
    assert list(read_submission(DIRECTORY)) == [COPY.name]


def test_used_internal_name_without_replacement_is_reported(notebook, capsys):
    notebook["cells"].append(new_code_cell("from mrlab.cluster.scheduler import Scheduler\nhelp(Scheduler)"))
    assert save_and_update(notebook)[-1] == "help(Scheduler)"
    assert "uses `Scheduler`" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from mrlab.joins import matching, run\nx = 1", "from mrlab.joins import run\nx = 1"),
        ("if x:\n    from mrlab.unix import stand_ins  # unused", "if x:\n    pass"),
        ("from mrlab.course.lessons import town", "from mrlab.course.capstone import town"),
        ("mrlab.source(Scheduler._bury)", 'mrlab.source("node-loss")'),
        (
            "from mrlab.storage.dfs import rack_aware as policy\npolicy()",
            'import mrlab\npolicy = mrlab.source("replica-placement").definition\npolicy()',
        ),
    ],
)
def test_internal_names_are_replaced(source, expected):
    assert replace_internal_names([source]) == ([expected], [])
