from pathlib import Path

import nbformat
import pytest
from jupyterlab.labapp import LabApp

from mrlab.cli import main

LESSONS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


@pytest.fixture(autouse=True)
def launches(monkeypatch, tmp_path):
    """The arguments of each JupyterLab launch. tests/test_install.py starts the real server."""
    calls = []
    monkeypatch.setattr(LabApp, "launch_instance", calls.append)
    monkeypatch.chdir(tmp_path)
    return calls


def test_copy_only_copies_every_lesson_and_opens_nothing(launches):
    assert main(["lab", "--copy-only", "week 1/é"]) == 0
    copies = {file.name: nbformat.read(file, 4) for file in Path("week 1/é").iterdir()}
    for name, copy in copies.items():
        origin = copy.metadata["mrlab"]
        assert (origin.pop("lesson"), len(origin.pop("baseline"))) == (name, len(copy.cells))
    assert copies == {lesson.name: nbformat.read(lesson, 4) for lesson in LESSONS}
    assert "00-start-here.ipynb" in copies
    assert launches == []


def test_existing_copy_is_preserved_and_deleted_lesson_is_copied(capsys):
    main(["lab", "--copy-only"])
    first, second = (Path("mrlab-lessons", lesson.name) for lesson in LESSONS[:2])
    first.write_text("my answers")
    second.unlink()
    main(["lab", "--copy-only"])
    assert first.read_text() == "my answers"
    assert nbformat.read(second, 4).cells == nbformat.read(LESSONS[1], 4).cells
    assert f"(1 copied, {len(LESSONS) - 1} there already)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "directory"),
    [
        ("--port 9000 --no-browser", "mrlab-lessons"),
        ("mine --port=9000 --no-browser", "mine"),
        ("--port 9000 --no-browser mine", "mine"),
        ("--port 9000 mine --no-browser", "mine"),
    ],
)
def test_unknown_options_are_forwarded_to_jupyterlab_from_any_position(launches, arguments, directory):
    main(["lab", *arguments.split()])
    default_arguments = [
        f"--notebook-dir={Path(directory).resolve()}",
        "--LabApp.default_url=/lab/tree/00-start-here.ipynb",
    ]
    assert launches == [[*default_arguments, "--port=9000", "--no-browser"]]


def test_file_as_directory_reports_error(capsys, launches):
    Path("notes").write_text("mine")
    assert main(["lab", "notes"]) == 1
    assert "notes is a file" in capsys.readouterr().err
    assert (Path("notes").read_text(), launches) == ("mine", [])


@pytest.mark.parametrize(
    ("arguments", "status", "expected_message"),
    [
        ([], 0, "copy the lessons"),
        (["--version"], 0, "mrlab 0."),
        (["lab", "--help"], 0, "--copy-only"),
        (["lap"], 2, "invalid choice"),
        (["lab", "my", "lessons"], 2, "second directory"),
    ],
)
def test_help_and_usage_errors_copy_no_files(capsys, arguments, status, expected_message):
    with pytest.raises(SystemExit) as exit_info:
        main(arguments)
    assert exit_info.value.code == status
    assert expected_message in "".join(capsys.readouterr())
    assert list(Path().iterdir()) == []
