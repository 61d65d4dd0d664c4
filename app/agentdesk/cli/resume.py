"""`agentdesk resume`: go on from a breakpoint."""

import click

from agentdesk.cli import completion
from agentdesk.cli.context import loading, open_desk
from agentdesk.cli.options import json_option, schema_option


@click.command()
@click.argument("session_id", metavar="SESSION", shell_complete=completion.session_ids)
@click.option("--wait", is_flag=True, help="Wait for running jobs.")
@schema_option
@json_option
def resume(session_id: str, wait: bool, schema: str | None, as_json: bool) -> None:
    """Act on the decisions and results that SESSION has been given, and print the answer.

    A reply that was cut short is tried again. The exit status is that of `run`.
    """
    with loading():
        from agentdesk.cli.inputs import schema_in
        from agentdesk.cli.turn import RunArguments, name_workspace, take_turn
        from agentdesk.domain.errors import DefinitionError
        from agentdesk.engine.agent_choice import choose, for_waiting_calls
        from agentdesk.service.sessions import Sessions

    def prepare() -> RunArguments:
        desk = open_desk()
        session, sessions = desk.session(session_id), Sessions(desk)
        if run_id := sessions.plan_run(session_id):
            raise DefinitionError(
                "That session is part of a plan.", f"Go on with: agentdesk plan resume {run_id}"
            )
        agent = for_waiting_calls(choose(desk, session), session).agent(desk)
        output = schema_in(schema) if schema else sessions.output_schema(session_id)
        name_workspace(session)
        return RunArguments(session, agent, schema=output)

    take_turn(prepare, as_json=as_json, wait_for_jobs=wait, session_id=session_id)
