from pathlib import Path

import pytest

from mrlab import Error
from mrlab.course.grading.roster import Student, match_submissions, read_roster


def parse_roster(content):
    Path("class.csv").write_bytes(content)
    return read_roster(Path("class.csv"))


@pytest.mark.parametrize(
    "text",
    [
        "id,name\n007,Zoë\n",
        "\ufeffID;Name\r\n007;Zoë\r\n;\r\n",
        "Class of spring\n\nname\t id \tmail\nZoë\t 007\tz",
    ],
)
def test_roster_accepts_bom_other_delimiters_and_title_rows(text):
    assert parse_roster(text.encode()) == [Student("007", "Zoë")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"student\nann", "column headed id"),
        (b"id\nann\nAnn", "line 3"),
        (b"```csv\nid\nann\n```", "line 4.*code fence"),
        (b"id,name\nann,Lee, Ann", "line 2: more fields"),
        ("id\nzoë".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_malformed_roster_raises_error(content, message):
    with pytest.raises(Error, match=message):
        parse_roster(content)


@pytest.mark.parametrize("file_name", ["Ann Lee.ipynb", "Ann\xa0Lee.ipynb"])
def test_no_break_space_matches_space(file_name):
    [student] = parse_roster("id,name,file\n1,Ann\xa0Lee,Ann\xa0Lee*".encode())
    assert student.name == "Ann Lee" and student.matches_path(Path(file_name))


def test_id_matches_whole_word_and_ambiguous_match_is_reported():
    students = [Student("s1"), Student("s12"), Student("ann"), Student("ann-lee"), Student("9", file="zo*")]
    files = ["hw_s12.ipynb", "ann-lee.zip", "s1_and_ann.ipynb", "joanna.ipynb", "Zoe.ipynb"]
    entries = match_submissions(list(map(Path, files)), students)
    assert [(e.student.id, e.path and e.path.name, e.remark) for e in entries] == [
        ("s1", None, "missing"),
        ("s12", "hw_s12.ipynb", ""),
        ("ann", None, "missing"),
        ("ann-lee", "ann-lee.zip", ""),
        ("9", "Zoe.ipynb", ""),
        ("", "s1_and_ann.ipynb", "ambiguous: fits s1 and ann"),
        ("", "joanna.ipynb", "not on the roster"),
    ]
