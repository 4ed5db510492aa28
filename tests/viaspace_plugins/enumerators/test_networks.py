import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

import viaspace
from viaspace.plugins import build
from viaspace.workflows.racing.costs import family_costs

THREE = {"use": "networks", "nodes": ["A", "B", "C"], "output": "C"}
FINAL = {
    "use": "features",
    "until": 2,
    "features": [{"feature": "final", "variable": "C", "range": [0, 200]}],
}


def study_of(keys=None, **options):
    return viaspace.load_study(
        {"analyses": {"compare": {"structures": THREE | options}}, "cost": FINAL} | (keys or {})
    )


def family_of(study):
    return build("enumerator", study.table["analyses"]["compare"]["structures"]).family(study)


def test_the_bundled_family_has_its_known_size_and_names():
    family = family_of(viaspace.load_study("three-node-adaptation"))
    assert len(set(family.names)) == len(family.names) == 16_038
    assert {"A-A A>B A-C B-A B>C C-B", "A>B A>C B-C", "A>C B-C C>B"} <= set(family.names)
    assert "A>B C>B" not in family.names


def reaches(links, source, target):
    reached = {source}
    for _ in range(3):
        reached |= {end for start, _, end in links if start in reached}
    return target in reached


@given(st.integers(2, 4), st.booleans(), st.sampled_from(["*?*", "*-*"]), st.booleans(), st.booleans())
def test_constraints_leave_what_a_plain_search_leaves(most, self_links, allowed, has_input, has_path):
    """Without an input or a path from A, the nodes A and B may be swapped."""
    pairs = [(a, b) for a in "ABC" for b in "ABC" if self_links or a != b]
    swapped, expected = str.maketrans("AB", "AB" if has_input or has_path else "BA"), set()

    def orbit(links):
        return frozenset([frozenset(links), frozenset(each.translate(swapped) for each in links)])

    for size in range(most + 1):
        for chosen in itertools.combinations(pairs, size):
            for marks in itertools.product(">-" if "?" in allowed else "-", repeat=size):
                links = [a + mark + b for (a, b), mark in zip(chosen, marks, strict=True)]
                if not has_path or reaches(links, "A", "C"):
                    expected.add(orbit(links))
    options = {"most_links": most, "self_links": self_links, "links": allowed}
    options |= {"input": "A" if has_input else None, "paths": [["A", "C"]] * has_path}
    names = family_of(study_of(**options)).names
    assert len(names) == len(expected)
    assert {orbit(name.removeprefix("no links").split()) for name in names} == expected


@pytest.mark.parametrize(
    ("keys", "options"),
    [
        ({"fixed": {"k_A_C": 1}}, {}),
        ({"cost": FINAL | {"features": [FINAL["features"][0] | {"variable": "B + C"}]}}, {}),
        ({}, {"initial": {"A": 0.1, "B": 0.2, "C": 0.1}}),
    ],
)
def test_nodes_that_the_study_tells_apart_are_not_swapped(keys, options):
    assert len(family_of(study_of(links="A>C B>C")).names) == 3
    assert len(family_of(study_of(keys, links="A>C B>C", **options)).names) == 4


def test_required_links_are_in_every_network():
    names = family_of(study_of(links="B-C", required=["A?B"])).names
    assert sorted(names) == ["A-B", "A-B B-C", "A>B", "A>B B-C"]


def enzymatic(p, A, B, C):
    def on(link, x, y):
        return p[f"k_{link}"] * x * (1 - y) / (1 - y + p[f"K_{link}"])

    def off(link, x, y):
        return -p[f"k_{link}"] * x * y / (y + p[f"K_{link}"])

    return [
        on("I_A", 1, A) + off("off_A", 0.5, A),
        on("A_B", A, B) + off("C_B", C, B),
        on("on_C", 0.5, C) + off("B_C", B, C) + off("C_C", C, C),
    ]


def transcriptional(p, A, B, C):
    def hill(link, x):
        return x ** p[f"n_{link}"] / (x ** p[f"n_{link}"] + p[f"K_{link}"] ** p[f"n_{link}"])

    shares = (
        hill("I_A", 1),
        hill("A_B", A) * (1 - hill("C_B", C)),
        (1 - hill("B_C", B)) * (1 - hill("C_C", C)),
    )
    return [
        p[f"a_{n}"] * (0.001 + s) - p[f"d_{n}"] * y for n, s, y in zip("ABC", shares, (A, B, C), strict=True)
    ]


