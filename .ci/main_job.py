"""The README's job, in this process and through a server, against R's `lm` and each other."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from math import isclose

import httpx

import bootfit
from bootfit import example

FORMULA, FIELDS = "price ~ area + central_air", {"cluster": "neighborhood", "seed": "1"}
AREA_IN_R = 108.1859859751
KEY = "main-job-" + 32 * "k"


def through_a_server(home: str) -> dict:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "bootfit", "serve", "--port", str(port)]
    settings = {"BOOTFIT_INITIAL_KEY": KEY, "BOOTFIT_DATABASE_URL": f"sqlite:///{home}/bootfit.db"}
    with subprocess.Popen(command, env=os.environ | settings, cwd=home) as server:
        transport, headers = httpx.HTTPTransport(retries=8), {"Authorization": f"Bearer {KEY}"}
        client = httpx.Client(
            base_url=f"http://127.0.0.1:{port}", transport=transport, headers=headers, timeout=90
        )
        try:
            files = {"file": ("ames.csv", example.PATH.read_bytes())}
            job = client.post("/v1/jobs?wait=30", data={"formula": FORMULA, **FIELDS}, files=files).json()
            deadline = time.monotonic() + 300
            while job["status"] in ("queued", "running") and time.monotonic() < deadline:
                job = client.get(f"/v1/jobs/{job['id']}?wait=30").json()
            return job["result"]
        finally:
            server.terminate()


local = bootfit.fit(example.PATH, FORMULA, progress=False, **FIELDS)
with tempfile.TemporaryDirectory() as folder:
    served = through_a_server(folder)["terms"][1]
area = local.result.terms[1]
assert isclose(area.estimate, AREA_IN_R, rel_tol=1e-9), area
assert isclose(served["sd"], area.sd, rel_tol=1e-9), served
local.plot("intervals")
print(f"The main job passes on Python {sys.version.split()[0]}.")
