import pytest

from devtools.catalogs.kafka import constraints


@pytest.mark.parametrize(
    "validator", [{"class": "a.ConfigDef$Novel"}, {"class": "a.ConfigDef$LambdaValidator", "text": "a prime"}]
)
def test_an_unknown_validator_stops_the_generation(validator: dict[str, str]) -> None:
    with pytest.raises(ValueError, match=r"some\.key has the unknown validator"):
        constraints("some.key", validator, None)
