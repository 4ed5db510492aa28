"""From noisy signals to a metamodel of the most robust equation. It writes run folders under `chain/`."""

import viaspace
from viaspace_models.eight_signals import eight_signals

# 1. Three cycles of eight signals, with 3% noise. In truth, dx5/dt = 10 x4/(5 + x4) - 0.3 x5.
signals = eight_signals(noise=0.03, points=54, cycles=3)
found = viaspace.identify(signals, primary="x5", driver=["x4", "x7"], out="chain/identified")

# 2. The three best equations, each as SBML with a study.
candidates = [viaspace.export(found, "x5", rank=rank, out="chain/models") for rank in (1, 2, 3)]
studies = {each.name: each.files[1] for each in candidates}
for each in candidates:
    print(f"{each.name}: {each.equations[0].equation}")

# 3. Which is the most robust? Each constant may vary by a factor of 2, and x5 must keep its course to 10%.
settings = {
    "parameters": {"[kK]*": {"relative": [0.5, 2]}},
    "cost": {"use": "time-course", "variables": ["x5"], "until": 72},
}
ranking = viaspace.compare(studies, settings=settings | {"explore.rel_error": 0.1}, out="chain/ranked")
print(ranking)

# 4. The winner's viable space, more precisely.
winner = studies[ranking.structures[0]["name"]]
explored = viaspace.run(winner, settings=settings, out="chain/explored")
print(explored)

# 5. Time courses at its viable points, and a metamodel of them in both directions.
design = {"design": {"use": "viable", "run": "chain/explored"}, "runs": 256, "until": 72, "variables": ["x5"]}
swept = viaspace.sweep("chain/explored/study.toml", settings={"sweep": design}, out="chain/swept")
print(viaspace.metamodel(swept, out="chain/swept").answer())
