import gzip
import math
import zipfile

import libsbml
import pytest

import viaspace
from viaspace import UserError

DECAY = "compartment c = 1; species A in c = 2\nJ: A -> ; c*k*A\nk = 0.5\n"
LEVEL_1 = """<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level1" level="1" version="2"><model name="m">
<listOfCompartments><compartment name="c" volume="1"/></listOfCompartments>
<listOfSpecies><species name="A" compartment="c" initialAmount="2"/>
<species name="B" compartment="c" initialAmount="0"/></listOfSpecies>
<listOfReactions><reaction name="J"><listOfReactants><speciesReference species="A"/></listOfReactants>
<listOfProducts><speciesReference species="B"/></listOfProducts>
<kineticLaw formula="k*A"><listOfParameters><parameter name="k" value="0.5"/></listOfParameters></kineticLaw>
</reaction></listOfReactions></model></sbml>"""
COMP = (
    '<sbml xmlns="http://www.sbml.org/sbml/level3/version1/core" level="3" version="1" comp:required="true" '
    'xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1">{}</sbml>'
)
PARTS = "<comp:listOfSubmodels>{}</comp:listOfSubmodels>"
PART = '<comp:submodel comp:id="{}" comp:modelRef="{}"/>'


def outer(source):
    external = f'<comp:externalModelDefinition comp:id="part" comp:source="{source}"/>'
    return COMP.format(
        f'<model id="top">{PARTS.format(PART.format("cell", "part"))}</model>'
        f"<comp:listOfExternalModelDefinitions>{external}</comp:listOfExternalModelDefinitions>"
    )


