"""The filesystem as an HTML table: a row per block and a column per node, grouped by rack.

It uses no script. An untrusted notebook drops the style sheet, so each state has a symbol as well as a color.
"""

from itertools import groupby

from markupsafe import escape

from mrlab.formatting import format_binary_size, format_count
from mrlab.trace.reports.filesystem import BlockReport, FileSystemReport, ReplicaReport

MAX_ROWS = 24
MAX_NODES = 32
MAX_LOG_LINES = 5

SYMBOLS = {"good": "●", "dead": "✕", "corrupt": "!", "damaged": "?"}
STATE_DESCRIPTIONS = {
    "good": "replica",
    "dead": "lost with its node",
    "corrupt": "failed its checksum",
    "damaged": "corrupt, not yet detected",
}

# Text and background colors are inherited and tints are translucent, so one style sheet suits both themes.
STYLE = """<style>
div.mr-dfs { font: 14px/1.4 var(--jp-ui-font-family, system-ui, sans-serif); overflow-x: auto; }
div.mr-dfs p { margin: 6px 0; }
div.mr-dfs small { font-size: 12px; font-weight: 400; opacity: .8; }
div.mr-dfs table.mr-grid { border-collapse: collapse; table-layout: auto; margin: 8px 0; font-size: 14px; }
div.mr-dfs table.mr-grid thead { border: 0; }
div.mr-dfs table.mr-grid tr { background: none !important; }
div.mr-dfs table.mr-grid :is(th, td) { padding: 3px 8px; text-align: center; white-space: nowrap; }
div.mr-dfs table.mr-grid :is(.mr-node, .mr-off) { padding: 3px 4px; white-space: normal; line-height: 1.2; }
div.mr-dfs table.mr-grid .mr-label { text-align: left; }
div.mr-dfs table.mr-grid .mr-node { background: #8882; }
div.mr-dfs table.mr-grid .mr-gap { padding: 0 3px; }
div.mr-dfs table.mr-grid .mr-rack { background: #8884; border-radius: 8px 8px 0 0; }
div.mr-dfs table.mr-grid .mr-off {
  background: repeating-linear-gradient(135deg, #d32f2f33 0 4px, #d32f2f11 4px 8px); }
div.mr-dfs table.mr-grid .mr-file { border-top: 1px solid #8886; white-space: normal; }
div.mr-dfs .mr-chip { display: inline-block; min-width: 28px; border-radius: 5px; text-align: center;
  font-size: 12px; line-height: 20px; font-weight: 700; color: #fff; background: #1f6fc4; }
div.mr-dfs .mr-parity { background: #7b4fc0; }
div.mr-dfs .mr-dead { background: #6d6d6d; }
div.mr-dfs .mr-corrupt { background: #c62828; }
div.mr-dfs .mr-damaged { background: #f2b233; color: #000; }
div.mr-dfs .mr-state { padding: 1px 8px; border-radius: 9px; }
div.mr-dfs .mr-under-replicated { background: #f2b23355; }
div.mr-dfs .mr-lost { background: #c62828; color: #fff; }
div.mr-dfs .mr-key { margin-right: 14px; white-space: nowrap; }
div.mr-dfs .mr-log { border-left: 3px solid #8886; padding-left: 10px; font-size: 13px; }
</style>"""


def render_filesystem(report: FileSystemReport) -> str:
    """Return `report` as HTML, limited to `MAX_ROWS` blocks and `MAX_NODES` nodes."""
    nodes = range(min(report.node_count, MAX_NODES))
    racks = [nodes[rack :: report.rack_count] for rack in range(min(report.rack_count, len(nodes)))]
    blocks = _select_blocks(report.blocks)
    rows = []
    for (path, scheme), file_blocks in groupby(blocks, key=lambda block: (block.path, block.scheme)):
        title = f"<b>{escape(path)}</b> <small>{scheme}</small>"
        span = 2 + len(racks) + len(nodes)
        rows.append(f'<tr><td class="mr-label mr-file" colspan="{span}">{title}</td></tr>')
        rows += [_render_row(block, racks, report.dead_nodes) for block in file_blocks]
    truncation_note = ""
    if len(blocks) < len(report.blocks) or len(nodes) < report.node_count:
        truncation_note = (
            f"<p><small>Showing {len(blocks)} of {format_count(len(report.blocks), 'block')}, "
            f"unhealthy ones first, on {len(nodes)} of {format_count(report.node_count, 'node')}. "
            f"blocks() lists them all.</small></p>"
        )
    heading = _render_heading(racks, report.dead_nodes, report.bytes_by_node)
    log_html = "<br>".join(map(escape, report.log[-MAX_LOG_LINES:]))
    return (
        # The last two classes stop MathJax from typesetting a name with dollar signs.
        f'{STYLE}<div class="mr-dfs tex2jax_ignore mathjax_ignore">'
        f'<p><b>Distributed filesystem</b> · {report.usage_summary}</p><table class="mr-grid">'
        f"<thead>{heading}</thead><tbody>{''.join(rows)}</tbody></table>"
        f'{truncation_note}<p>{_render_legend(blocks)}</p><p class="mr-log">{log_html}</p></div>'
    )


