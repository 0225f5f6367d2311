from monitor.stats.headlines import HEADLINES
from monitor.stats.selection import select


def test_the_headlines_are_the_metrics_that_have_an_interval():
    assert set(HEADLINES) == {metric.name for metric in select().metrics if metric.interval}
