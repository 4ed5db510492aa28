import hashlib
import json

import pytest

import viaspace
from viaspace import UserError, biomodels

ID = "BIOMD0000000777"


def rate(source):
    return viaspace.load_model(source).quantities["k"].declared


def test_an_id_is_the_latest_revision_unless_it_names_one():
    assert [rate(ID.lower()), rate(f"{ID}.1"), rate(ID)] == [2, 1, 2]


def test_an_unreleased_revision_is_passed_over(server):
    server.revisions[3] = None
    assert biomodels.get(ID).revision == 2


def test_the_cache_serves_offline_and_get_looks_for_news(server):
    biomodels.get(f"{ID}.1")
    server.asked.clear()
    assert (rate(ID), server.asked) == (1, [])
    assert biomodels.get(ID).revision == 2
    server.shutdown()
    server.server_close()
    assert (biomodels.get(ID).revision, rate(ID)) == (2, 2)
    with pytest.raises(UserError, match="cannot be reached"):
        biomodels.get("BIOMD0000000001")


def test_a_damaged_copy_is_fetched_again():
    biomodels.get(ID).path.write_text("<sbml")
    assert rate(ID) == 2


def test_passing_trouble_is_retried(server, monkeypatch):
    monkeypatch.setattr("viaspace.biomodels.service.SILENT_SECONDS", 0.2)
    server.troubles += [(503, b""), "silence"]
    assert rate(ID) == 2


@pytest.mark.parametrize(
    ("troubles", "served", "message"),
    [
        ([(500, b"")] * 4, None, "status 500"),
        ([(403, b"")], None, "refuses this network"),
        ([(404, b"")], None, f"no model {ID}"),
        ([(200, b"<html>Maintenance</html>")], None, "HTML page"),
        ([], b"<!doctype html><title>Log in</title>", "HTML page"),
        ([], b"function dx = model(t, x)", "not usable SBML"),
        ([], 1, "another checksum"),
    ],
)
def test_a_bad_answer_is_explained_and_never_cached(server, tmp_path, troubles, served, message):
    server.troubles, server.served_instead = list(troubles), server.revisions.get(served, served)
    with pytest.raises(UserError, match=message):
        viaspace.load_model(ID)
    assert not (tmp_path / "cache").exists()


def test_a_search_pages():
    found = biomodels.search("clock & Ca+")
    assert [each["id"] for each in found.models] == [f"BIOMD{n:010}" for n in range(25)]
    assert found.models[0]["name"] == "clock & Ca+"
    assert (len((few := biomodels.search("clock", 12)).models), few.total) == (12, 25)


def test_the_commands(cli, server, tmp_path):
    assert json.loads(cli("models", "search", "clock", "--json").stdout)["matches"] == 25
    cli("models", "get", ID, "--out", "mine.xml")
    assert (tmp_path / "mine.xml").read_bytes() == server.revisions[2]
    with pytest.raises(UserError, match="exists already"):
        biomodels.get(f"{ID}.1", out=tmp_path / "mine.xml")


def test_a_run_records_the_revision_and_checksum(server, tmp_path):
    viaspace.run(ID, workers=1, out=tmp_path / "run", settings={"explore.budget": 1})
    origin = json.loads((tmp_path / "run/manifest.json").read_text())["model"]
    assert (origin["revision"], origin["sha256"]) == (2, hashlib.sha256(server.revisions[2]).hexdigest())
