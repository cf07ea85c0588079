"""Batch processing on one machine, with the tools that MapReduce grew out of.

pipelines  real processes joined by pipes, with each pipe's data recorded
stand_ins  those tools in a few lines of Python each, for machines that lack them
logs       a web server's log: its requests, and the lines that are none
memory     sorting against a hash table, under one memory limit
"""

from mrlab.unix.logs import TOP_PAGES, check_log, page_of, top_pages
from mrlab.unix.memory import sort_against_hash
from mrlab.unix.pipelines import Pipeline, PipelineError, has_tools, pipeline

__all__ = [
    "TOP_PAGES",
    "Pipeline",
    "PipelineError",
    "check_log",
    "has_tools",
    "page_of",
    "pipeline",
    "sort_against_hash",
    "top_pages",
]
