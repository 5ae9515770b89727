"""Sphinx settings. The source directory is the repository, so that its relative links resolve."""

import sys
from pathlib import Path

from mstm_tf import __version__

sys.path.append(str(Path(__file__).parent))

project = "mstm-tf"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "generated_text"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "saved_models/README.md"]
exclude_patterns = [".*", "build", "runs", "tests"]
myst_heading_anchors = 3
# Smart quotes would turn `--option` in a docstring into a dash.
smartquotes = False

default_role = "code"
add_module_names = False
autodoc_class_signature = "separated"
autodoc_default_options = {"exclude-members": "__init__, __new__"}
autodoc_member_order = "bysource"
napoleon_use_ivar = True
toc_object_entries = False

html_theme = "furo"
html_title = f"{project} {release}"
html_extra_path = ["index.html"]
html_static_path = ["static"]
html_css_files = ["code.css"]
html_copy_source = False
html_show_copyright = False
html_use_index = False
