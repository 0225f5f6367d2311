"""The ROC AUC of a Hive or Delta table, or of a range of its times: TABLE [SINCE UNTIL]."""

import sys
from datetime import datetime

import polars as pl
from rapidstats.metrics import roc_auc

if __name__ == "__main__":
    table, *ends = sys.argv[1:]
    rows = pl.scan_delta(table) if table.endswith("delta") else pl.scan_parquet(table)
    if ends:
        rows = rows.filter(pl.col("time").is_between(*map(datetime.fromisoformat, ends), "left"))
    found = rows.select("label", "score").collect()
    print(roc_auc(found["label"], found["score"]))
