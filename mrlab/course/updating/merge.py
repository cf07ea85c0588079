"""The three-way merge of a lesson's baseline, the learner's cells and the installed cells.

| Learner's cell | Installed cell | Result                                           |
|----------------|----------------|--------------------------------------------------|
| any            | unchanged      | the learner's cell                               |
| unedited       | changed        | the installed cell                               |
| edited         | changed        | the installed cell, then the learner's           |
| unedited       | removed        | nothing                                          |
| edited         | removed        | the learner's cell                               |
| deleted        | any            | nothing                                          |

Code is never merged line by line: a renamed parameter would silently break the learner's function
body. With both versions in that order, the installed cell's new names exist and the learner's
definitions take precedence.
"""

import re
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher

from mrlab.course.updating.baselines import Baseline, Cell, Fingerprint, compute_fingerprint, hash_line
from mrlab.course.updating.internal_names import has_topic_binding, replace_internal_names

MIN_SIMILARITY = 0.6  # of an edited cell without its id to a baseline cell, as a `SequenceMatcher` ratio
VALID_CELL_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(frozen=True)
class MergeResult:
    cells: list[Cell]
    warnings: list[str]


def merge_cells(baseline: Baseline, learner_cells: list[Cell], installed_cells: list[Cell]) -> MergeResult:
    """Apply the changes between `baseline` and `installed_cells` to `learner_cells`."""
    installed = {cell["id"]: cell for cell in installed_cells}
    changed_ids = [
        cell_id
        for cell_id, fingerprint in baseline.items()
        if cell_id not in installed or compute_fingerprint(installed[cell_id]) != fingerprint
    ]
    for changed_id in changed_ids:
        learner_cells = _join_split_cells(learner_cells, changed_id, baseline[changed_id])
    matches = match_cells(baseline, learner_cells)
    rewritten_cells, unavailable_names = _rewrite_code_cells(learner_cells)

    # Each group is a lesson cell and the added cells below it. The group at None precedes them all.
    groups: dict[str | None, list[Cell]] = {None: []}
    group = groups[None]
    flagged_cells: list[tuple[Cell, str]] = []
    for index, cell in enumerate(rewritten_cells):
        cell_id = matches.get(index)
        is_edited = cell_id is None or compute_fingerprint(learner_cells[index]) != baseline[cell_id]
        is_edited = is_edited or has_topic_binding(cell["source"])
        if cell_id is None or cell_id not in installed:
            if is_edited:
                group.append(cell)
                if cell_id is not None:
                    flagged_cells.append((cell, "has your edits, but is no longer in the lesson"))
            continue
        if cell_id not in changed_ids:
            group = [cell]
        elif not is_edited:
            group = [installed[cell_id] | {"metadata": cell["metadata"] | installed[cell_id]["metadata"]}]
        else:
            group = _merge_edited_cell(baseline[cell_id], cell, installed[cell_id])
            if len(group) > 1:
                flagged_cells.append((cell, "has your edits, and the lesson's new version is above it"))
        group[0]["id"] = cell_id
        groups[cell_id] = group

    order = _order_groups([cell_id for cell_id in groups if cell_id], baseline, list(installed))
    lesson_cells = [groups.setdefault(cell_id, [installed[cell_id]])[0] for cell_id in order]
    cells = [cell for cell_id in [None, *order] for cell in groups[cell_id]]
    lesson_identities = set(map(id, lesson_cells))
    _assign_unique_ids((cell for cell in cells if id(cell) not in lesson_identities), {*installed, *baseline})

    warnings = [f"{_describe_cell(cell, cells)} {reason}." for cell, reason in flagged_cells]
    if deleted_ids := [cell_id for cell_id in changed_ids if cell_id in installed and cell_id not in groups]:
        warnings.append(f"Changed cells that your copy lacks were not restored: {', '.join(deleted_ids)}.")
    warnings += [
        f"Your code uses `{name}`, an internal name that is no longer imported. "
        'To display engine code, use a topic, as in mrlab.source("node-loss").'
        for name in unavailable_names
    ]
    return MergeResult(cells, warnings)


