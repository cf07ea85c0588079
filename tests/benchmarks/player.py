"""The player in real JupyterLab, on a trace of 10,000 tasks:  python -m tests.benchmarks player"""

import os
import shutil
import tempfile
from pathlib import Path
from statistics import median

SETUP = """
from mrlab import Cluster, faults, mapreduce

def add(key, counts):
    yield key, sum(counts)

cluster = Cluster(nodes=100, faults=[faults.Crash(node=7, at=100), faults.Straggler(node=50, slowdown=5)])
run = mapreduce.run(range(9_990), lambda n: [(n % 97, 1)], add, splits=9_990, reducers=10, cluster=cluster)
"""

# From pressing Shift+Enter on `run`, to the frame after the one in which the player appears.
FIRST_FRAME = """async () => {
    const frame = () => new Promise(requestAnimationFrame);
    const shell = () => document.querySelector(".mr-live")?.shadowRoot.querySelector(".shell");
    const [earlier, notebook] = [shell(), jupyterapp.shell.currentWidget.content];
    notebook.activeCellIndex = 1;
    notebook.activeCell.model.sharedModel.setSource("run");
    const start = performance.now();
    jupyterapp.commands.execute("notebook:run-cell");
    while (!shell() || shell() === earlier) await frame();
    await frame();
    return (performance.now() - start) / 1000;
}"""

# Drag the scrubber from end to end, one move for each frame.
SCRUB = """async (scrubber) => {
    const [frames, start] = [120, performance.now()];
    for (let frame = 1; frame <= frames; frame++) {
        scrubber.value = Math.round((scrubber.max * frame) / frames);
        scrubber.dispatchEvent(new Event("input"));
        await new Promise(requestAnimationFrame);
    }
    return frames / ((performance.now() - start) / 1000);
}"""


def run_benchmark():
    from tests.browser.driver import Lab, launch_browser, start_jupyter_server

    chromium = shutil.which(os.environ.get("MRLAB_CHROMIUM", "chromium"))
    if chromium is None:
        return {"skipped": "put Chromium on PATH, or set MRLAB_CHROMIUM to its path"}
    with (
        tempfile.TemporaryDirectory() as home,
        start_jupyter_server(Path(home)) as server,
        launch_browser(chromium) as browser,
    ):
        page, received = browser.new_page(viewport={"width": 1280, "height": 720}), []
        page.on(
            "websocket", lambda socket: socket.on("framereceived", lambda data: received.append(len(data)))
        )
        lab = Lab(page, server)
        lab.run_cells(SETUP, "pass")
        received.clear()
        results = {"first frame, with the player's imports (s)": page.evaluate(FIRST_FRAME)}
        results["sent to the browser (MB; target 2)"] = sum(received) / 1e6
        results["first frame, median of 3 more (s; target 1)"] = median(
            page.evaluate(FIRST_FRAME) for _ in range(3)
        )
        for view in ("Data", "Timeline", "Cluster"):
            lab.players.get_by_role("tab", name=view).click()
            lab.players.scroll_into_view_if_needed()
            rate = lab.players.get_by_label("Step", exact=True).evaluate(SCRUB)
            results[f"scrubbing the {view} view (frames a second; target 30)"] = rate
        lab.shut_down_kernel()
    return results


if __name__ == "__main__":
    for label, value in run_benchmark().items():
        print(f"{label}: {value}")
