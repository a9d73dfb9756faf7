"""What the benchmark runs: each case is one piece of work, done by barge and by its peers."""

import gzip
import itertools
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import fleet
import kafka
import mysql
import postgres

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "bench" / "data"
WORK = DATA / "work"
PEERS = ROOT / ".tools" / "peers"
CORES = str(len(os.sched_getaffinity(0)))
LAKE, DUCKDB, POSTGRES = str(WORK / "lake"), str(WORK / "out.duckdb"), postgres.url("target")
SQLITE, MYSQL = str(WORK / "out.db"), mysql.URL
ORIGIN = postgres.url("origin")
FLAT_COLUMNS = """(id bigint PRIMARY KEY, customer_id bigint, product_id bigint, quantity bigint, price float8, discount float8,
    weight_kg float8, status text, country text, email text, token text, note text, is_gift bool, is_test bool,
    created_at timestamptz, updated_at timestamptz)"""

Config = dict[str, Any]


@dataclass
class Contender:
    """Runs `command` in an empty work folder, after `prepare`, which is not timed."""

    name: str
    command: list[str]
    place: str
    files: dict[str, Config] = field(default_factory=dict)
    prepare: list[list[str]] = field(default_factory=list)
    # A baseline does other work than barge, so its rows are not compared. Without a place, it loads none.
    baseline: bool = False
    # The tables whose rows are compared, if not all.
    compared: tuple[str, ...] = ()
    # What is up for each of its runs.
    services: Callable[[], AbstractContextManager[None]] = nullcontext


def data(workload: str, count: int) -> Path:
    """Return an input file, made on first use."""
    path = DATA / f"{workload}-{count}.{'csv' if workload == 'csv' else 'jsonl'}"
    if not path.exists():
        with open(unfinished := path.with_suffix(".partial"), "wb") as file:
            if workload == "golist":
                packages = subprocess.check_output(["go", "list", "-json", "std"], text=True).replace("}\n{", "},{")
                file.write("".join(json.dumps(package) + "\n" for package in json.loads(f"[{packages}]")).encode() * count)
            else:
                subprocess.run([sys.executable, ROOT / "bench" / "workloads.py", workload, str(count)], stdout=file, check=True)
        unfinished.rename(path)
    return path


def gzipped(path: Path) -> Path:
    packed = path.with_name(path.name + ".gz")
    if not packed.exists():
        with open(path, "rb") as plain, gzip.open(packed, "wb", compresslevel=6) as file:
            shutil.copyfileobj(plain, file)
    return packed


def tenfold(path: Path) -> Path:
    repeated = path.with_name("tenfold-" + path.name)
    if not repeated.exists():
        with open(path, "rb") as once, open(repeated, "wb") as file:
            file.write(once.readline() if path.suffix == ".csv" else b"")
            records = once.tell()
            for _ in range(10):
                once.seek(records)
                shutil.copyfileobj(once, file)
    return repeated


def tenfold_keys(path: Path) -> Path:
    """Return `flat` records ten times over, with ids that go on counting."""
    longer = path.with_name("tenfold-keys-" + path.name)
    if not longer.exists():
        with open(path, "rb") as once, open(unfinished := longer.with_suffix(".partial"), "wb") as file:
            ids = itertools.count(1)
            for _ in range(10):
                once.seek(0)
                file.writelines(b'{"id":%d,%b' % (next(ids), line.partition(b",")[2]) for line in once)
        unfinished.rename(longer)
    return longer


def recent(path: Path) -> Path:
    """Return 1,000 of the last 10,000 records, changed."""
    changed = path.with_name("recent-" + path.name)
    if not changed.exists():
        with open(path, "rb") as file:
            last = list(deque(file, 10_000))
        changed.write_text("".join(json.dumps(json.loads(line) | {"status": "changed"}) + "\n" for line in last[::10]))
    return changed


def from_file(path: Path, **hints: Any) -> Config:
    return {"type": "filesystem", "bucket_url": str(path.parent), "resources": [{"name": "t", "file_glob": path.name, **hints}]}


def pipeline(source: Config, place: str, **options: str) -> Config:
    destination = {
        LAKE: {"type": "filesystem", "bucket_url": LAKE, "loader_file_format": "parquet"},
        fleet.LAKE: {"type": "filesystem", "bucket_url": fleet.LAKE, "loader_file_format": "parquet"},
        DUCKDB: {"type": "duckdb", "credentials": DUCKDB},
        POSTGRES: {"type": "postgres", "credentials": POSTGRES},
        SQLITE: {"type": "sqlite", "credentials": SQLITE},
        MYSQL: {"type": "mysql", "credentials": MYSQL},
    }[place]
    return {"pipeline_name": "p", "dataset_name": "d", "source": source, "destination": destination | options}


