"""Irregular input files give the clean file's result, or an error that names the cause."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import mrlab
from mrlab import dataflow, mapreduce, pregel, streaming, unix
from mrlab.course.grading.roster import read_roster
from tests.jobs import emit_record

TABLE = b"from,to\n1,2\n3,4\n"


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_records(source, **options):
    return mapreduce.run(source, emit_record, **options).output


def write_file(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)
    return name


def make_zip_archive():
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", TABLE)
    return stream.getvalue()


def make_tar_archive():
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        archive.add(write_file("table.csv", TABLE))
    return stream.getvalue()


OTHER_FORMATS = [
    ("book.pdf", lambda: b"%PDF-1.7\n" + b"%\xe2\xe3\xcf\xd3\n" * 9, "it is a PDF"),
    ("table.txt", lambda: gzip.compress(TABLE), "(?s)gzip.*ends in .gz"),
    ("twice.gz", lambda: gzip.compress(gzip.compress(TABLE)), "(?s)gzip.*once"),
    ("table.txt", lambda: bz2.compress(TABLE), "bzip2"),
    ("table.txt", lambda: lzma.compress(TABLE), "xz"),
    ("table.xlsx", make_zip_archive, "zip archive, as .xlsx"),
    ("tables.tar.gz", lambda: gzip.compress(make_tar_archive()), "tar archive"),
    ("table.rtf", lambda: b"{\\rtf1\\ansi from,to}", "word processor"),
    ("table.parquet", lambda: pd.DataFrame({"a": [1]}).to_parquet(), "read_parquet"),
    ("table.csv", lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\n", "git lfs pull"),
    ("plain.xz", lambda: TABLE, "remove its suffix"),
    ("half.gz", lambda: gzip.compress(TABLE)[:-9], "download it again"),
]


@pytest.mark.parametrize(("name", "content", "cause"), OTHER_FORMATS)
def test_binary_format_raises_error_that_names_it(name, content, cause):
    write_file(name, content())
    for reader in (
        read_records,
        lambda path: read_records(mrlab.read_csv(path)),
        lambda path: read_records(mrlab.read_jsonl(path)),
        lambda path: dataflow.Context().textFile(path).collect(),
        lambda path: dataflow.Context().wholeTextFiles(path).collect(),
        pregel.read_edges,
        streaming.run,
        unix.check_log,
    ):
        with pytest.raises(mrlab.Error, match=cause) as caught:
            reader(name)
        assert "encoding" not in str(caught.value)


def test_binary_files_reads_archive_as_bytes():
    assert dataflow.Context().binaryFiles(
        write_file("a.zip", data := make_zip_archive())
    ).values().collect() == [data]


def test_signature_inside_text_is_not_rejected():
    assert read_records(write_file("a.txt", b"PAR1 BZh9 PK\n%PDF-1.7\n")) == ["PAR1 BZh9 PK", "%PDF-1.7"]


@pytest.mark.parametrize("source", ["books", "books/*", "books/**"])
def test_auxiliary_files_are_ignored(source):
    for name in ("a.txt", "a.txt~", "#a.txt#", "~$a.docx", "Thumbs.db", "desktop.ini", "__MACOSX/a.txt"):
        write_file(f"books/{name}", name.encode())
    assert read_records(source) == ["a.txt"]


def test_path_list_is_read_and_string_list_warns():
    names = [write_file("b.txt", b"one\n"), write_file("a.txt", b"two\n")]
    assert read_records(map(Path, names)) == ["one", "two"]
    with pytest.warns(UserWarning, match="gets the name 'b.txt'"):
        assert read_records(names) == names
    assert dataflow.Context().parallelize(map(Path, names)).collect() == list(map(Path, names))
    with pytest.raises(mrlab.Error, match="join their names with commas"):
        dataflow.Context().textFile(names)


def test_csv_parts_without_headers_require_names():
    write_file("parts/aa", TABLE), write_file("parts/ab", b"e,f\ng,h\n")
    with pytest.raises(mrlab.Error, match="If some files have no header"):
        read_records(mrlab.read_csv("parts"))
    write_file("parts/ab", b"5,6\n7,8\n")
    with pytest.raises(mrlab.Error, match="looks like data, not a header"):
        read_records(mrlab.read_csv("parts"))
    assert [row["to"] for row in read_records(mrlab.read_csv("parts", names=["from", "to"]))] == list("2468")


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_repeated_header_raises_error(mark):
    with pytest.raises(mrlab.Error, match="line 4 repeats the header"):
        read_records(mrlab.read_csv(write_file("joined.csv", (mark + TABLE) * 2)))


def test_html_page_is_rejected_as_csv():
    with pytest.raises(mrlab.Error, match="is a web page"):
        read_records(mrlab.read_csv(write_file("table.csv", b"\n\n<!DOCTYPE html>\n<html>\n</html>\n")))


def test_parquet_rows_match_saved_dataframe():
    frame = pd.DataFrame({"n": [1, 2, 3], "year": [2023, 2024, 2024], "shop": ["a b", "007", "x/y"]})
    frame.index = [5, 9, 2]
    frame.to_parquet("one.parquet")
    frame.to_parquet("try=1", partition_cols=["year", "shop"])
    for path in ("one.parquet", "try=1/**"):
        assert read_records(mrlab.read_parquet(path)) == frame.to_dict("records")
    assert [row["Year"] for row in read_records(mrlab.read_parquet("try=1/**", columns=["Year"]))] == [
        2023,
        2024,
        2024,
    ]


def test_unclosed_quote_in_roster_raises_error():
    with pytest.raises(mrlab.Error, match=r"line 2: .* quote left open"):
        read_roster(Path(write_file("roster.csv", b'id,name\n1,"Ann\n2,Bo\n')))
