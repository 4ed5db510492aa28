from .page import Picture as Picture
from .page import Section as Section
from .page import plain as plain
from .page import write_report as write_report
