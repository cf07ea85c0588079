import pytest

from mrlab import unix

REQUEST = b'192.0.2.1 - - [01/Mar/2024:09:00:00 +0000] "GET /map HTTP/1.1" 200 512'


@pytest.mark.parametrize("line_count", [2, 3, 20_000])
def test_log_with_cr_line_endings_is_one_malformed_line(line_count, tmp_path):
    (tmp_path / "access.log").write_bytes((REQUEST + b"\r") * line_count)
    check = unix.check_log(tmp_path / "access.log")
    assert (check.lines, check.malformed) == (1, 1)
