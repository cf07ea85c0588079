"""Streaming word count on 7.7 MB with Python scripts, beside madoop and a shell pipe."""

import os
import subprocess
import sys
from itertools import count

from mrlab import datasets, streaming

from . import peers

MAPPER = """
import sys
for line in sys.stdin:
    for word in line.split():
        print(f"{word}\\t1")
"""
REDUCER = """
import itertools, sys
for word, lines in itertools.groupby(sys.stdin, lambda line: line.partition("\\t")[0]):
    total = sum(int(line.partition("\\t")[2]) for line in lines)
    print(f"{word}\\t{total}")
"""


def read_output_lines(directory):
    return sorted(line for part in directory.glob("part-*") for line in part.read_text().splitlines())


def run_benchmark():
    import madoop

    os.environ.pop("PYTHONUNBUFFERED", None)  # It would slow the scripts only under the other systems.

    with peers.create_scratch_directory() as directory:
        text = datasets.write_zipf_text(directory / "text", 7_700_000)
        mapper, reducer = directory / "map.py", directory / "reduce.py"
        for path, source in [(mapper, MAPPER), (reducer, REDUCER)]:
            path.write_text(f"#!{sys.executable}{source}")
            path.chmod(0o755)
        outputs = (directory / f"output-{number}" for number in count())

        def run_mrlab(**options):
            streaming.run(text, mapper, reducer, output=(output := next(outputs)), **options)
            return output

        def run_command():
            flags = [
                "-input",
                text,
                "-output",
                output := next(outputs),
                "-mapper",
                mapper,
                "-reducer",
                reducer,
            ]
            subprocess.run([sys.executable, "-m", "mrlab", "stream", *flags], check=True, capture_output=True)
            return output

        def run_madoop():
            scripts = {"map_exe": mapper, "reduce_exe": reducer}
            madoop.mapreduce(input_path=text, output_dir=(output := next(outputs)), num_reducers=4, **scripts)
            return output

        def run_shell_pipeline():
            (output := next(outputs)).mkdir()
            pipe = f"./map.py < text | sort | ./reduce.py > {output.name}/part-00000"
            subprocess.run(pipe, shell=True, check=True, cwd=directory, env=os.environ | {"LC_ALL": "C"})
            return output

        implementations = {
            "mrlab": run_mrlab,
            "mrlab with 4 reducers": lambda: run_mrlab(reducers=4),
            "mrlab stream": run_command,
            "madoop": run_madoop,
            "shell pipe": run_shell_pipeline,
        }
        times = peers.compare_timings(implementations, rounds=2, normalize=read_output_lines)
    return {"word count": peers.format_speedup(times, "madoop", 2)}
