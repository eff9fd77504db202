"""A result or a run as text and tables, which the terminal, a notebook, the pages and the hooks share."""
