import pytest

from nextpoll.errors import NextpollError
from nextpoll.settings import Settings, _names, parse_settings


def refusal(text):
    with pytest.raises(NextpollError) as caught:
        parse_settings(text.encode(), "nextpoll.toml")
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[platform.x]\nmax_dollars = 50", "platform is not a known name. Did you mean platforms?"),
        ("[platforms.x]\nmax_dolars = 50", "Did you mean platforms.x.max_dollars?"),
        ("[x]\nmax_dollars = 50", "platforms.x"),
        ("[Polling]\nbudget = 2", "Did you mean polling?"),
        ("budget = 2", "Did you mean polling.budget?"),
        ("[polling]\ndelay_seconds = 2", "Did you mean fetching.delay_seconds?"),
        ("[polling.budgets]\nmastadon = 2", "Did you mean polling.budgets.mastodon?"),
        ("[retention]\ntext_days = {utube = 2}", "Did you mean retention.text_days.youtube?"),
        ("[platforms.twitter]", "Use one of mastodon, bluesky, youtube, x, facebook."),
        ("[stories.published.story_weights]\nword = 1", "story_weights.words?"),
        ('"a\\nb" = 1', "Use one of fetching, "),
        ("polling = 3", "starts with the line [polling]"),
        ("[polling]\nbudget = 0", "polling.budget: Input should be greater"),
        ("[stories.search]\nalpha = 1", "stories.search: alpha + beta must be at most 1."),
        ("[polling", "is not valid TOML"),
    ],
)
def test_a_mistake_gets_one_line_with_its_remedy(text, advice):
    assert advice in refusal(text)


def test_every_name_is_found_from_a_doubled_letter():
    for *section, name in _names(Settings):
        wrong = ".".join([*section, name + name[-1]])
        assert f"Did you mean {'.'.join([*section, name])}?" in refusal(f"{wrong} = 1")


def test_a_workspace_follows_its_file(workspace):
    path = workspace.home / "nextpoll.toml"
    assert workspace.config.platforms.x.max_dollars is None

    path.write_text("[platforms.x]\nmax_dollars = 50", encoding="utf-8-sig")
    assert workspace.config.platforms.x.max_dollars == 50

    path.write_text("[platform.x]\nmax_dollars = 50")
    with pytest.raises(NextpollError, match=r"nextpoll\.toml: platform is not"):
        _ = workspace.config.fetching
