from .citing import references as references
from .citing import software as software
from .page import Picture as Picture
from .page import Section as Section
from .page import fragment as fragment
from .page import plain as plain
from .page import write_report as write_report