def match_cells(baseline: Baseline, cells: list[Cell]) -> dict[int, str]:
    """Map indexes of `cells` to the ids of their baseline cells, one to one.

    Ids take precedence. Some editors drop or regenerate them, so other cells match by similarity.
    """
    fingerprints = list(map(compute_fingerprint, cells))
    present_ids = {cell.get("id") for cell in cells}
    missing_ids = [cell_id for cell_id in baseline if cell_id not in present_ids]
    candidates = []
    for index, (cell, fingerprint) in enumerate(zip(cells, fingerprints, strict=True)):
        has_id = cell.get("id") in baseline
        for cell_id in [cell["id"]] if has_id else missing_ids:
            similarity = SequenceMatcher(None, baseline[cell_id], fingerprint, autojunk=False).ratio()
            if has_id or similarity >= MIN_SIMILARITY:
                candidates.append((-similarity, index, cell_id))
    matches: dict[int, str] = {}
    for _, index, cell_id in sorted(candidates):
        if index not in matches and cell_id not in matches.values():
            matches[index] = cell_id
    return matches


def _join_split_cells(cells: list[Cell], cell_id: str, expected: Fingerprint) -> list[Cell]:
    """Rejoin consecutive `cells` that are the unedited parts of the baseline cell `cell_id`."""
    for start, first in enumerate(cells):
        joined = first
        for end in range(start + 1, len(cells)):
            fingerprint = compute_fingerprint(joined)
            is_prefix = 1 < len(fingerprint) < len(expected) and expected[: len(fingerprint)] == fingerprint
            if not is_prefix or cells[end]["cell_type"] != first["cell_type"]:
                break
            joined = first | {"id": cell_id, "source": f"{joined['source']}\n{cells[end]['source']}"}
            if compute_fingerprint(joined) == expected:
                return [*cells[:start], joined, *cells[end + 1 :]]
    return cells


def _rewrite_code_cells(cells: list[Cell]) -> tuple[list[Cell], list[str]]:
    copies = [dict(cell) for cell in cells]
    code_cells = [cell for cell in copies if cell["cell_type"] == "code"]
    sources, unavailable_names = replace_internal_names([cell["source"] for cell in code_cells])
    for cell, source in zip(code_cells, sources, strict=True):
        cell["source"] = source
    return copies, unavailable_names


def _merge_edited_cell(original: Fingerprint, edited: Cell, installed: Cell) -> list[Cell]:
    """Combine a cell that both sides changed: into one cell if nothing is lost, and otherwise two."""
    fingerprint = compute_fingerprint(edited)
    if _is_subsequence(compute_fingerprint(installed), fingerprint):
        return [edited]
    if edited["cell_type"] == installed["cell_type"] == "markdown" and _is_subsequence(original, fingerprint):
        # The learner only added lines, such as a prediction.
        original_hashes, added_lines = original[1:], []
        for line in edited["source"].split("\n"):
            if original_hashes[:1] == [hash_line(line)]:
                del original_hashes[0]
            else:
                added_lines.append(line)
        return [edited | {"source": installed["source"] + "\n\n" + "\n".join(added_lines).strip("\n")}]
    return [installed, edited]


def _is_subsequence(items: Fingerprint, sequence: Fingerprint) -> bool:
    remaining = iter(sequence)
    return all(item in remaining for item in items)


def _order_groups(learner_order: list[str], baseline: Baseline, installed_order: list[str]) -> list[str]:
    """Use the installed order unless the learner moved a cell. A new cell follows its predecessor."""
    if learner_order == [cell_id for cell_id in baseline if cell_id in learner_order]:
        return [cell_id for cell_id in installed_order if cell_id in learner_order or cell_id not in baseline]
    order, insertion_index = list(learner_order), 0
    for cell_id in installed_order:
        if cell_id not in baseline:
            order.insert(insertion_index, cell_id)
        if cell_id in order:
            insertion_index = order.index(cell_id) + 1
    return order


def _assign_unique_ids(cells: Iterable[Cell], used_ids: set[str]) -> None:
    for cell in cells:
        if not VALID_CELL_ID.fullmatch(cell.get("id", "")) or cell["id"] in used_ids:
            cell["id"] = str(uuid.uuid4())
        used_ids.add(cell["id"])


def _describe_cell(cell: Cell, cells: list[Cell]) -> str:
    first_line = cell["source"].strip().partition("\n")[0]
    return f"Cell {cells.index(cell) + 1} ({first_line[:40]!r})"
