"""Splits texts into words, hashtags, mentions and links, a whole batch at a time."""

import polars as pl

from nextpoll.stopwords import STOP_IDEOGRAPHS, STOPWORDS
from nextpoll.webpages.urls import link_key

ROLES = 11
(
    LOWER,  # A word written in lower case,
    CAPITAL,  # with a capital, which may be a name,
    CASELESS,  # or in a script that has no case.
    NUMBER,
    TAG_WORD,  # A word inside a hashtag.
    HASHTAG,
    MENTION,  # An account, or a site's front page.
    LINK,
    REFERENCE,  # The id of the post that this one reposts or answers.
    OWN_ID,
    WORDING,  # All the words together, which copies of a post share.
) = range(ROLES)

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
LINK_PATTERN = r"(?i:https?://|www\.)[^\s<>\"“”\p{Han}\u3000-\u303f]*"
LINK_TRAILERS = ".,;:!?)]'’"
_MARK_PATTERN = rf"{LINK_PATTERN}|#\w*\p{{Han}}\w*#|#\w+|\$[A-Za-z]+|@\w+(?:[.@-][a-zA-Z0-9]+)*"
_WORD_PATTERN = rf"[{UNSPACED}--{STOP_IDEOGRAPHS}]{{2,}}|[\w--_{UNSPACED}]{{2,}}"
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'", "&nbsp;": " "}

_STOPWORDS = sorted(STOPWORDS)
_written = pl.col("written")


def normalised(text: pl.Expr) -> pl.Expr:
    """Replace HTML's common entities, and compatibility forms such as wide letters."""
    # Normalising is slow, and changes nothing in plain ASCII.
    beyond_ascii = pl.when(text.str.len_bytes() > text.str.len_chars()).then(text)
    return beyond_ascii.str.normalize("NFKC").fill_null(text).str.replace_many(_ENTITIES)


def folded(text: pl.Expr) -> pl.Expr:
    """Remove case and accents."""
    bare = text.str.to_lowercase().str.normalize("NFD").str.replace_all("[\u0300-\u036f]", "")
    return bare.str.replace_all("ß", "ss", literal=True).str.normalize("NFC")


def pieces(texts: pl.Series, *, words: bool = True) -> pl.DataFrame:
    """List each word or mark as it is ``written``, with ``post``, an index into ``texts``."""
    pattern = f"{_MARK_PATTERN}|{_WORD_PATTERN}" if words else _MARK_PATTERN
    found = normalised(pl.col("text")).str.extract_all(pattern).alias("written")
    frame = pl.DataFrame({"text": texts}, {"text": pl.String}).select(found)
    return frame.with_row_index("post").explode("written").drop_nulls()


def readings(written: pl.Series) -> pl.DataFrame:
    """Return the tokens in each distinct piece: ``written``, ``role`` and the folded ``token``.

    Stop words give none. A hashtag also gives its words, and a run in a script without spaces,
    such as Chinese, gives every pair of neighbouring characters.
    """
    distinct = written.unique().to_frame("written")
    is_link = _written.str.contains(r"^(?i:https?://|www\.)")
    is_tag, is_mention = _written.str.contains("^[#$]"), _written.str.starts_with("@")
    plain = distinct.lazy().filter(~is_link, ~is_tag, ~is_mention)
    tags = distinct.lazy().filter(is_tag, _written.str.contains(r"\p{L}"))
    bare_tag = _written.str.strip_chars("#$")
    tag_words = (
        bare_tag.str.replace_all(r"(\p{Ll})(\p{Lu})", "$1 $2")
        .str.replace_all(r"(\p{Lu}{2})(\p{Lu}\p{Ll})", "$1 $2")
        .str.replace_all(r"(\p{Lu}{2})(\p{Ll})", "$1 $2")
        .str.replace_all(r"\d+", " ")
        .str.extract_all(_WORD_PATTERN)
    )
    word = pl.col("word")
    role = (
        pl.when(word.str.contains(r"^\d"))
        .then(NUMBER)
        .when(word.str.contains(r"\p{Lu}"))
        .then(CAPITAL)
        .when(word.str.contains(r"\p{Ll}"))
        .then(LOWER)
        .otherwise(CASELESS)
    )
    parts = [
        _words(plain.with_columns(word=_written).with_columns(role=role)),
        tags.with_columns(role=HASHTAG, token="#" + folded(bare_tag)),
        _words(tags.with_columns(word=tag_words, role=TAG_WORD).explode("word").drop_nulls()),
        distinct.lazy().filter(is_mention).with_columns(role=MENTION, token=folded(_written)),
        _links(distinct.filter(is_link)).lazy(),
    ]
    columns = "written", pl.col("role").cast(pl.Int64), "token"
    return pl.concat([part.select(columns).collect() for part in parts])


def tokens(texts: pl.Series, *, words: bool = True) -> pl.DataFrame:
    """List every token as ``post``, ``written``, ``role`` and ``token``, in the texts' order."""
    found = pieces(texts, words=words)
    return found.join(readings(found["written"]), "written", maintain_order="left_right")


def _words(words: pl.LazyFrame) -> pl.LazyFrame:
    word = pl.col("word")
    is_run = word.str.contains(f"^[{UNSPACED}]")
    pairs = (
        words.filter(is_run)
        .with_columns(start=pl.int_ranges(word.str.len_chars() - 1))
        .explode("start")
        .select("written", "role", token=word.str.slice(pl.col("start"), 2))
    )
    spaced = words.filter(~is_run).select("written", "role", token=folded(word))
    return pl.concat([spaced.filter(~pl.col("token").is_in(_STOPWORDS)), pairs])


def _links(links: pl.DataFrame) -> pl.DataFrame:
    whole = links.filter(~_written.str.ends_with("..."))  # One that was cut short leads elsewhere.
    found = [link_key(link.rstrip(LINK_TRAILERS)) for link in whole["written"].to_list()]
    role = pl.when(pl.col("token").str.contains("[/?]")).then(LINK).otherwise(MENTION)
    linked = whole.with_columns(token=pl.Series(found, dtype=pl.String))
    return linked.drop_nulls().with_columns(role=role)
