"""One way of counting lines, in a process of its own:  python contender.py LIMIT [SORT... "|" UNIQ...]

Both ways read stdin, and print a count and a line for each different line.
"""

import os
import subprocess
import sys
from collections import Counter
from contextlib import suppress

OUT_OF_MEMORY = 99


def count_in_a_hash_table() -> None:
    counts = Counter(sys.stdin.buffer)  # one entry for each different line, all in memory at once
    sys.stdout.buffer.writelines(b"%d %s" % (count, line) for line, count in counts.items())


def count_by_sorting(sort: list[str], uniq: list[str]) -> int:
    with subprocess.Popen(sort, stdout=subprocess.PIPE) as sorting:
        counting = subprocess.run(uniq, stdin=sorting.stdout)
    return sorting.returncode or counting.returncode


if __name__ == "__main__":
    limit, *words = sys.argv[1:]
    with suppress(ImportError, ValueError):  # where the system has no such limit, the caller's watch is all
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (int(limit), int(limit)))
    try:
        if words:
            sys.exit(count_by_sorting(words[: words.index("|")], words[words.index("|") + 1 :]))
        count_in_a_hash_table()
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
