"""How often a report says that a segment fell although no alert fired: rightly, and not.

    python -m benchmarks.segment_dips [RUNS]

Each run is 60 days of a real stream, drawn at random, so that nothing lasting changes. Then one
segment's scores turn random for five days, in a copy.
"""

import sys

import numpy as np
import polars as pl

from benchmarks.traffic import REAL
from monitor.api.columns import table_of
from monitor.engine.view import SeriesKey
from monitor.events.parsing import FieldReader
from monitor.offline.replay import Replay
from monitor.outputs.findings.chronicle import chronicle_of
from monitor.settings import load_settings
from monitor.settings.spans import Span
from monitor.units import DAY

_DAYS, _HARMED = 60, range(35, 40)
_STREAMS = {
    "flights_at_gate": ["origin", "carrier"],
    "flights_at_takeoff": ["origin", "carrier"],
    "flights_three_classes": ["hours"],
    "electricity": ["hours"],
}


def fallen(log: dict[str, np.ndarray], fields: list[str]) -> set[tuple[str, str]]:
    flags = {"segments": fields, "report": "unwritten", "alert.enabled": False}
    replay = Replay(load_settings(flags=flags))
    replay.log.read([FieldReader(replay.settings).read(table_of(log, {}))])
    list(replay.results())
    views = {key: series.view(Span("all")) for key, series in replay.engine.series.items()}
    chronicle = chronicle_of(views.pop(SeriesKey("default")), list(views.values()), [])
    assert chronicle
    return {fall.view.series.segment[0] for fall in chronicle.falls}


def main(runs: int) -> None:
    print("| stream | segments | runs with a false finding | harmed segments found |")
    for name, fields in _STREAMS.items():
        frame = pl.read_parquet(REAL / f"{name}.parquet")
        frame = frame.with_columns(hours=(pl.col("time").dt.hour() // 6).cast(pl.String))
        time = frame["time"].dt.epoch("us").to_numpy()
        days, day_of = np.unique(time // DAY, return_inverse=True)
        false = found = 0
        for random in map(np.random.default_rng, range(runs)):
            day = random.permutation(len(days))[day_of]
            log = {key: own.to_numpy()[day < _DAYS] for key, own in frame.to_dict().items()}
            log["time"] = ((20_000 + day) * DAY + time % DAY)[day < _DAYS].astype("datetime64[us]")
            false += bool(fallen(log, fields))
            value = random.choice(log[fields[-1]])
            rows = np.flatnonzero((log[fields[-1]] == value) & np.isin(day[day < _DAYS], _HARMED))
            others = random.integers(len(log["time"]), size=len(rows))
            for key in (key for key in log if key.startswith(("score", "prob_"))):
                log[key][rows] = log[key][others]
            found += (fields[-1], value) in fallen(log, fields)
        segments = sum(frame[field].n_unique() for field in fields)
        print(f"| `{name}` | {segments} | {false} of {runs} | {found} of {runs} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
