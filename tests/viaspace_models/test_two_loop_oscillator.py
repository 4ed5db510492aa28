import viaspace

REFERENCE = 1.020e5  # ± 0.7%, from 10⁹ uniform points and an independent solver


def test_the_default_methods_give_its_volume(inline):
    settings = {"explore.rel_error": 0.15, "analyses.rule.share": 0}
    result = viaspace.run("two-loop-oscillator", seed=1, settings=settings)
    assert result.ending == "converged" and abs(result.volume - REFERENCE) < 3 * result.volume_error
