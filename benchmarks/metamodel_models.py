"""The default sweep and metamodel on other models, beside N-way HC-PLSR.

    python benchmarks/metamodel_models.py MODEL...

Up to eight of a model's constant parameters, evenly spaced in the file, vary from 0.7 to 1.4 times their
values. Nothing else is set.
"""

import sys
import time

import numpy as np

import viaspace

for source in sys.argv[1:]:
    model = viaspace.load_model(source)
    constants = [
        each
        for each in model.quantities.values()
        if "parameter" in each.kind and not each.changes and each.set_by == "value" and each.declared > 0
    ]
    chosen = [constants[index] for index in np.linspace(0, len(constants) - 1, 8).astype(int)]
    ranges = {each.name: {"range": [0.7 * each.declared, 1.4 * each.declared]} for each in chosen}
    sweep = viaspace.sweep(model, settings={"parameters": ranges}, workers=1)
    print(sweep.describe())
    for method in ("local-ridge", "nway-hcplsr"):
        start = time.process_time()
        fitted = viaspace.metamodel(sweep, settings={"metamodel.method": method})
        print(f"{time.process_time() - start:.1f} s. {fitted.answer()}")
        print(f"  Not recovered: {fitted.r2('inverse')[fitted.not_recovered].round(2).to_dict()}", flush=True)
