from .cache import Entry as Entry
from .fetching import get as get
from .searching import Matches as Matches
from .searching import search as search
