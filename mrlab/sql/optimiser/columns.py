"""Column pruning: each operator outputs only the columns that its ancestors reference."""

from collections.abc import Mapping, Set

from mrlab.sql.plans import Aggregate, Filter, Join, PlanNode, Project, Scan, Union, Window


def prune_columns(node: PlanNode, required_columns: Set[str]) -> PlanNode:
    """Return `node` rewritten to output `required_columns` and as few other columns as possible."""
    match node:
        case Scan():
            fields = {name: column for name, column in node.fields.items() if column.id in required_columns}
            reason = f"The query uses {len(fields)} of its {node.table_column_count} columns." * (
                len(fields) < node.table_column_count
            )
            return node.replace_inputs(fields=fields, reason=reason)
        case Project():
            node = node.replace_inputs(node.input, outputs=_select_required(node.outputs, required_columns))
            required_columns = set()
        case Aggregate():
            node = node.replace_inputs(
                node.input, aggregates=_select_required(node.aggregates, required_columns)
            )
            required_columns = set()
        case Window():
            node = node.replace_inputs(
                node.input, functions=_select_required(node.functions, required_columns)
            )
        case Union():
            return node.replace_inputs(
                *(
                    _project_required(prune_columns(child, required_columns), required_columns)
                    for child in node.inputs
                )
            )
    pruned = node.replace_inputs(
        *(prune_columns(child, node.references | required_columns) for child in node.inputs)
    )
    if isinstance(pruned, Join):
        return pruned.replace_inputs(*pruned.inputs, required_columns=frozenset(required_columns))
    if isinstance(pruned, Filter):
        return pruned.replace_inputs(pruned.input, required_columns=frozenset(required_columns))
    return pruned


def _select_required[T](by_id: Mapping[str, T], required_columns: Set[str]) -> dict[str, T]:
    return {id: value for id, value in by_id.items() if id in required_columns}


def _project_required(node: PlanNode, required_columns: Set[str]) -> PlanNode:
    return (
        node
        if node.schema.keys() <= required_columns
        else Project((node,), _select_required(node.columns, required_columns))
    )
