"""States, by asset, what the tables of a web analysis must be like and should be like."""

from warehouse.validation.expectations import Rule

_BETWEEN = "ExpectColumnValuesToBeBetween"
_AGAIN = "Run the analysis again, and report this if it stays."

WEB_RULES = {
    "page_sample": [
        Rule(
            "pages_are_distinct",
            "ExpectColumnValuesToBeUnique",
            {"column": "url"},
            holds="No page is in the sample twice.",
            fault=f"{{count}} of {{total}} sampled pages share their URL. {_AGAIN}",
            blocking=True,
        ),
        Rule(
            "most_pages_have_text",
            _BETWEEN,
            {"column": "words", "min_value": 1, "mostly": 0.5},
            holds="Most pages have visible text.",
            fault="{count} of {total} sampled pages have no text. Scripts are not run, so pages "
            "that they draw are missed.",
        ),
    ],
    "attribute_suitability": [
        Rule(
            f"{column}_is_a_share",
            _BETWEEN,
            {"column": column, "min_value": 0, "max_value": 1},
            holds=f"'{column}' lies between 0 and 1.",
            fault=f"For {{count}} of {{total}} attributes, '{column}' is no share. {_AGAIN}",
            blocking=True,
        )
        for column in ("total", "disjoint", "even")
    ],
    "page_clusters": [
        Rule(
            "most_pages_are_clustered",
            _BETWEEN,
            {"column": "cluster", "min_value": 1, "mostly": 0.7},
            holds="The best clustering places most pages.",
            fault="{count} of {total} sampled pages are in no cluster. See the other methods.",
        )
    ],
    "link_graph": [
        Rule(
            "pagerank_sums_to_one",
            "ExpectColumnSumToBeBetween",
            {"column": "pagerank", "min_value": 0.999, "max_value": 1.001},
            holds="PageRank is a distribution.",
            fault=f"The PageRank of {{total}} pages does not sum to 1. {_AGAIN}",
            blocking=True,
        )
    ],
}
