"""The Pregel graph view in JupyterLab, with a running kernel."""

from playwright.sync_api import expect

MAXIMUM = """
from mrlab import Cluster, faults, pregel

edges = [("a", "b"), ("b", "a"), ("b", "d"), ("c", "b"), ("c", "d"), ("d", "c")]
first = {"a": 3, "b": 6, "c": 2, "d": 1}
run = pregel.maximum_value(edges, first, workers=2, partitioner="range", combiner=None)
"""


class GraphPage:
    def __init__(self, lab):
        self.player = lab.players.first
        self.caption = self.player.locator(".caption")
        expect(self.caption).to_contain_text("Nothing has run yet")

    def step_until(self, text):
        for _ in range(60):
            self.player.get_by_label("Step forward").click()
            if text in self.caption.inner_text():
                return
        raise AssertionError(f"No caption contains {text!r}.")

    def get_vertex_values(self):
        vertices = self.player.locator(".scene").get_by_role("button", name="Follow").all_text_contents()
        return " ".join(sorted(vertices))


def test_maximum_propagates_per_superstep_and_vertex_details_open(lab):
    lab.run_cells(MAXIMUM, "run")
    graph = GraphPage(lab)
    graph.step_until("finished superstep 0")
    assert graph.get_vertex_values() == "a3 b6 c2 d1"
    graph.step_until("finished superstep 1")
    assert graph.get_vertex_values() == "a6 b6 c2 d6"
    # a and d have halted and have no incoming messages.
    expect(graph.player.locator("[role=button].mono:not(.bold)")).to_have_text(
        ["a6", "d6"], use_inner_text=False
    )

    details = graph.player.locator(".shape", has_text="In superstep 1:")
    expect(details).to_have_count(0)
    graph.player.get_by_label("Follow d").click()
    for line in ("inbox  6", "value  1 → 6", "outbox 6 to c"):
        expect(details).to_contain_text(line)
    graph.step_until("computation is over")
    assert graph.get_vertex_values() == "a6 b6 c6 d6"


def test_rollback_restores_checkpoint_on_every_worker(lab):
    lab.run_cells(MAXIMUM, 'run.what_if(faults.Crash(node=0, after="superstep2-1"), checkpoint_every=2)')
    graph = GraphPage(lab)
    graph.step_until("Node 0 crashed")
    assert graph.get_vertex_values() == "a? b? c6 d6"
    graph.step_until("every worker returns to the checkpoint before superstep 2")
    assert graph.get_vertex_values() == "a6 b6 c2 d6"
    expect(graph.player.get_by_text("↺ all back to 2")).to_be_visible()
    lab.page.keyboard.press("ArrowLeft")
    assert graph.get_vertex_values() == "a? b? c6 d6"
    graph.step_until("job succeeded")
    assert graph.get_vertex_values() == "a6 b6 c6 d6"
