"""Prints Markdown tables. Arguments choose parts by the names of their functions."""

import os
import platform
import sys

from tests.bench import peers
from tests.bench.scaling import scaling

WITH_PEERS = (peers.check, peers.diff, peers.hidden_faults, peers.serve, peers.prove)


def print_table(headings, parts):
    parts = [part for part in parts if part.__name__ in sys.argv[1:] or not sys.argv[1:]]
    if parts:
        print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for part in parts:
        for row in part():
            print(f"| {' | '.join(row)} |", flush=True)


print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
print_table(("What", "Ours", "Beside", "Goal"), WITH_PEERS)
print_table(("What", "Usual", "Larger"), [scaling])
