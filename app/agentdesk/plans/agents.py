"""The agents that a plan names. It gains no rules and no server from one without the user's say."""

from urllib.parse import urlsplit

from agentdesk.domain.specs import AgentSpec

USE_AGENT = "use_agent"
"""The tool's name in a request to use an agent, and in the rules that allow it."""
_MANNER = {"id", "name", "description", "prompt", "default_query", "sampling", "reasoning"}
_HARMLESS = _MANNER | {"context_size", "max_rounds", "tool_timeout", "tools"}
"""Any other key counts as a right. A plan does not use an agent's `tools`."""


def rule_for(agent_id: str) -> str:
    return f"{USE_AGENT}({agent_id})"


def gains(named: AgentSpec, own: AgentSpec) -> bool:
    """Whether the `named` agent can do or reach anything that the run's `own` cannot."""
    settings = [each.model_dump(exclude=_HARMLESS | {"allow", "deny"}) for each in (named, own)]
    is_within = {*named.allow} <= {*own.allow} and {*named.deny} >= {*own.deny}
    return settings[0] != settings[1] or not is_within


def described(agent: AgentSpec) -> str:
    """Its server and its rules. The path and query of a URL may hold a key, and are left out."""
    url = urlsplit(agent.base_url or "")
    server = (
        f"the server {url.scheme}://{url.netloc}" if url.netloc else f"the {agent.type} provider"
    )
    model = f" ({agent.model})" if agent.model else ""
    rules = f"allows {', '.join(agent.allow)}" if agent.allow else "has no allow rules"
    return f"the agent {agent.id}, which sends to {server}{model} and {rules}"
