"""The tool calls that rules elsewhere need to see, such as those on content and headers."""

from lockstep_checker.rule import Scenario
from lockstep_checker.rules.param_headers import vary_envelope
from lockstep_checker.scenarios.askers import ask_with_less
from lockstep_checker.scenarios.calls import call_again

SCENARIOS: tuple[Scenario, ...] = (call_again, ask_with_less, vary_envelope)
