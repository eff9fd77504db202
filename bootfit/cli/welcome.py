"""What `bootfit serve` prints when it starts: the example, its address, and a way to sign in."""

import atexit
import html
import sys
from urllib.parse import urlsplit

import click

from bootfit.contract.resources import UNFINISHED, Job
from bootfit.home import Home, write_private
from bootfit.presentation.terminal import print_result
from bootfit.service.operations import Service


def welcome(service: Service, address: str, local_key: str | None, example: bool) -> None:
    page = "/"
    try:
        if example:
            job = _show_example(service)
            page = f"/jobs/{job.id}"
            click.echo(f"The example job ({job.status}) is at {page}, and as JSON at /v1{page}")
    finally:
        if local_key:
            link = _sign_in_link(service, address, page, local_key)
            advice = (
                f"The key is in {Home(service.settings.home).key_file}. This link signs a browser in, once:"
            )
        else:
            link, advice = address + page, "Open this in a browser:"
        click.echo(
            f"Serving at {address} (the API's page is {address}/docs). Ctrl-C stops "
            f"it.\n{advice}\n\n    {link}\n"
        )


def _sign_in_link(service: Service, address: str, page: str, key: str) -> str:
    link = f"{address}/sign-in?next={page}&token={service.sign_in_links.issue(key)}"
    if sys.stdout.isatty():
        return link
    # Any other output may be a log, so the token goes in a page that only this user can read.
    file = service.settings.home.absolute() / f"sign-in-{urlsplit(address).port}.html"
    write_private(file, f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(link)}">\n')
    atexit.register(file.unlink, missing_ok=True)
    return file.as_uri()


def _show_example(service: Service) -> Job:
    job = service.job(service.submit_example())
    if job.status in UNFINISHED:
        click.echo(f"Running the example: {job.spec.title}")
    while job.status in UNFINISHED:
        job = service.job(job.id, wait=60)
    if job.result:
        print_result(job.result, job.spec, way="see the job's page")
    return job
