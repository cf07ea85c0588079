"""The benchmark command:  python -m tests.benchmarks [NAME ...]

Each module here with a `run_benchmark()` is one benchmark. It returns its results by label.
"""

import argparse
from importlib import import_module
from pathlib import Path


def main():
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    known = [
        module.stem for module in modules if "\ndef run_benchmark(" in module.read_text(encoding="utf-8")
    ]
    parser = argparse.ArgumentParser(description="Time mrlab beside its peers, and compare their results.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)} (default: all)")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"there is no benchmark named {unknown.pop()}")
    for name in names:
        print(f"\n{name}", flush=True)
        for label, value in import_module(f"{__package__}.{name}").run_benchmark().items():
            print(f"  {label}: {f'{value:.3g}' if isinstance(value, float) else value}", flush=True)


if __name__ == "__main__":
    main()
