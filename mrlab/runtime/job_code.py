"""The entries of a job's serialized code that the runtime reads. Each engine's subtype adds its own.

The code is a dictionary, because `serialize_closure` names the key of an entry that it cannot pickle.
"""

from collections.abc import Mapping
from typing import Any, TypedDict

from mrlab.runtime.guards import Guards


class JobCode(TypedDict, total=False):
    side_data: Any
    guards: Mapping[str, Guards]  # by the label of the function that they guard
