"""Times from the whole world mean the same in a feed and in an imported file."""

from datetime import UTC, datetime

import pytest
from babel.dates import format_datetime

from nextpoll.feeds.dates import parse_date
from nextpoll.notes import Notes
from nextpoll.times import iso
from tests.warehouse.test_import_times import read

AFTERNOON = [
    "Tue, 02 Jul 2024 14:20:00 MEST",
    "2024-07-02 09:20:00 BRT",
    *(f"2024-07-02 {clock}" for clock in ("09:20 ART", "07:20 COT", "08:20 CLT")),
    *(f"2024-07-02 {clock}" for clock in ("19:20 ICT", "20:20 MYT", "15:20 TRT")),
    "Tue, 02 Jul 2024 8:20 pm PHT",
    "July 2, 2024 8:20 a.m. ET",
    "July 2, 2024 5:20 AM Pacific Daylight Time",
    "2 July 2024 20:20 China Standard Time",
    "2024-07-02 14:20 (CEST)",
    "14:20 cest 2 Jul 2024",
    "2. Juli 2024, 14.20 Uhr MESZ",
    "mardi 2 juillet 2024 à 14h20 CEST",
    "2024-07-02 오후 9:20:00 +0900",
    "2024년 7월 2일 화요일 오후 9시 20분 KST",
    "2024年7月2日(火) 21時20分 JST",
    "令和6年7月2日 午後9:20 JST",
    "2024年7月2日 星期二 晚上8:20 +08:00",
    "113/07/02 20:20 +0800",
    "星期二, 02 七月 2024 20:20:00 +0800",
    "Τρι, 02 Ιουλ 2024 3:20 μ.μ. +0300",
    "Thứ Ba, 2 tháng 7, 2024 7:20 CH +07",
    "٢ يوليو ٢٠٢٤ ٣:٢٠ م +0300",
    "2 تموز 2024 15:20 +0300",
    "२ जुलाई २०२४ 17:50 +0530",
    "２０２４／０７／０２ ２１：２０ JST",
    "Tue, 02 Jul 2567 19:20:00 +0700",
    "2567-07-02T19:20:00+07:00",
    "2 ก.ค. 2567 19:20 น. +0700",
    "۱۴۰۳/۰۴/۱۲ ۱۵:۵۰ +0330",
    "۱۲ تیر ۱۴۰۳ 15:50 +0330",
    "26 ذو الحجة 1445 15:20 +0300",
]  # fmt: skip


@pytest.mark.parametrize("text", AFTERNOON)
def test_one_moment_in_many_zones_clocks_digits_and_calendars(text):
    assert [iso(parse_date(text) or 0)] == read(text) == ["2024-07-02T12:20:00Z"]


LANGUAGES = (
    "am ar ar_SY bg bn ca cs da de el es et fa fi fil fr he hi hr hu id it ja ka kk ko lt lv mk ms "
    "nb nl pl pt ro ru sk sl sq sr sv sw ta th tr uk ur vi zh zh_Hant"
)


@pytest.mark.parametrize("language", LANGUAGES.split())
def test_every_month_as_the_language_writes_it(language):
    for month in range(1, 13):
        moment = datetime(2023, month, 14 + month, 3 + month, 7, 9, tzinfo=UTC)
        for pattern in ("medium", "EEEE d MMMM y HH:mm:ss"):
            text = format_datetime(moment, pattern, locale=language)
            assert parse_date(text, language=language) == moment.timestamp(), text


@pytest.mark.parametrize(
    ("text", "meant", "remark"),
    [
        ("2 Jul 2024 10:00 XYZT", "2024-07-02T10:00:00Z", "The zone XYZT is unknown"),
        ("2 Jul 2024 10:00 IST", "2024-07-02T04:30:00Z", "IST has several meanings"),
        ("2024-07-02T10:00", "2024-07-02T10:00:00Z", "without a zone"),
        ("2 Jul 2567 10:00 Z", "2024-07-02T10:00:00Z", "Buddhist calendar"),
        ("2 listopada 2024 10:00 Z", "2024-11-02T10:00:00Z", "several meanings"),
        ("3/4/2024", None, "could not be read ('3/4/2024')"),
    ],
)
def test_what_a_feeds_date_leaves_open_is_noted(text, meant, remark):
    seconds = parse_date(text, notes := Notes())

    assert (seconds and iso(seconds)) == meant
    (said,) = notes.sentences()
    assert remark in said


@pytest.mark.parametrize(
    ("value", "home", "meant"),
    [
        ("2024-07-02 10:00 XYZT", "America/Sao_Paulo", "2024-07-02T13:00:00Z"),
        ("2024-07-02 10:00 AST", "Asia/Riyadh", "2024-07-02T07:00:00Z"),
        ("2024-07-02 10:00 BST", "Asia/Dhaka", "2024-07-02T04:00:00Z"),
        ("2024-07-02 10:00 IST", "+05:30", "2024-07-02T04:30:00Z"),
    ],
)
def test_the_remedy_for_an_unknown_zone_always_works(value, home, meant):
    assert read(value, timezone=home) == [meant]
