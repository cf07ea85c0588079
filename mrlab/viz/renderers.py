"""The renderer for each report type, which `mrlab.display` looks up."""

from functools import cache

from mrlab.display import Renderers
from mrlab.trace.reports import filesystem, runs, serving, unix, workflow
from mrlab.trace.run import Run
from mrlab.viz import player
from mrlab.viz.filesystem import render_filesystem
from mrlab.viz.joins.strategies import StrategyComparison
from mrlab.viz.serving import render_deliveries, render_index, render_search, render_store, render_verdict
from mrlab.viz.sql.plan_view import PlanView
from mrlab.viz.unix import render_counting_report, render_log_check, render_pipeline
from mrlab.viz.workflow.graph import WorkflowGraphView


@cache
def get_renderers() -> Renderers:
    """Return the mapping from report type to renderer."""
    return {
        runs.PlayerReport: _render_player,
        runs.PanelReport: _render_panel,
        runs.ExportReport: _export_run,
        runs.ComparisonReport: _render_comparison,
        runs.JoinComparisonReport: StrategyComparison,
        runs.QueryPlanReport: PlanView,
        workflow.WorkflowReport: WorkflowGraphView,
        filesystem.FileSystemReport: render_filesystem,
        serving.IndexReport: render_index,
        serving.SearchReport: render_search,
        serving.StoreReport: render_store,
        serving.VerdictReport: render_verdict,
        serving.DeliveryComparisonReport: render_deliveries,
        unix.PipelineReport: render_pipeline,
        unix.LogCheckReport: render_log_check,
        unix.CountingReport: render_counting_report,
    }


def _render_player(report: runs.PlayerReport[Run]) -> player.Player:
    return player.show(report.run, report.at, report.view, report.reveal)


def _render_panel(report: runs.PanelReport[Run]) -> object:
    return player.panel(report.run)


def _export_run(report: runs.ExportReport[Run]) -> None:
    player.save(report.run, report.path, report.forks, **report.options)


def _render_comparison(report: runs.ComparisonReport[Run]) -> player.Player:
    return player.show_comparison(report.runs, report.labels)
