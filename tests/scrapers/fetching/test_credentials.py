"""Secrets are hidden however they are spelled."""

import pytest

from scrapers.fetching.credentials import hide, redact


@pytest.mark.parametrize(
    "written",
    [
        'a/b "c&',
        "a/b%20%22c%26",
        "a%2Fb%20%22c%26",
        "a%2Fb+%22c%26",
        "a/b &quot;c&amp;",
        r'a\/b "c&',
        r"a/b \"c&",
    ],
)
def test_a_secret_of_the_environment_is_hidden_in_every_spelling(monkeypatch, written):
    monkeypatch.setenv("MASTODON_ACCESS_TOKEN", 'a/b "c&')

    assert redact(f"It said {written}.") == "It said REDACTED."


def test_a_secret_that_holds_another_is_hidden_whole_and_a_short_word_stays():
    assert hide("a secret-and-more", ["a", "secret", "secret-and-more"]) == "a REDACTED"
