"""Sphinx's settings for the manual, which `make docs` builds."""

project = html_title = "swaynet"
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
myst_heading_anchors = 4
myst_url_schemes = ["https"]
html_theme = "furo"
html_show_copyright = html_show_sourcelink = html_copy_source = False

default_role = "py:obj"
add_module_names = False
toc_object_entries_show_parents = "hide"
autodoc_default_options = {"members": True}
autodoc_typehints = "none"
autodoc_preserve_defaults = True
numpydoc_show_class_members = False
