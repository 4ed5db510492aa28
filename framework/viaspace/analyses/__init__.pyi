import typing

from .analysis import Analysis as Analysis
from .completion import check_tables as check_tables
from .completion import completed as completed
from .completion import pressing as pressing
from .editing import full_name as full_name
from .editing import with_switches as with_switches
from .editing import without as without
from .ensembles import ensemble as ensemble
from .family import Family as Family
from .family import Nodes as Nodes
from .family import Switches as Switches
from .family import require_few as require_few
from .finding import Finding as Finding
from .parts import Part as Part
from .parts import groups_of as groups_of
from .parts import parts_of as parts_of
from .reading import findings as findings
from .region import Region as Region
from .region import Verdicts as Verdicts
from .structures import Structure as Structure
from .structures import knockouts as knockouts

def __getattr__(name: str) -> typing.Any: ...