def runner(name: str, program: list[str], source: Config, place: str, first: Config | None, **options: str) -> Contender:
    def run(file: str) -> list[str]:
        return [*program, "run", file, "--workers", CORES, "--work-dir", "work"]

    contender = Contender(name, run("p.yaml"), place, {"p.yaml": pipeline(source, place, **options)})
    if first:
        contender.files["first.yaml"] = pipeline(first, place, **options)
        contender.prepare = [run("first.yaml")]
        if place == POSTGRES:
            contender.prepare.append(postgres.psql("target", "VACUUM ANALYZE"))
    return contender


def barge(source: Config, place: str, first: Config | None = None) -> Contender:
    return runner("barge", [str(ROOT / "bin" / "barge")], source, place, first)


def dlt(source: Config, place: str, first: Config | None = None, files: str = "") -> Contender:
    """dlt with the loader files that it is fastest with there."""
    files = files or ("csv" if place == POSTGRES else "parquet")
    program = [sys.executable, str(ROOT / "test" / "peer" / "dlt_run.py")]
    return runner("dlt", program, source, place, first, loader_file_format=files)


def duckdb(name: str, database: str, sql: str, place: str) -> Contender:
    return Contender(name, [sys.executable, "-c", f"import duckdb; duckdb.connect({database!r}).execute({sql!r})"], place)


def ingestr(uri: str, table: str) -> Contender:
    flags = ["--source-uri", uri, "--source-table", table, "--dest-uri", POSTGRES, "--dest-table", "d.t"]
    return Contender("ingestr", [str(PEERS / "bin" / "ingestr"), "ingest", *flags, "--yes", "--progress", "log"], POSTGRES)


def sling(*source: str) -> Contender:
    program = next(PEERS.glob("lib/*/site-packages/sling_linux_amd64/bin/sling-linux-amd64"))
    return Contender("Sling", [str(program), "run", *source, "--tgt-conn", POSTGRES, "--tgt-object", "d.t"], POSTGRES)


def against_dlt(path: Path, place: str) -> list[Contender]:
    return [barge(from_file(path), place), dlt(from_file(path), place)]


def against_itself(source: Config, usual: Config, place: str) -> list[Contender]:
    plain = barge(usual, place)
    plain.name, plain.baseline = "barge, plain input", True
    return [barge(source, place), plain]


def against_plain(source: Config) -> list[Contender]:
    return against_itself(source, from_file(data("events", 200_000)), LAKE)


def against_a_tenth(path: Path, place: str) -> list[Contender]:
    return against_itself(from_file(tenfold(path)), from_file(path), place)


def events_duckdb() -> list[Contender]:
    events = data("events", 200_000)
    tables = ["t", "t__tags", "t__payload__commits", "t__payload__commits__files"]
    tables += ["t__payload__issue__labels", "t__payload__order__items"]
    ingest = [f"CREATE TABLE d.{t} AS FROM read_parquet('{LAKE}/d/{t}/*.parquet', union_by_name = true)" for t in tables]
    script = ";".join(["BEGIN", "CREATE SCHEMA d", *ingest, "COMMIT"])
    held = "SET enable_optimistic_write = false; SET checkpoint_threshold = '0KB';"
    floors = [
        duckdb("DuckDB, from Parquet", DUCKDB, script, DUCKDB),
        duckdb("DuckDB, set as by barge", DUCKDB, held + script, DUCKDB),
    ]
    to_lake = barge(from_file(events), LAKE)
    for floor in floors:
        floor.files, floor.prepare = to_lake.files, [to_lake.command]
    return [*against_dlt(events, DUCKDB), *floors]


def on_fleet(name: str, path: Path, delayed: bool = False) -> Contender:
    """A small run comes first, as a fleet is not started for one load."""

    def run(file: str) -> list[str]:
        return [str(ROOT / "bin" / "barge"), "run", file, "--nats", fleet.NATS]

    first = pipeline(from_file(data("events", 1_000)), fleet.LAKE) | {"pipeline_name": "first", "dataset_name": "first"}
    files = {"p.yaml": pipeline(from_file(path), fleet.LAKE), "first.yaml": first}
    return Contender(
        name, run("p.yaml"), fleet.LAKE, files, [run("first.yaml")], services=partial(fleet.server, CORES, DATA, delayed)
    )


def near_and_far(path: Path) -> list[Contender]:
    return [on_fleet("barge", path), on_fleet("barge, 30 ms away", path, delayed=True)]


