from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoll.errors import NextpollError
from nextpoll.feeds.dates import parse_date
from nextpoll.times import iso
from warehouse.imports.options import ImportOptions
from warehouse.imports.times import TimeReader


def read(*values, warn=lambda _: None, **options):
    times = pl.DataFrame({"value": values}, {"value": pl.String}).with_row_index("row", 2)
    times = times.with_columns(zone=pl.lit(None, pl.String))
    reader = TimeReader(Path("posts.csv"), ImportOptions(**options), lambda: [times], warn)
    return [None if seconds is None else iso(seconds) for seconds in reader.seconds(times)]


SPELLINGS = [
    "2024-03-16T14:05:00Z",
    "2024-03-16t14:05:00.999z",
    "2024-03-16T14:05Z",
    "2024-03-16 14:05:00",
    "2024-03-16 14:05:00+00",
    "2024-03-16T19:35:00+05:30",
    "2024-03-16T09:05:00,5-0500",
    "2024-03-16 15:05:00 +0100",
    "2024-03-16T15:05:00+01:00[Europe/Berlin]",
    "2024-03-16 10:05:00 EDT",
    "2024-03-16 15:05:00 Europe/Berlin",
    "2024/3/16 2:05\u202fpm",
    "2024年3月16日 14:05",
    "20240316T140500Z",
    "20240316140500",
    "202403161405",
    "16.03.2024 14.05",
    "16.03.24, 14:05:00",
    "16-Mar-24 14:05",
    "16/Mar/2024:14:05:00 +0000",
    "Sat Mar 16 14:05:00 +0000 2024",
    "Sat Mar 16 14:05:00 UTC 2024",
    "Sat, 16 Mar 2024 14:05:00 GMT",
    "Sat Mar 16 2024 15:05:00 GMT+0100 (Central European Standard Time)",
    "Saturday, March 16th, 2024 at 2:05 p.m.",
    "March 16, 2024 2:05 PM",
    "2:05 PM - 16 Mar 2024",
    "16. März 2024 15:05 MEZ",
    "Sa., 16. Mär 2024 um 16:05 Uhr MESZ",
    "samedi 16 mars 2024 à 14:05",
    "16 de marzo de 2024 11:05 BRT",
    "16 марта 2024 г. в 17:05 MSK",
    "2024-03-16 23:35:00 ACST",
    "1710597900",
    "1710597900.25",
    "1710597900000",
    "1710597900000000",
    "1710597900000000000",
]


def test_every_spelling_gives_the_same_moment_alone_and_mixed():
    alone = {value: read(value)[0] for value in SPELLINGS}

    assert alone == dict.fromkeys(SPELLINGS, "2024-03-16T14:05:00Z")
    assert set(read(*SPELLINGS)) == {"2024-03-16T14:05:00Z"}


@pytest.mark.parametrize(
    "value", ["3. Mai 2024", "mar, 14 ott 2025 10:00 CEST", "1er août 2024", "5 Şubat 24 9:00 WIB"]
)
def test_imports_read_the_months_and_zones_that_feeds_do(value):
    assert read(value) == [iso(parse_date(value))]


def test_what_is_no_time_is_not_guessed():
    values = ["soon", "2024", "0", "14:05", "March 2024", "2024-02-30", "0001-01-01"]
    values += [
        "2024-03-16 25:00",
        "1.7106E+12",
        "2024-03-16 2:05 shortly",
        "9" * 30,
        None,
    ]

    assert read(*values) == [None] * len(values)


@pytest.mark.parametrize(
    ("values", "options", "first"),
    [
        (["3/4/2024 12:15 AM", "3/25/2024"], {}, "2024-03-04T00:15:00Z"),
        (["3/4/2024 12 PM", "25/3/2024"], {}, "2024-04-03T12:00:00Z"),
        (["4/4/2024"], {}, "2024-04-04T00:00:00Z"),
        (["3/4/2024 0:15"], {"date_format": "day-first"}, "2024-04-03T00:15:00Z"),
        (["3/4/2024 6:40 PM"], {"date_format": "%m/%d/%Y %I:%M %p"}, "2024-03-04T18:40:00Z"),
        (["3/4/24 6:40 PM"], {"date_format": "%d/%m/%Y"}, "2024-04-03T18:40:00Z"),
        (["3/4/2024 6:40 EST"], {"date_format": "%m/%d/%Y %H:%M %Z"}, "2024-03-04T11:40:00Z"),
        (["2024_16_03 14h05"], {"date_format": "%Y_%d_%m %Hh%M"}, "2024-03-16T14:05:00Z"),
        (["130"], {"date_format": "epoch"}, "1970-01-01T00:02:10Z"),
        (["45367,5"], {"date_format": "excel"}, "2024-03-16T12:00:00Z"),
        (["2024-07-01 12:00"], {"timezone": "europe/berlin"}, "2024-07-01T10:00:00Z"),
        (["2024-07-01 12:00"], {"timezone": "+05:30"}, "2024-07-01T06:30:00Z"),
        (["2024-07-01T12:00Z"], {"timezone": "Asia/Tokyo"}, "2024-07-01T12:00:00Z"),
        (["2024-07-01 12:00 CST"], {"timezone": "Asia/Shanghai"}, "2024-07-01T04:00:00Z"),
        (["2024-03-31 02:30"], {"timezone": "Europe/Berlin"}, None),
        (
            ["2024-10-27 02:30"],
            {"timezone": "Europe/Berlin", "repeated_hour": "second"},
            "2024-10-27T01:30:00Z",
        ),
    ],
)
def test_other_rows_or_the_options_settle_a_reading(values, options, first):
    assert read(*values, **options)[0] == first


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["1/1/2024", "3/4/2024"], {}, "row 3: '3/4/2024' is ambiguous.*--date-format"),
        (["25/3/2024", "3/25/2024"], {}, "row 3: '3/25/2024' is no date with the day first"),
        (["25/3/2024"], {"date_format": "%m/%d/%Y"}, "row 2.*month first"),
        (["2024-10-27 02:30"], {"timezone": "Europe/Berlin"}, "row 2.*--repeated-hour"),
        (["2024-10-27 02:30 IST"], {}, "row 2.*'IST'.*--timezone"),
        (["45367.5"], {}, "row 2.*--date-format excel"),
        ([], {"timezone": "Berlin"}, "not a time zone"),
        ([], {"date_format": "DD/MM/YYYY"}, "not a date format"),
    ],
)
def test_doubt_is_an_error_that_names_row_and_remedy(values, options, message):
    with pytest.raises(NextpollError, match=message):
        read(*values, **options)


def test_assuming_utc_is_said():
    read("2024-03-16T14:05Z", "1710597900", warn=(warnings := []).append)
    assert warnings == []
    read("2024-03-16 14:05", warn=warnings.append)
    assert "--timezone" in warnings[0]


@given(
    st.integers(10**8, 4 * 10**9),
    st.integers(-48, 56),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S%z", "%a %b %d %H:%M:%S %z %Y", "%d %B %Y %I:%M:%S %p %z"]),
)
def test_any_moment_at_any_offset_reads_back(seconds, quarters, pattern):
    moment = datetime.fromtimestamp(seconds, UTC).astimezone(
        timezone(timedelta(minutes=15 * quarters))
    )

    assert read(moment.strftime(pattern)) == [iso(seconds)]
