from monitor.stats.catalog import select
from monitor.stats.headlines import HEADLINES


def test_the_headlines_are_the_metrics_that_have_an_interval():
    assert set(HEADLINES) == {metric.name for metric in select().metrics if metric.interval}