def _select_blocks(blocks: list[BlockReport]) -> list[BlockReport]:
    """Return the `MAX_ROWS` least healthy blocks, in file order."""

    def rank_health(block: BlockReport) -> tuple[bool, bool, bool]:
        states = {replica.state for replica in block.replicas}
        return block.state != "lost", states <= {"good", "dead"}, states == {"good"}

    return sorted(sorted(blocks, key=rank_health)[:MAX_ROWS], key=lambda block: (block.path, block.index))


def _render_heading(racks: list[range], dead_nodes: frozenset[int], bytes_by_node: dict[int, int]) -> str:
    upper = lower = ""
    for rack_index, rack in enumerate(racks):
        upper += f'<th class="mr-gap"></th><th class="mr-rack" colspan="{len(rack)}">rack {rack_index}</th>'
        lower += '<th class="mr-gap"></th>'
        for node in rack:
            kind, note = (
                ("mr-off", "dead")
                if node in dead_nodes
                else ("mr-node", format_binary_size(bytes_by_node[node]))
            )
            lower += f'<th class="{kind}">node {node}<br><small>{note}</small></th>'
    labels = '<th class="mr-label">block</th><th class="mr-label">usable</th>'
    return f'<tr><th colspan="2"></th>{upper}</tr><tr>{labels}{lower}</tr>'


def _render_row(block: BlockReport, racks: list[range], dead_nodes: frozenset[int]) -> str:
    state = block.state
    summary = f"{block.usable_count} of {block.target_count}{': lost' if state == 'lost' else ''}"
    cells = f'<td class="mr-label">#{block.index} <small>{format_binary_size(block.size)}</small></td>'
    cells += f'<td class="mr-label"><span class="mr-state mr-{state}" title="{state}">{summary}</span></td>'
    chips = {replica.node: _render_replica(block, replica) for replica in block.replicas}
    for rack in racks:
        cells += '<td class="mr-gap"></td>'
        for node in rack:
            kind = "mr-off" if node in dead_nodes else "mr-node"
            cells += f'<td class="{kind}">{chips.get(node, "")}</td>'
    return f"<tr>{cells}</tr>"


def _render_replica(block: BlockReport, replica: ReplicaReport) -> str:
    if not block.is_erasure_coded or replica.state != "good":
        return _render_chip(replica.state, SYMBOLS[replica.state])
    parity = replica.fragment - block.required_count
    return (
        _render_chip("good", f"d{replica.fragment}") if parity < 0 else _render_chip("parity", f"p{parity}")
    )


def _render_legend(blocks: list[BlockReport]) -> str:
    displayed_states = {replica.state for block in blocks for replica in block.replicas}
    if all(block.is_erasure_coded for block in blocks):
        displayed_states.discard("good")
    keys = [
        (_render_chip(state, SYMBOLS[state]), STATE_DESCRIPTIONS[state])
        for state in SYMBOLS
        if state in displayed_states
    ]
    if any(block.is_erasure_coded for block in blocks):
        keys += [
            (_render_chip("good", "d"), "data fragment"),
            (_render_chip("parity", "p"), "parity fragment"),
        ]
    return " ".join(f'<span class="mr-key">{chip} {description}</span>' for chip, description in keys)


def _render_chip(kind: str, symbol: str) -> str:
    return f'<span class="mr-chip mr-{kind}">{symbol}</span>'
