from datetime import datetime

import pytest

from brokerconfig.api.cluster import Window
from brokerconfig.config.windows import check_window, next_opening

BERLIN = {"time_zone": "Europe/Berlin"}


@pytest.mark.parametrize(
    ("window", "now", "opening"),
    [
        pytest.param({"start": "02:00", "duration": "4h"}, "01-04T03:00", "01-04T03:00", id="open"),
        pytest.param({"start": "02:00", "duration": "4h"}, "01-04T06:00", "01-05T02:00", id="just closed"),
        pytest.param(
            {"days": ["Sun"], "start": "23:00", "duration": "3h"},
            "01-04T01:00",
            "01-04T01:00",
            id="past midnight",
        ),
        pytest.param(
            {"days": ["Mon"], "start": "02:00", "duration": "1h"},
            "01-04T03:00",
            "01-11T02:00",
            id="next week",
        ),
        pytest.param(
            {"days": ["Tue"], "start": "00:30", "duration": "1h", **BERLIN},
            "01-04T12:00",
            "01-04T23:30",
            id="local day",
        ),
        pytest.param(
            {"start": "04:00", "duration": "1h", **BERLIN}, "07-01T00:00", "07-01T02:00", id="summer time"
        ),
        pytest.param(
            {"start": "02:30", "duration": "1h", **BERLIN}, "03-27T23:00", "03-28T01:30", id="skipped hour"
        ),
        pytest.param(
            {"start": "02:30", "duration": "30m", **BERLIN}, "10-31T01:15", "11-01T01:30", id="repeated hour"
        ),
    ],
)
def test_the_next_opening(window, now, opening):
    def utc(text):
        return datetime.fromisoformat(f"2027-{text}Z")

    assert next_opening([Window(**window)], utc(now)) == utc(opening)


def test_every_fault_of_a_window_is_named():
    faults = list(check_window(Window(start="25:00", duration="4", time_zone="Europe/Berln"), "w"))

    assert [fault.path for fault in faults] == ["w.start", "w.duration", "w.timeZone"]
    assert "did you mean Europe/Berlin?" in faults[2].message


@pytest.mark.parametrize("zone", ["", "../../etc/passwd", "Europe", "a\0b"])
def test_a_zone_that_is_no_name_at_all_is_a_fault_and_no_crash(zone):
    assert [
        fault.path for fault in check_window(Window(start="2:00", duration="1h", time_zone=zone), "w")
    ] == ["w.timeZone"]
