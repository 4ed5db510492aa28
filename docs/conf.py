"""Sphinx's settings. The reference pages are written afresh from the declarations at each build."""

import sys
from importlib.metadata import version as version_of
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

from reference_pages import write_pages

project = "viaspace"
author = "The viaspace developers"
release = version_of("viaspace")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "literal"
napoleon_use_ivar = True
napoleon_use_param = napoleon_use_rtype = False  # or words such as `path` are read as links
strip_signature_backslash = True  # or names that end in an underscore are read as links
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
python_maximum_signature_line_length = 100
python_use_unqualified_type_names = True

html_theme = "furo"
html_title = project
html_show_copyright = False

write_pages(Path(__file__).with_name("reference"))
