"""The dashboard: pages drawn on the server, over the same operations as the API."""

from flask import Flask

from bootfit.service.dashboard import datasets, deliveries, jobs, pages, schedules, sign_in

PUBLIC = {"pages.static", "pages.reading_style", "sign_in.form", "sign_in.enter", "sign_in.leave"}


def add_to(app: Flask) -> None:
    for module in (pages, sign_in, datasets, jobs, schedules, deliveries):
        app.register_blueprint(module.routes)
