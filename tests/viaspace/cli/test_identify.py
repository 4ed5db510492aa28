import json

from viaspace_models.eight_signals import eight_signals


def test_inspect_data_prints_averaged_values(cli, tmp_path):
    (tmp_path / "table.csv").write_text("gene,2.1,2.2,4.1,4.2\nA,1,2,,\n")
    assert "--dot" in cli("inspect-data", "table.csv", status=2).stderr
    printed = json.loads(cli("inspect-data", "table.csv", "--dot", "replicate", "--json").stdout)
    assert (printed["signals"], printed["times"], printed["values"]) == (["A"], [2, 4], [[1.5, None]])


def test_identify_on_two_workers_prints_the_fixed_keys(cli, tmp_path):
    eight_signals(noise=0.02)[["time", "x4", "x5"]].to_csv(tmp_path / "table.csv", index=False)
    done = cli("identify", "table.csv", "--max-order", 1, "--workers", 2, "--set", "surrogates=9", "--json")
    pair = json.loads(done.stdout)["pairs"][1]
    assert (pair["primary"], pair["driver"]) == ("x5", "x4")
    assert len(pair["candidates"]) >= 10
    best = pair["candidates"][0]
    assert best["accepted"] is True
    assert best["equation"].startswith("dx5/dt = ")
    terms = [(t["type"], t["r"], t["s"], round(t["k"]), t["K"] and round(t["K"])) for t in best["terms"]]
    assert terms == [(2, 1, 0, 0, None), (11, 0, 1, 10, 5)]