def mass_action(p, A, B, C):
    return [
        p["v_I_A"] + 0.2,
        p["v_A_B"] * A - p["v_C_B"] * C * B + 0.2,
        -(p["v_B_C"] * B + p["v_C_C"] * C) * C + 0.2,
    ]


OWN = {
    "activation": "v * X",
    "inhibition": "-v*X*Y",
    "rate": "links + 2e-1 * e",
    "parameters": {"v": [0.1, 1], "e": 1},
}


@pytest.mark.parametrize(
    ("kinetics", "rates"),
    [("enzymatic", enzymatic), ("transcriptional", transcriptional), (OWN, mass_action)],
)
def test_a_network_follows_its_equations_alone_and_in_the_family(kinetics, rates):
    study, name = study_of(kinetics=kinetics, input="A"), "A>B B-C C-B C-C"
    family, own = family_of(study), viaspace.structure(study, name)
    index = family.names.index(name)
    assert own.box.names == list(itertools.compress(study.box.names, family.varied[index]))
    points = study.box.from_cube(np.random.default_rng(1).random((3, study.box.dimension)))
    values = study.box.values_of(points)
    expected = []
    for row in values:
        p = dict(zip(study.box.names, row, strict=True))
        course = solve_ivp(lambda _, y, p=p: rates(p, *y), (0, 2), [0.1] * 3, "LSODA", rtol=1e-10, atol=1e-13)
        expected.append(course.y[2, -1])
    alone = viaspace.load_study(own, {"simulation.use": "roadrunner"}).costs(points[:, family.varied[index]])
    for costs in (alone, family_costs(study, family)(np.full(3, index), values)):
        np.testing.assert_allclose(100 * (1 - costs), expected, rtol=1e-3, atol=1e-6)


def test_built_in_kinetics_can_be_amended():
    study = study_of(kinetics={"use": "transcriptional", "parameters": {"n": 2, "K": [1, 3]}})
    assert study.box.parameters["K_A_B"].range == (1, 3)
    assert "n_A_B" not in study.box.names and study.model.quantities["n"].declared == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinetics": "enzymatc"}, "Did you mean 'enzymatic'"),
        ({"kinetics": OWN | {"activation": "v * X / Km"}}, "activation uses the unknown name 'Km'"),
        ({"kinetics": OWN | {"activation": "hill(X) * v"}}, "calls 'hill'"),
        ({"kinetics": OWN | {"inhibition": "-v * (X"}}, "cannot be read"),
        ({"kinetics": OWN | {"rate": "e - Y"}}, "must use `links`"),
        (
            {"kinetics": {"use": "enzymatic", "parameters": {"Km": [1, 2]}}},
            "no rate law has the parameter 'Km'",
        ),
        ({"kinetics": {"use": "enzymatic", "parameters": {"K": [2, 1]}}}, "reversed"),
        ({"kinetics": OWN, "nodes": ["e", "C"]}, "already uses the name 'e'"),
        ({"nodes": ["A B", "C"]}, "cannot name a node"),
        ({"links": ["A=>B"]}, "is no link"),
        ({"paths": [["a", "C"]]}, "Did you mean 'A'"),
        ({"nodes": list("ABCD")}, "43,046,721 structures, over the limit of 100,000"),
        ({"nodes": list("ABCD"), "most_links": 6, "input": "A"}, "over the limit of 100,000"),
        ({"paths": [["A", "C"]], "links": "A>B"}, "No network has"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(viaspace.UserError, match=message):
        family_of(study_of(**options))


def test_a_family_is_not_taken_for_a_model():
    with pytest.raises(viaspace.UserError, match="`viaspace compare` ranks them"):
        viaspace.run(study_of())
    with pytest.raises(viaspace.UserError, match="Add a \\[cost\\]"):
        study_of({"cost": {}})
    with pytest.raises(viaspace.UserError, match="Remove the study's `model`"):
        viaspace.compare(study_of({"model": "C' = k; C = 1; k = 1", "parameters": {"k": [1, 2]}}))
