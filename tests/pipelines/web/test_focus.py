import pytest
import requests

from tests.support.crawls import by_url
from tests.support.sites import serve_pages
from tests.support.topics import gated_magazine, run_round


@pytest.mark.postgres
def test_verdicts_can_be_corrected_and_answers_taken_back(workspace, web):
    made, topic = gated_magazine(), f"{web}/topics/bienen-süß"

    def decisions():
        return by_url(workspace, "relevance", "decided_by", "bienen-süß", under=server.url)

    assert "There is no topic yet" in requests.get(f"{web}/topics").text
    with serve_pages(made.html) as server:
        run_round(workspace, made.seeds(server.url), name="bienen-süß", tunnel=0)
    listing = requests.get(f"{topic}/pages?relevant=false").text
    number = listing.partition("?page=")[2].partition("&")[0]

    requests.post(f"{topic}/answer", {"page": number, "answer": "yes"}).raise_for_status()
    assert decisions()["/w0"] == "user"
    assert requests.get(f"{topic}/progress").json()["state"] == "paused"
    assert "Wasps 0" in requests.post(f"{topic}/undo", {"page": number}).text
    assert decisions()["/w0"] == "model"

    assert "This page is a seed" in requests.get(f"{topic}?page=0").text
    assert requests.post(f"{topic}/answer", {"page": 999, "answer": "no"}).status_code == 400
    assert requests.get(f"{topic}?page=999").status_code == 404
    assert requests.get(f"{web}/topics/other").status_code == 404