@pytest.fixture
def saved(tmp_path):
    def save(content, name="model.xml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def sbml(saved):
    return viaspace.load_model(saved(DECAY, "decay.ant")).sbml


@pytest.fixture
def archive(tmp_path):
    def pack(files, masters=(), method=zipfile.ZIP_DEFLATED):
        contents = "".join(
            f'<content location="./{name}" format="http://identifiers.org/combine.specifications/sbml" '
            f'master="{str(name in masters).lower()}"/>'
            for name in files
        )
        with zipfile.ZipFile(tmp_path / "model.omex", "w", method) as packed:
            packed.writestr("manifest.xml", f'<omexManifest xmlns="urn:x">{contents}</omexManifest>')
            for name, content in files.items():
                packed.writestr(name, content)
        return tmp_path / "model.omex"

    return pack


def assert_decays(source, variable="A", rate="k"):
    course = viaspace.simulate(source, 2, 3, {rate: 1.5})
    assert course[variable].tolist() == pytest.approx([2, 2 * math.exp(-1.5), 2 * math.exp(-3)], rel=1e-4)


@pytest.mark.parametrize("level", [(1, 2), (2, 1), (2, 4), (3, 1), (3, 2)])
def test_every_level_gives_the_same_model(saved, level):
    document = libsbml.readSBMLFromString(LEVEL_1)
    assert level == (1, 2) or document.setLevelAndVersion(*level, False)
    assert_decays(saved(libsbml.writeSBMLToString(document)))


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("UTF-8", "UTF-16").encode("utf-16"),
        lambda text: text.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        lambda text: ("\n\n" + text).encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_sbml_as_people_save_it(saved, sbml, encode):
    assert_decays(saved(encode(sbml.replace("<model ", '<model name="Dégradation à Zürich" ')), "modèle.xml"))


def test_antimony_from_windows(saved):
    assert_decays(saved(("# Dégradation\n" + DECAY).replace("\n", "\r\n").encode("utf-8-sig"), "m.txt"))


def test_an_archive_gives_its_master_or_says_which_it_took(archive, sbml, caplog):
    files = {"first.xml": sbml.replace('"2"', '"7"'), "sub/second.xml": sbml}
    assert_decays(archive(files, masters=["sub/second.xml"]))
    assert not caplog.text
    assert_decays(archive(dict(reversed(files.items()))))
    assert "Taking the first, sub/second.xml" in caplog.text


def test_submodels_are_flattened_wherever_they_lie(saved, archive, sbml):
    nested = f"model inner\n{DECAY}end\nmodel top\ncell: inner()\nend"
    saved(sbml, "inner part.xml")
    in_archive = archive({"a/top.xml": outer("../b/inner.xml"), "b/inner.xml": sbml}, masters=["a/top.xml"])
    assert_decays(saved(nested, "nested.ant"), "cell_A", "cell_k")
    for source in (saved(outer("inner%20part.xml")), in_archive):
        assert_decays(source, "cell__A", "cell__k")


def test_states_may_be_parameters_without_values(saved):
    model = saved("x' = -k*x; y' = x; k = 1", "m.ant")
    with pytest.raises(UserError, match="no initial value for x, y"):
        viaspace.simulate(model, 1)
    course = viaspace.simulate(model, 1, 2, {"y": 0}, settings={"missing_values": 3})
    assert course.iloc[-1].tolist() == pytest.approx([1, 3 / math.e, 3 - 3 / math.e], rel=1e-4)


@pytest.mark.parametrize(
    ("antimony", "feature"),
    [
        ("x' = -delay(x, 1); x = 1", "delay"),
        ("x' = -x; x = normal(9, 1)", "distrib"),
        ("J: A -> ; ; A = 1", "no rate law for J"),
    ],
)
def test_unsupported_features_are_named(saved, antimony, feature):
    assert feature in viaspace.inspect(saved(antimony, "m.ant")).obstacle


def laughs(sbml):
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
    return sbml.replace("<sbml", f'<!DOCTYPE sbml [<!ENTITY e0 "ha">{entities}]><sbml').replace(
        "__main", "&e9;"
    )


def doubling_submodels(sbml):
    definitions = "".join(
        f'<comp:modelDefinition id="m{n}">'
        f"{PARTS.format(PART.format('a', f'm{n + 1}') + PART.format('b', f'm{n + 1}')) * (n < 30)}"
        "</comp:modelDefinition>"
        for n in range(31)
    )
    return COMP.format(
        f'<model id="top">{PARTS.format(PART.format("a", "m0"))}</model>'
        f"<comp:listOfModelDefinitions>{definitions}</comp:listOfModelDefinitions>"
    )


def doubling_functions(sbml):
    bodies = [
        "<ci>x</ci>",
        *(f"<apply><plus/>{f'<apply><ci>f{n}</ci><ci>x</ci></apply>' * 2}</apply>" for n in range(40)),
    ]
    functions = "".join(
        f'<functionDefinition id="f{n}"><math xmlns="http://www.w3.org/1998/Math/MathML"><lambda><bvar><ci>x</ci>'
        f"</bvar>{body}</lambda></math></functionDefinition>"
        for n, body in enumerate(bodies)
    )
    listed = f"<listOfFunctionDefinitions>{functions}</listOfFunctionDefinitions>"
    return sbml.replace("<listOfCompartments>", listed + "<listOfCompartments>")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda sbml: sbml[:300], "broken XML"),
        (lambda sbml: "", "empty"),
        (lambda sbml: bytes(range(256)) * 9, "not a text file"),
        (lambda sbml: "<!DOCTYPE html><html><body>Not found<br></body></html>", "HTML page"),
        (lambda sbml: "<model xmlns='http://www.cellml.org/cellml/1.0#'/>", "not SBML"),
        (lambda sbml: sbml.replace('"0.5"', '"0,5"'), "not readable SBML"),
        (lambda sbml: sbml.replace("<times/>", "<product2/>"), "not readable SBML"),
        (laughs, "entities"),
        (lambda sbml: sbml.replace("<ci> k </ci>", "<apply><minus/>" * 2000 + "</apply>" * 2000), "nesting"),
        (lambda sbml: sbml.replace("<ci> k </ci>", "<ci>k</ci>" * 9000), "terms"),
        (
            lambda sbml: sbml.replace("</model>", f"<annotation>{'<a/>' * 600_000}</annotation></model>"),
            "elements",
        ),
        (lambda sbml: gzip.compress(b" " * 10**6) * 60, "50 MB"),
        (lambda sbml: gzip.compress(sbml.encode())[:99], "damaged gzip"),
        (lambda sbml: b"PK\x03\x04 and no more", "not a readable archive"),
        (doubling_submodels, "submodels"),
        (doubling_functions, "written out"),
        (lambda sbml: outer("model.xml"), "submodels"),
        (lambda sbml: outer("gone.xml"), "does not exist"),
        (lambda sbml: outer("urn:miriam:biomodels.db:BIOMD0000000002"), "Save that file"),
    ],
)
def test_what_is_no_usable_model_is_refused(saved, sbml, spoil, message):
    with pytest.raises(UserError, match=message):
        viaspace.load_model(saved(spoil(sbml)))


def test_antimony_has_limits_too(saved):
    with pytest.raises(UserError, match="nesting"):
        viaspace.load_model(saved(f"k = {'(' * 5000}1{')' * 5000}", "m.ant"))


@pytest.mark.parametrize("name", ["../model.xml", "/tmp/model.xml", "a\\..\\..\\model.xml", "C:/model.xml"])
def test_an_archive_stays_in_its_folder(archive, sbml, name):
    with pytest.raises(UserError, match="outside its own folder"):
        viaspace.load_model(archive({name: sbml}))


def test_an_archive_has_limits(archive, sbml, monkeypatch):
    with pytest.raises(UserError, match="unusual method"):
        viaspace.load_model(archive({"m.xml": sbml}, method=zipfile.ZIP_BZIP2))
    monkeypatch.setattr("viaspace.model.archives.MAX_UNPACKED_BYTES", 10**5)
    with pytest.raises(UserError, match="when unpacked"):
        viaspace.load_model(archive({"m.xml": sbml, "padding": " " * 10**5}))


def test_a_real_archive_holds_the_same_model(shared):
    folder = shared / "data/biomodels"
    packed, plain = (viaspace.simulate(folder / f"BIOMD0000000012.{end}", 100) for end in ("omex", "xml"))
    assert packed.equals(plain)
