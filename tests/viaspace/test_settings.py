from viaspace.settings import overridden


def test_dotted_keys_reach_into_a_copy():
    table = {"parameters": {"J0.k": {"scale": "log"}}, "explore": {"sampler": "oeamc"}}
    changed = overridden(
        table, {"parameters.J0.k.scale": "linear", "explore.sampler.chains": 3, "fixed.a": 1}
    )
    assert changed == {
        "parameters": {"J0.k": {"scale": "linear"}},
        "explore": {"sampler": {"use": "oeamc", "chains": 3}},
        "fixed": {"a": 1},
    }
    assert table["explore"] == {"sampler": "oeamc"}
