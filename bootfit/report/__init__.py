"""A result as HTML: one self-contained file, or its tables alone."""

import base64

import jinja2

from bootfit.contract.results import Result
from bootfit.contract.sketch import Sketch
from bootfit.contract.spec import Spec
from bootfit.presentation import display
from bootfit.report.methods import methods

__all__ = ["LOADER", "methods", "report", "tables_html"]

LOADER = jinja2.PackageLoader("bootfit.report")
_TEMPLATES = jinja2.Environment(loader=LOADER, autoescape=True, trim_blocks=True, lstrip_blocks=True)
_TEMPLATES.globals["display"] = display


def report(result: Result, spec: Spec, sketch: Sketch, source: str) -> str:
    """`source` names the table."""
    from bootfit import plots

    subject = plots.Subject(result, sketch, spec)
    figures = {
        display.plot_title(name, own.options.model): base64.b64encode(
            plots.render(plots.draw(name, own), "svg")
        ).decode()
        for name, own in plots.figures(subject)
    }
    name, own = plots.leading(subject)
    leading = display.plot_title(name, own.options.model)
    page = _TEMPLATES.get_template("report.html")
    return page.render(
        result=result,
        spec=spec,
        source=source,
        figures=figures,
        leading=leading,
        methods=methods(result, spec),
    )


def tables_html(result: Result, spec: Spec) -> str:
    return _TEMPLATES.get_template("notebook.html").render(result=result, spec=spec)
