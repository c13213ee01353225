"""The default catalogue: every feature of the protocol, under the official suite's names."""

from lockstep_servers.catalogue import Catalogue
from lockstep_servers.showcase import changes, content, input_requests, long_running

CATALOGUE = Catalogue().plus(
    *content.ENTRIES, *changes.ENTRIES, *long_running.ENTRIES, *input_requests.ENTRIES
)
