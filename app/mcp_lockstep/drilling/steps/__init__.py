"""Every step, in the order of the report."""

from mcp_lockstep.drilling.step import Step
from mcp_lockstep.drilling.steps import carrying, lifetime, repeats, survival, tenancy, traces

STEPS = (
    Step("spread", "protocol", survival.spread),
    Step("kill-replica", "design", survival.kill_replica),
    Step("cross-tenant", "design", tenancy.cross_tenant),
    Step("revoked", "design", lifetime.revoked),
    Step("duplicate", "design", repeats.duplicate),
    Step("expired", "design", lifetime.expired),
    Step("trace-redacted", "design", traces.trace_redacted, ends_replicas=True),
    Step("lists", "protocol", carrying.lists),
    Step("cursors", "protocol", carrying.cursors),
    Step("request-state", "protocol", carrying.request_state),
    Step("both-eras", "design", carrying.both_eras),
)
