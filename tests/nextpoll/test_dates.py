import pytest

from nextpoll.dates import iso_seconds

MIDNIGHT = 1_710_547_200


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("2024-03-16", MIDNIGHT),
        ("20240316T0100+0100", MIDNIGHT),
        ("2024-03-16t00:00:00.5z", MIDNIGHT + 0.5),
        ("2024-03-15T24:00:00Z", MIDNIGHT),
        ("2024-03-16 00:24", MIDNIGHT + 24 * 60),
        ("2024-03-15T24:01", None),
        ("0001-01-01T00:00+01:00", None),
        ("16 March 2024", None),
        ("", None),
    ],
)
def test_iso_times(text, seconds):
    assert iso_seconds(text) == seconds
