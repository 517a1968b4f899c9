"""The check that the end-to-end tests make of `plan`, which must not pass for want of a forecast."""

import pytest

from tests.e2e.forecasts import assert_as_forecast


@pytest.mark.parametrize(
    ("forecasts", "restarted", "error"),
    [
        ([], [], "no edit was recognised"),
        ([set()], ["orders-0"], "did not predict"),
        ([{"orders-0"}], [], "never came"),
    ],
)
def test_a_missing_or_wrong_forecast_fails(forecasts, restarted, error):
    with pytest.raises(AssertionError, match=error):
        assert_as_forecast(forecasts, restarted, still_pending=set())
