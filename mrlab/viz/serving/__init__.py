"""HTML renderers for search indexes, key-value stores, release checks and delivery comparisons."""

from mrlab.viz.serving.deliveries import render_deliveries
from mrlab.viz.serving.index import render_index, render_search
from mrlab.viz.serving.releases import render_store, render_verdict

__all__ = ["render_deliveries", "render_index", "render_search", "render_store", "render_verdict"]
