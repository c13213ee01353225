"""The HTML report in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from mcp_lockstep import render
from tests.app import samples

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --dump-dom"""

# The report allows no script of its own, so a page around it does the clicking.
HARNESS = """<iframe style="width: 380px" srcdoc="%s"></iframe><script>
onload = () => {
  const page = frames[0].document, all = (query) => [...page.querySelectorAll(query)];
  const shown = () => all("#run-1 .finding").filter((each) => each.offsetHeight)
    .map((each) => each.querySelector("code").textContent);
  const toggled = (name) => (page.querySelector(`#run-1 [name=${name}]`).click(), shown());
  document.body.textContent = JSON.stringify({
    shown: [shown(), toggled("error"), toggled("application"), toggled("error")],
    marked: all("#run-2 .finding .target mark").map((each) => each.textContent.trim()),
    deadLinks: all("a[href^='#']").filter((a) => !page.getElementById(a.hash.slice(1))).length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    fetched: frames[0].performance.getEntriesByType("resource").length,
  });
};
</script>"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


def test_the_page_filters_marks_and_fits_a_phone(tmp_path):
    harness = tmp_path / "harness.html"
    harness.write_text(HARNESS % html.escape(render(samples.one_of_each(), "html")))
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [
        CHROMIUM,
        *FLAGS.split(),
        *as_root,
        f"--user-data-dir={tmp_path}/profile",
        harness.as_uri(),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=180)
    if "No usable sandbox" in done.stderr:
        pytest.skip("this system does not let Chromium start its sandbox")
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", done.stdout, re.DOTALL)[1]))
    assert seen["shown"] == [
        ["MCP006", "MCP005", "MCP004"],
        ["MCP005", "MCP004"],
        ["MCP004"],
        ["MCP006", "MCP004"],
    ]
    assert '"resultType": "complete",' in seen["marked"]
    assert '"id": 1,' not in seen["marked"]
    assert (seen["deadLinks"], seen["overflow"], seen["fetched"]) == (0, 0, 0)
