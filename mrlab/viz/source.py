"""Display the source code of an installed definition in a lesson."""

import inspect
import re
import textwrap
from dataclasses import dataclass
from typing import Any

from mrlab.errors import UsageError

# Jupyter would break a long line in the middle of a word.
NO_WRAP_STYLE = """<style>
.jp-RenderedHTMLCommon .mr-source :is(pre, code) { white-space: pre; font-size: 12px }
.jp-RenderedHTMLCommon .mr-source pre { overflow-x: auto; margin: 0 }</style>

"""


@dataclass(frozen=True, repr=False)
class Source:
    module: str
    text: str
    definition: Any  # the function, class or module itself

    def __repr__(self) -> str:
        return self.text

    def _repr_markdown_(self) -> str:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", self.text))])
        block = f"{fence}python\n# {self.module}\n{self.text}{fence}"
        return f'{NO_WRAP_STYLE}<div class="mr-source">\n\n{block}\n\n</div>'


def read_source(code: Any) -> Source:
    """Return the source of the function, class or module `code`. Raises `UsageError` if it has none."""
    try:
        text = textwrap.dedent(inspect.getsource(code))
    except OSError, TypeError:
        raise UsageError(f"{code!r} has no Python source to show.") from None
    return Source(getattr(code, "__module__", None) or code.__name__, text, code)
