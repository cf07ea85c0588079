"""Classroom demonstrations: a question, the runs that answer it, and the explanation.

demo       the `Demo` class and its notebook display
slides     renders each demonstration as a self-contained HTML page, and an index page
export     `mrlab demos`: runs a notebook, and writes a page for each demonstration in it
"""

from mrlab.demos.demo import Demo

__all__ = ["Demo"]