def events_fleet() -> list[Contender]:
    events = data("events", 200_000)
    embedded = barge(from_file(events), LAKE)
    embedded.name = "barge, embedded"
    return [*near_and_far(events), embedded]


def fleet_soak() -> list[Contender]:
    tenth = tenfold(data("events", 200_000))
    large, small = on_fleet("barge", tenfold(tenth)), on_fleet("barge, a tenth", tenth)
    small.baseline = True
    return [large, small]


def csv_duckdb() -> list[Contender]:
    csv = data("csv", 1_000_000)
    own = duckdb("DuckDB", DUCKDB, f"CREATE SCHEMA d; CREATE TABLE d.t AS FROM read_csv('{csv}')", DUCKDB)
    return [*against_dlt(csv, DUCKDB), own]


def events_mysql(local_infile: bool) -> list[Contender]:
    contenders = against_dlt(data("events", 200_000), MYSQL)
    for contender in contenders:
        contender.prepare = [mysql.recreate(local_infile)]
    return contenders


def events_merge() -> list[Contender]:
    first, then = (from_file(data(name, 200_000), write_disposition="merge", primary_key="id") for name in ("events", "changed"))
    return [barge(then, POSTGRES, first), dlt(then, POSTGRES, first)]


def in_format(table_format: str, path: Path, first: Path | None = None) -> list[Contender]:
    """Into a Delta or Iceberg table. With a first file, both are merged."""
    hints = {"table_format": table_format} | ({"write_disposition": "merge", "primary_key": "id"} if first else {})
    source, before = from_file(path, **hints), from_file(first, **hints) if first else None
    return [barge(source, LAKE, before), dlt(source, LAKE, before)]


def lake_append(table_format: str) -> list[Contender]:
    return in_format(table_format, data("events", 200_000))


def lake_merge(table_format: str) -> list[Contender]:
    """Both merge into tables that barge has filled, since dlt fills Iceberg tables in a commit for each 1,000 rows."""
    ours, theirs = in_format(table_format, data("changed", 200_000), data("events", 200_000))
    theirs.prepare = ours.prepare
    theirs.compared = ("t",)  # dlt keeps the rows that have left a list
    return [ours, theirs]


def lake_recent(table_format: str) -> list[Contender]:
    flat = data("flat", 1_000_000)
    large, small = (in_format(table_format, recent(path), path)[0] for path in (tenfold_keys(flat), flat))
    small.name, small.baseline = "barge, into a tenth", True
    return [large, small]


def flat_parquet() -> list[Contender]:
    flat = data("flat", 1_000_000)
    copy = duckdb("DuckDB", ":memory:", f"COPY (FROM read_json('{flat}')) TO '{LAKE}/d/t/t.parquet'", LAKE)
    copy.prepare = [["mkdir", "-p", f"{LAKE}/d/t"]]
    return [barge(from_file(flat), LAKE), copy]


def file_postgres(path: Path) -> list[Contender]:
    return [
        barge(from_file(path), POSTGRES),
        ingestr(f"{path.suffix[1:]}://{path}", "t"),
        sling("--src-stream", f"file://{path}"),
    ]


def flat_table() -> Config:
    """Fill the table t of the database origin. With this backend neither barge nor dlt adds row ids."""
    postgres.recreate("origin")
    fill = f"\\copy t FROM '{data('csv', 1_000_000)}' CSV HEADER"
    subprocess.run(postgres.psql("origin", f"CREATE TABLE t {FLAT_COLUMNS}", fill, "VACUUM ANALYZE"), check=True)
    return {"type": "sql_database", "credentials": ORIGIN, "table_names": ["t"], "backend": "pyarrow"}


def postgres_tenfold(order: str) -> list[Contender]:
    source = flat_table()
    rows = f"SELECT copy * 1000000 + id AS key, t.* FROM generate_series(0, 9) AS copy, t ORDER BY {order}"
    repeat = f"CREATE UNLOGGED TABLE large AS {rows}"
    subprocess.run(postgres.psql("origin", repeat, "ALTER TABLE large ADD PRIMARY KEY (key)", "VACUUM ANALYZE"), check=True)
    return against_itself(source | {"table_names": ["large"]}, source, LAKE)


