"""The dataflow view in JupyterLab."""

from playwright.sync_api import expect

JOB = """
from operator import add
from mrlab import dataflow

sc = dataflow.Context("local[2]")
words = sc.parallelize(["tea <b>jam</b> tea", "egg tea"]).flatMap(str.split).setName("<i>words</i>").cache()
words.count()
sc.lose_node(1)
words.map(lambda word: (word, 1)).reduceByKey(add).collect()
sc.last_run
"""


def test_view_marks_lost_partitions_and_highlights_followed_lineage(lab):
    lab.run_cells(JOB)
    player = lab.players.first
    expect(player.get_by_text("★ cached")).to_have_count(1)
    expect(player.get_by_text("<i>words</i>", exact=True)).to_be_visible()

    player.get_by_label("Step forward").click()
    expect(player.locator(".caption")).to_contain_text("its lineage will run again")
    expect(player.get_by_text("↺ to recompute")).to_have_count(2)

    lab.page.keyboard.press("End")
    expect(player.get_by_text("★ cached")).to_have_count(2)
    player.get_by_label("Follow ('tea', 3)").click()
    assert player.locator(".highlighted title").all_text_contents().count("('tea', 1)") == 3

    player.get_by_label("Follow p1").nth(2).click()  # of the map, whose lineage is one row
    highlighted = player.locator(".highlighted title").all_text_contents()
    assert "('egg', 1)" in highlighted and "('<b>jam</b>', 1)" not in highlighted
