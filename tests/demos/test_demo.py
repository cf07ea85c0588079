import re

import numpy as np
import pytest

from mrlab.errors import UsageError
from tests.demos.examples import make_small_demo


def test_question_html_is_independent_of_answer():
    yes = make_small_demo(choices={"Yes": True, "No": False}, moral="Retry.", bars={"slow": 2})
    no = make_small_demo(choices={"Yes": False, "No": np.True_}, surprise="It is not.")
    assert yes.render_question() == no.render_question() and repr(yes) == repr(no)
    assert (yes.answer, no.answer, make_small_demo().answer) == ("Yes", "No", None)
    assert "<b>B</b><span>No</span>" in no.render_answer() and "Yes" not in no.render_answer()


@pytest.mark.parametrize(
    ("sizes", "fractions"), [([np.int64(50), 200, 0.0], [0.25, 1, 0]), ([0, 0], [0, 0]), ([], [])]
)
def test_bar_lengths_are_proportional_to_values(sizes, fractions):
    answer_html = make_small_demo(bars=dict(zip("abc", sizes, strict=False))).render_answer()
    assert [float(fraction) for fraction in re.findall(r"--fraction: ([\d.]+)", answer_html)] == fractions


def test_only_timeline_view_without_start_step_opens_as_comparison():
    assert make_small_demo(view="timeline").model.is_comparison
    assert (
        not make_small_demo().model.is_comparison
        and not make_small_demo(view="timeline", at=1).model.is_comparison
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"title": " "}, "title must be a non-empty string"),
        ({"surprise": 42}, "surprise must be a non-empty string"),
        ({"choices": ["Yes", "No"]}, "answers to bools, not .'Yes', 'No'."),
        ({"choices": {"Yes": False, "No": False}}, "none evaluated to true"),
        ({"choices": {"Yes": True, "No": True}}, "'Yes' and 'No' evaluated to true"),
        ({"choices": dict.fromkeys("abcdefg", False)}, "up to 6"),
        ({"bars": dict.fromkeys("abcdefghi", 1)}, "up to 8"),
        ({"bars": {"lost": -1}}, r"bars\['lost'\] must be a finite number"),
        ({"bars": {"lost": float("nan")}}, r"bars\['lost'\] must be a finite number"),
        ({"bars": {"lost": "3"}}, r"bars\['lost'\] must be a finite number"),
        ({"runs": [("tea", 1)]}, "runs must be a Run"),
        ({"runs": {}}, "at least one run"),
        ({"runs": {"output": [("tea", 1)]}}, "Only runs"),
        ({"view": "graph"}, "no view called"),
    ],
)
def test_invalid_argument_raises_usage_error(overrides, message):
    with pytest.raises(UsageError, match=message):
        make_small_demo(**overrides)
