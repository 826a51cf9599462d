import argparse
import time
from pathlib import Path

from benchmarks.markdown import print_table
from benchmarks.oneclass import deep_svdd, defaults, goad, ocodm, speed, stop_signs

ROWS = {
    "deep-svdd-mnist": deep_svdd.mnist,
    "deep-svdd-cifar10": deep_svdd.cifar10,
    "goad-tables": goad.tables,
    "goad-fashion": goad.fashion,
    "ocodm-images": ocodm.images,
    "ocodm-bearings": ocodm.bearings,
    "stop-signs": stop_signs.run,
    "defaults-mnist": defaults.mnist,
    "defaults-thyroid": defaults.thyroid,
    "defaults-cifar10": defaults.cifar10,
    "speed": speed.run,
}


def main():
    parser = argparse.ArgumentParser(description="Prints one Markdown table, line by line as results come.")
    parser.add_argument("row", choices=ROWS)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("data"), help="the data folder")
    arguments = parser.parse_args()
    print_table(ROWS[arguments.row](arguments.folder))
    print(f"{time.process_time() / 60:.1f} minutes of CPU.")


main()
