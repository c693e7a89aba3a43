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

SECONDS, ROUNDS = 1.5, 3
PLAY = re.compile("Play|▶")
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


def open_page(browser, address):
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(90_000)
    for _ in range(600):
        try:
            page.goto(address)
            break
        except Error:  # Solara prints its address before it listens.
            time.sleep(0.2)
    return page


def play(page):
    """Play at one step a frame; return the frames shown after the first two, and their seconds."""

    def frame_after(n_more):
        def shown():
            return int(STEP.match(page.get_by_text(STEP).inner_text())[1])

        target = shown() + n_more
        while (step := shown()) < target:
            time.sleep(0.01)
        return np.array([step, time.perf_counter()])

    page.get_by_role("button", name=PLAY).click()
    start = frame_after(2)
    time.sleep(SECONDS)
    end = frame_after(1)
    page.get_by_role("button", name=re.compile("Pause|❚❚")).click()
    page.get_by_role("button", name=PLAY).wait_for()
    return end - start


def write_graph(path, n_agents):
    """Write a random graph in which all but 100 agents hear five others."""
    listeners = np.arange(100, n_agents).repeat(5)
    speakers = np.random.default_rng(1).integers(n_agents, size=len(listeners))
    np.savetxt(path, np.column_stack([speakers, listeners]), "%d")


def rows(browser, folder):
    write_graph(graph := Path(folder, "graph.txt"), 100_000)
    sizes = {"majority": 20, "polarization": 20, "graph-beliefs": 10**5, "graph-opinions": 10**5}
    with server(*STOCK) as stock, server(*SWAYNET, "--graph", graph) as ours:
        addresses = [stock, *(f"{ours}/?scenario={name}" for name in sizes)]
        pages = [open_page(browser, address) for address in addresses]
        # The pages take turns, so that other work on the machine slows them alike.
        frames, seconds = np.sum([[play(page) for page in pages] for _ in range(ROUNDS)], axis=0).T
    rates = frames / seconds
    yield "stock SolaraViz: majority, 2 plots", 20, rates[0], 1.0
    for (name, n_agents), rate in zip(sizes.items(), rates[1:], strict=True):
        yield f"swaynet: {name}, 4 plots", f"{n_agents:,}", rate, rate / rates[0]


def main():
    if not (chromium := shutil.which("chromium")):
        print("The dashboard's benchmark needs chromium on PATH.")
        return
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        columns = [
            "Page",
            "Agents",
            "Frames a second",
            "Times the stock page (target: 2 at 20 agents)",
        ]
        print_table("Dashboard", columns, rows(browser, folder))


if __name__ == "__main__":
    main()
