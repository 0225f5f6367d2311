from benchmarks.year import DAY, Year


def test_a_year_of_versions_retirements_late_labels_and_kills_ends_level_and_right(tmp_path):
    year = Year(tmp_path, a_day=50, tick=5 * DAY, keep_days=60)
    months = []
    for month in year.months():
        months.append(month._replace(disk=year.store.durable.size))  # the log grows to a fixed size
    middle, end = months[4:7], months[-3:]
    for size in ("models", "series", "held", "disk", "samples"):
        before, after = (max(getattr(each, size) for each in own) for own in (middle, end))
        assert after <= 1.2 * before, size
    assert year.kills > 10
    assert year.check_history() == (59, 9)
    year.store.crash()
