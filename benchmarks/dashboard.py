"""Frames a second in Chromium: the dashboard beside a stock SolaraViz page. Needs `viz`, `test`."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Error, sync_playwright

from benchmarks.harness import print_table

SECONDS = 4
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
OFFLINE += ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
STEP = re.compile(r"^Step:? ([\d,]+)$")
SWAYNET = ["-c", "from swaynet.cli import main; main()", "serve"]
STOCK = ["-m", "solara", "run", Path(__file__).with_name("stock_page.py"), "--no-open"]
STOCK += ["--production", "--no-check-version"]


@contextmanager
def server(*arguments):
    """Start a server on a free port, and give its address."""
    command = [sys.executable, "-u", *arguments, "--host", "127.0.0.1", "--port", "0"]
    quiet = os.environ | {"SOLARA_TELEMETRY_MIXPANEL_ENABLE": "false", "PYTHONWARNINGS": "ignore"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=quiet, **pipes) as process:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in process.stdout)
            yield next(filter(None, found))[0]
        finally:
            process.kill()


def frame_rate(browser, address):
    """Play at one step a frame, and count the steps that the page shows after the first five."""
    with browser.new_page(viewport={"width": 1366, "height": 768}) as page:
        page.set_default_timeout(90_000)
        for _ in range(600):
            try:
                page.goto(address)
                break
            except Error:  # Solara prints its address before it listens.
                time.sleep(0.2)
        page.get_by_role("button", name=re.compile("Play|▶")).click()

        def next_frame(after):
            while (step := int(STEP.match(page.get_by_text(STEP).inner_text())[1])) <= after:
                time.sleep(0.02)
            return np.array([step, time.perf_counter()])

        start = next_frame(5)
        time.sleep(SECONDS)
        frames, seconds = next_frame(next_frame(0)[0]) - start
        page.get_by_role("button", name=re.compile("Pause|❚❚")).click()
        return float(frames / seconds)


def write_graph(path, n_agents):
    """Write a random graph in which all but 100 agents hear five others."""
    listeners = np.arange(100, n_agents).repeat(5)
    speakers = np.random.default_rng(1).integers(n_agents, size=len(listeners))
    np.savetxt(path, np.column_stack([speakers, listeners]), "%d")


def rows(browser, folder):
    with server(*STOCK) as address:
        stock = frame_rate(browser, address)
    yield "stock SolaraViz: majority, 2 plots", 20, stock, 1.0
    write_graph(graph := Path(folder, "graph.txt"), 100_000)
    pages = {
        "majority": 20,
        "polarization": 20,
        "graph-beliefs": 100_000,
        "graph-opinions": 100_000,
    }
    with server(*SWAYNET, "--graph", graph) as address:
        for name, n_agents in pages.items():
            rate = frame_rate(browser, f"{address}/?scenario={name}")
            yield f"swaynet: {name}, 4 plots", f"{n_agents:,}", rate, rate / stock


def main():
    if not (chromium := shutil.which("chromium")):
        print("The dashboard's benchmark needs chromium on PATH.")
        return
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        columns = ["Page", "Agents", "Frames a second", "Times the stock page (target: 2)"]
        print_table("Dashboard", columns, rows(browser, folder))


if __name__ == "__main__":
    main()
