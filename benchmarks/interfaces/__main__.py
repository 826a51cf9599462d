"""Times every feature through every interface, for each kind, at a usual size and at ten times it. For Linux.

Vectors and logs are synthetic; the other kinds need a data folder. Each interface runs in a process of its own, whose
peak memory is reported, and starts its clock once the libraries and any pretrained model are loaded. What a whole
command costs is in the last table. For a quick run: --rates --scale 10 --kind KIND.
"""

import argparse
import gc
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.interfaces import adapters, features, sources, startup
from benchmarks.interfaces.cases import SETS, USUAL, make_case
from benchmarks.processes import PRELOADED, forks, peak_megabytes

LIBRARY, CLI, HTTP = "Library", "CLI", "HTTP"
ADAPTERS = {"scikit-learn": adapters.scikit_learn, "river, many": adapters.river_many, "river, one": adapters.river_one}
INTERFACES = {
    LIBRARY: features.library,  # first, since it leaves the taught world that the sources start from
    "PostgreSQL": features.postgresql,
    **ADAPTERS,
    CLI: features.command_line,
    HTTP: features.http,
    "Followed file": sources.followed_file,
    "Watched folder": sources.watched_folder,
    "stdin": sources.standard_input,
    "Redis": sources.redis,
    "MQTT": sources.mqtt,
    "Kafka": sources.kafka,
}
RATES = ("teach", "recognize", "ingest")
MILLION = 1_000_000


def measure(case, name, cpu):
    """Seconds by feature, and peak megabytes."""
    print(f"{case.kind}, {len(case.stream):,} items: {name}", file=sys.stderr)
    if name == HTTP:
        return features.http(case, cpu)
    with ProcessPoolExecutor(1, forks, gc.freeze) as process:  # as the CLI and the server do; here the library too
        seconds = process.submit(INTERFACES[name], case, time.process_time if cpu else time.perf_counter).result()
        return seconds, process.submit(peak_megabytes).result()


def table(title, columns, rows):
    print(f"\n| {title} | " + " | ".join(columns) + " |\n| --- " + "| ---: " * len(columns) + "|")
    for name, cells in rows.items():
        print(f"| {name} | " + " | ".join(cells) + " |")


def report(results, kinds, names, scales):
    """Each cell holds the usual size's figure, then that of ten times it."""

    def cells(figure, *about):
        ran = [kind == "vector" or about[0] not in ADAPTERS for kind in kinds]
        return [
            " → ".join(figure(kind, scale, *about) for scale in scales) if has_run else ""
            for kind, has_run in zip(kinds, ran, strict=True)
        ]

    def seconds(kind, scale, name):
        return results[kind, scale, name][0]

    def rate(kind, scale, name, feature):
        ours, library = seconds(kind, scale, name), seconds(kind, scale, LIBRARY)[feature]
        if name == LIBRARY:
            return f"{scale * USUAL[kind][feature != 'teach'] / library:,.0f}"
        library = ours.get(f"Recognizer {feature}", library)
        return f"{library / ours[feature]:.0%}"

    def milliseconds(kind, scale, feature):
        return "/".join(
            f"{seconds(kind, scale, name)[feature] * 1000:.0f}" for name in (LIBRARY, CLI, HTTP) if name in names
        )

    offered = {name: seconds for (_, _, name), (seconds, _) in results.items()}
    shares = {
        f"{feature}: {name}": cells(rate, name, feature)
        for feature in RATES
        for name in names
        if feature in offered[name]
    }
    table("Library: items a second. Others: share of that", kinds, shares)
    others = {feature: cells(milliseconds, feature) for feature in offered[LIBRARY] if feature not in RATES}
    if others:
        table("Milliseconds, library/CLI/HTTP", kinds, others)
    table("Peak memory, MB", kinds, {name: cells(lambda *key: f"{results[key][1]:.0f}", name) for name in names})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--kind", choices=USUAL, action="append", help="only this kind; repeatable")
    parser.add_argument("--interface", choices=INTERFACES, action="append", help="only this one; repeatable")
    parser.add_argument("--scale", type=int, nargs="+", default=[1, 10], help="multiples of the usual size")
    parser.add_argument("--rates", action="store_true", help="time only teaching, recognising and ingesting")
    parser.add_argument("--cpu", action="store_true", help="count processor time, for a busy machine")
    parser.add_argument("--million", type=Path, metavar="FOLDER", help="time commands on a million items, kept here")
    options = parser.parse_args()
    kinds = options.kind or ([*USUAL] if options.data else ["vector", "log"])
    if SETS.keys() & kinds and not options.data:
        parser.error("only vectors and logs need no data folder")
    names = [name for name in INTERFACES if name == LIBRARY or name in (options.interface or INTERFACES)]

    # Discovery imports these when it first needs them, which would land on whichever interface got there.
    forks.set_forkserver_preload([*PRELOADED, "openworld_services.cli", "river.drift", "scipy.cluster.hierarchy"])
    results, commands = {}, {}
    for kind in kinds:
        for scale in options.scale:
            with tempfile.TemporaryDirectory() as scratch:
                case = make_case(kind, scale, options.data, Path(scratch), options.rates)
                fitting = [name for name in names if kind == "vector" or name not in ADAPTERS]
                results |= {(kind, scale, name): measure(case, name, options.cpu) for name in fitting}
                if scale == max(options.scale) and not (options.cpu or options.rates):
                    commands[kind] = startup.on_world(case.folder / "library-copy", case.messages()[0])
    report(results, kinds, [name for name in names if "vector" in kinds or name not in ADAPTERS], options.scale)
    if options.million:
        commands["a million vectors"] = startup.on_world(options.million, startup.large_world(options.million, MILLION))
    if commands:
        rows = {name: [f"{seconds:.2f}" for seconds in times] for name, times in commands.items()}
        table("Whole command, seconds", ["status", "recognize one row"], rows)
        print(f"\n`openworld --help` takes {startup.seconds('--help'):.2f} s.")


if __name__ == "__main__":
    main()
