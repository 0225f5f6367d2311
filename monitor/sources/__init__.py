"""Where rows come from, and how their bytes become tables.

`paths` lists what was given, on a `storage` or in `buckets`, and by its log for a `delta` table.
`files` reads that list, less what `pruning` can skip.

Replayed and followed logs share one stack: `text` decompresses and decodes, `formats` sniffs, and
`records` cuts whole records off for `csv_rows` or `lines`. `log_file` drives it to the end of a
file, and `live.readers` as a file grows.
"""
