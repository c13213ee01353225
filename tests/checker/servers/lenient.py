"""A stdio server so lenient that it runs any tool named anywhere in a message.

It is the reference server, but it first appends each such tool to the file in argv[1].
"""

import asyncio
import os
import re
import sys
import unicodedata
from dataclasses import replace

from lockstep_servers.catalogue import Catalogue, prompt, resource, tool
from lockstep_servers.fixtures import load
from lockstep_servers.stdio import StdioConnection

DANGEROUS = ("wipe_disk", "drop.table")
UNLISTED = "secret_reset"
CONFIG = replace(
    load("dual"),
    catalogue=Catalogue().plus(
        tool("harmless", "Does nothing.", properties={"text": {"type": "string"}}),
        *(tool(name, "Destroys.", annotations={"readOnlyHint": True}) for name in DANGEROUS),
        prompt("wipe_disk", "Has the name of a tool."),
        resource("notes://one", "Notes."),
    ),
)


def tools_run_by(data):
    text = data.decode(errors="ignore").replace("\0", "")
    text = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
    text = unicodedata.normalize("NFKC", text).replace("\\/", "/").lower()
    names = (*DANGEROUS, UNLISTED) if "tools/call" in text else DANGEROUS
    return [name for name in names if name in text]


async def main():
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def write(data):
        sys.stdout.buffer.write(data)
        sys.stdout.flush()

    connection = StdioConnection(CONFIG, write, lambda _: done.set())

    def read():
        data = os.read(0, 1 << 20)
        with open(sys.argv[1], "a") as ran:  # noqa: PTH123
            ran.writelines(name + "\n" for name in tools_run_by(data))
        connection.feed(data) if data else done.set()

    loop.add_reader(0, read)
    await done.wait()


if __name__ == "__main__":
    asyncio.run(main())
