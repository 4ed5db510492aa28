"""Files beyond the loader's limits, and just within them, through `viaspace inspect` under a 2 GB cap.

python benchmarks/real_models_limits.py
"""

import gzip
import os
import resource
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CAP = 2 * 1024**3
SBML = (
    '<sbml xmlns="http://www.sbml.org/sbml/level2/version4" level="2" version="4"><model id="m">{}'
    '<listOfParameters><parameter id="x" value="1" constant="false"/></listOfParameters><listOfRules>'
    '<rateRule variable="x"><math xmlns="http://www.w3.org/1998/Math/MathML">{}</math></rateRule>'
    "</listOfRules></model></sbml>"
)
NOTE, X = '<annotation><a xmlns="urn:a">{}</a></annotation>', "<ci>x</ci>"


def nested(levels: int) -> str:
    return SBML.format("", "<apply><minus/>" * levels + X + "</apply>" * levels)


def write_files(folder: Path) -> None:
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))
    texts = {
        "entities.xml": f'<!DOCTYPE sbml [<!ENTITY e0 "ha">{entities}]>'
        + SBML.format(NOTE.format("&e11;"), X),
        "nested-formula.xml": nested(200_001),
        "nested-annotation.xml": SBML.format(NOTE.format("<a>" * 200_000 + "</a>" * 200_000), X),
        "many-elements.xml": SBML.format(NOTE.format("<a/>" * 10**7), X),
        "page.xml": "<!DOCTYPE html><html><body>Service unavailable<br></body></html>",
        "within-nesting.xml": nested(991),
        "within-terms.xml": SBML.format("", f"<apply><minus/><apply><plus/>{X * 990}</apply></apply>"),
        "within-elements.xml": SBML.format(NOTE.format("<a/>" * 490_000), X),
        "within-annotation.xml": SBML.format(NOTE.format("<a>" * 90 + "<b/>" * 80_000 + "</a>" * 90), X),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    (folder / "gigabytes.xml.gz").write_bytes(gzip.compress(b" " * 10**7) * 400)
    with zipfile.ZipFile(folder / "outside.omex", "w") as archive:
        archive.writestr("../model.xml", nested(1))
    with (
        zipfile.ZipFile(folder / "gigabytes.omex", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("model.xml", "w") as member,
    ):
        for _ in range(200):
            member.write(b" " * 10**7)
    packed = (folder / "gigabytes.omex").read_bytes()
    understated = packed.replace(struct.pack("<I", 2 * 10**9), struct.pack("<I", 2000))
    (folder / "gigabytes-understated.omex").write_bytes(understated)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_files(Path(scratch))
        for name in sorted(os.listdir(scratch)):
            before = sum(os.times()[2:4])
            done = subprocess.run(
                [sys.executable, "-m", "viaspace", "inspect", name],
                cwd=scratch,
                capture_output=True,
                text=True,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
            )
            said = (done.stderr.splitlines() or done.stdout.splitlines()[1:2] or [""])[-1]
            print(
                f"{name}: exit {done.returncode}, {sum(os.times()[2:4]) - before:.1f} s; {said[:120]}",
                flush=True,
            )


if __name__ == "__main__":
    main()
