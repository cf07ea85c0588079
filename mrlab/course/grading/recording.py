"""In a grading kernel, `check` only writes its arguments to a directory that the grader reads."""

import base64
import dataclasses
import json
import os
import time
from pathlib import Path
from typing import Any

from mrlab.course.feedback import PASSED, Feedback
from mrlab.course.running.submission import Submission
from mrlab.writing import write_atomically

SUBMISSION_DIRECTORY_VARIABLE = "MRLAB_GRADING_INBOX"


def record_submission(exercise: str, parts: dict[str, Any]) -> Feedback:
    """Serialize `parts`, the answer to `exercise`, for the grader. Returns placeholder feedback."""
    submission = Submission.from_parts(parts)
    document = dataclasses.asdict(submission) | {
        "code": base64.b64encode(submission.code).decode(),
        "exercise": exercise,
    }
    directory = Path(os.environ[SUBMISSION_DIRECTORY_VARIABLE])
    write_atomically(
        directory / f"{len(os.listdir(directory)):06}-{time.time_ns()}.json", json.dumps(document).encode()
    )
    # Lets a cell that asserts on the feedback reach its next check. The grade does not use this value.
    return Feedback(exercise, PASSED, "Handed in.")


def collect_submissions(directory: Path) -> list[tuple[str, Submission]]:
    """Read and delete the files in `directory`, and return (exercise name, submission) pairs.

    The code stays serialized: only a sandbox worker deserializes it.
    """
    submissions = []
    for path in sorted(directory.glob("*.json")):
        try:
            document = json.loads(path.read_bytes())
            exercise, code = str(document.pop("exercise")), base64.b64decode(document.pop("code"))
            submissions.append((exercise, Submission(code, **document)))
        except ValueError, KeyError, TypeError, AttributeError:
            pass  # not written by `record_submission`
        path.unlink()
    return submissions