def postgres_postgres() -> list[Contender]:
    source = flat_table()
    ends = (
        postgres.psql("origin", "COPY t TO STDOUT (FORMAT binary)"),
        postgres.psql("target", "COPY d.t FROM STDIN (FORMAT binary)"),
    )
    pipe = Contender("piped COPY", ["sh", "-c", " | ".join(map(shlex.join, ends))], POSTGRES)
    pipe.prepare = [postgres.psql("target", "CREATE SCHEMA d", f"CREATE TABLE d.t {FLAT_COLUMNS.replace(' PRIMARY KEY', '')}")]
    peers = [dlt(source, POSTGRES), ingestr(ORIGIN, "public.t"), sling("--src-conn", ORIGIN, "--src-stream", "public.t")]
    return [barge(source, POSTGRES), *peers, pipe]


def kafka_parquet(path: Path) -> list[Contender]:
    topic = {"type": "kafka", "bootstrap_servers": kafka.ADDRESS, "topics": kafka.topic(path), "format": "json"}
    contenders = against_itself(topic | {"resource_defaults": {"table_name": "t"}}, from_file(path), LAKE)
    contenders[1].name, contenders[1].baseline = "barge, from a file", False
    return contenders


def python_source() -> list[Contender]:
    script = ROOT / "bench" / "events_source.py"
    events = str(data("events", 200_000))
    source = {"type": "dlt", "script": str(script), "source": "t", "args": {"path": events}, "python": sys.executable}
    return [barge(source, LAKE), Contender("dlt", [sys.executable, str(script), events, LAKE, CORES], LAKE)]


def script_against_dlt(name: str, place: str, *args: str) -> list[Contender]:
    script = str(ROOT / "bench" / name)
    on_barge = [str(ROOT / "bin" / "barge"), "run", script, "--strict", "--python", sys.executable, "--", *args]
    return [Contender("barge", on_barge, place), Contender("dlt", [sys.executable, script, *args], place)]


def script_events() -> list[Contender]:
    events = str(data("events", 200_000))
    iterate = f"import runpy\nfor _ in runpy.run_path({str(ROOT / 'bench' / 'events_source.py')!r})['t']({events!r}): pass"
    only_source = Contender("only iterating the source", [sys.executable, "-c", iterate], "", baseline=True)
    return [*script_against_dlt("events_source.py", LAKE, events, LAKE, CORES), only_source]


CASES: dict[str, Callable[[], list[Contender]]] = {
    "events-parquet": lambda: against_dlt(data("events", 200_000), LAKE),
    "events-duckdb": events_duckdb,
    "events-postgres": lambda: against_dlt(data("events", 200_000), POSTGRES),
    "events-sqlite": lambda: against_dlt(data("events", 200_000), SQLITE),
    "events-mysql": lambda: events_mysql(local_infile=True),
    "events-mysql-insert": lambda: events_mysql(local_infile=False),
    "events-merge": events_merge,
    "flat-parquet": flat_parquet,
    "flat-postgres": lambda: file_postgres(data("flat", 1_000_000)),
    "csv-postgres": lambda: file_postgres(data("csv", 1_000_000)),
    "postgres-postgres": postgres_postgres,
    "csv-duckdb": csv_duckdb,
    "small-duckdb": lambda: against_dlt(data("events", 1_000), DUCKDB),
    "events-cursor": lambda: against_plain(from_file(data("events", 200_000), incremental={"cursor_path": "createdAt"})),
    "events-conflicts": lambda: against_plain(from_file(data("conflicts", 200_000))),
    "events-chained": lambda: against_plain(from_file(data("chained", 200_000))),
    "events-gzip": lambda: against_plain(from_file(gzipped(data("events", 200_000)))),
    "events-tenfold": lambda: against_a_tenth(data("events", 200_000), LAKE),
    "csv-tenfold": lambda: against_a_tenth(data("csv", 1_000_000), LAKE),
    "postgres-tenfold": lambda: postgres_tenfold("key"),
    "postgres-scattered": lambda: postgres_tenfold("random()"),
    "events-fleet": events_fleet,
    "fleet-tenfold": lambda: near_and_far(tenfold(data("events", 200_000))),
    "fleet-soak": fleet_soak,
    "events-kafka": lambda: kafka_parquet(data("events", 200_000)),
    "flat-kafka": lambda: kafka_parquet(data("flat", 1_000_000)),
    "python-source": python_source,
    "script-events": script_events,
    "script-small-runs": lambda: script_against_dlt("small_runs.py", DUCKDB, DUCKDB),
    "golist-parquet": lambda: against_dlt(data("golist", 50), LAKE),
    "wide-parquet": lambda: against_dlt(data("wide", 200_000), LAKE),
    **{
        f"{table_format}-{name}": partial(case, table_format)
        for table_format in ("delta", "iceberg")
        for name, case in (("append", lake_append), ("merge", lake_merge), ("recent", lake_recent))
    },
}
