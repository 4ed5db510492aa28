"""What a BioModels id looks like."""

import re

BIOMODELS_ID = re.compile(r"(?P<id>(?:BIOMD|MODEL)\d{10})(?:\.(?P<revision>\d{1,6}))?", re.IGNORECASE)
