import os

import pytest

WORDS = "#!/bin/sh\nexec awk '{ for (i = 1; i <= NF; i++) print $i \"\\t1\" }'\n"
ADD = """#!/bin/sh
exec awk -F '\\t' 'NR > 1 && $1 "" != key { print key "\\t" sum; sum = 0 }
    { key = $1 ""; sum += $2 } END { if (NR) print key "\\t" sum }'
"""


@pytest.fixture(autouse=True)
def script(tmp_path, monkeypatch):
    """Writes a program into the current folder, where `words` and `add` are already."""
    if os.name == "nt":
        pytest.skip("these programs need a POSIX shell")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LC_ALL", "C")

    def write(name, text, mode=0o755):
        (tmp_path / name).write_bytes(text.encode())
        (tmp_path / name).chmod(mode)
        return name

    write("words", WORDS)
    write("add", ADD)
    return write
