"""A web server's log. awk takes the seventh field of any line at all, so somebody has to check the lines."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from mrlab.display import render_html
from mrlab.storage.iterables import limit_iterable
from mrlab.streaming.keys import to_text
from mrlab.trace.reports.unix import LogCheckReport
from mrlab.unix.pipelines import Pipeline, pipeline, read_input_chunks
from mrlab.validation import validate_integer

TOP_PAGES = "awk '{print $7}' | sort | uniq -c | sort -rn | head -n 5"
# The common log format. The combined format adds fields after these.
REQUEST = re.compile(r'\S+ \S+ \S+ \[\S+ \S+\] "[A-Z]+ ([^\s"]+) HTTP/[\d.]+" \d{3} (?:\d+|-)(?:\s|$)')
MAX_EXAMPLES = 20
MAX_PARTIAL_LINE_LENGTH = 65_536


def page_of(line: str) -> str | None:
    """The page that a line asks for, which is its seventh field; or None if the line is malformed.

    >>> page_of('192.0.2.1 - - [01/Mar/2024:09:00:00 +0000] "GET /map HTTP/1.1" 200 512'), page_of("oops")
    ('/map', None)
    """
    request = REQUEST.match(line)
    # To a Unix tool, a file whose lines end in CR alone is one long line.
    return request[1] if request and "\r" not in line.rstrip() else None


class LogCheck(LogCheckReport):
    def __repr__(self) -> str:
        rows = [f"  line {number:,}: {line[:200]!r}" for number, line in self.examples]
        return "\n".join([f"{self.malformed:,} of {self.lines:,} lines are malformed.", *rows])

    def _repr_html_(self) -> str:
        return render_html(self)


def check_log(log: Any) -> LogCheck:
    """Count the lines that are not requests in the common or the combined format, and keep the first few."""
    check = LogCheck()
    for line in _read_lines(log):
        check.lines += 1
        if page_of(line) is None:
            check.malformed += 1
            if check.malformed <= MAX_EXAMPLES:
                check.examples.append((check.lines, line))
    return check


def _read_lines(log: Any) -> Iterator[str]:
    """Split at LF only, as awk does, even where a chunk ends at a CR."""
    partial_line = ""
    for chunk in read_input_chunks(log):
        *lines, partial_line = (partial_line + to_text(chunk)).split("\n")
        yield from lines
        if len(partial_line) > MAX_PARTIAL_LINE_LENGTH:  # Bound memory. The CR keeps the line malformed.
            partial_line = partial_line[:MAX_PARTIAL_LINE_LENGTH] + "\r..."
    if partial_line:
        yield partial_line


def top_pages(log: Any, count: int = 5, *, tools: str = "auto", timeout: float = 60) -> Pipeline:
    """Run the classic pipeline, just as a shell would, and also say which lines of the log are malformed."""
    log = (
        list(limit_iterable(log))
        if isinstance(log, Iterable) and not isinstance(log, (str, os.PathLike))
        else log
    )
    command = TOP_PAGES.replace("-n 5", f"-n {validate_integer('count', count, 1)}")
    result = pipeline(command, log, tools=tools, timeout=timeout)
    result.log_check = check_log(log)
    return result
