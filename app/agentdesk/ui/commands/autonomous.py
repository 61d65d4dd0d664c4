"""Starting autonomous mode, and going on with it."""

from agentdesk.domain.errors import DefinitionError
from agentdesk.engine.agent_choice import Choice
from agentdesk.service.autonomous import AutonomousRun
from agentdesk.service.engine_thread import EngineThread
from agentdesk.service.runner import SessionRunner
from agentdesk.ui.chat.screen import ChatScreen
from agentdesk.ui.chat.session_view import SessionView
from agentdesk.ui.chat.status_presenter import StatusPresenter
from agentdesk.ui.commands.turns import usable_session

USUAL_TURNS = 5


async def start(
    engine: EngineThread,
    runner: SessionRunner,
    view: SessionView,
    screen: ChatScreen,
    status: StatusPresenter,
    typed: str,
) -> None:
    """`[TURNS] [AGENT]`. With neither, a run that was paused goes on."""
    words = typed.split()
    run = runner.autonomous.get(view.state.session_id)
    if words or not run:
        has_count = words and words[0].removeprefix("-").isdecimal()
        turns = int(words.pop(0)[:9]) if has_count else USUAL_TURNS
        if len(words) > 1:
            raise DefinitionError("That is too much for /auto.", "Write /auto [TURNS] [AGENT].")
        run = AutonomousRun(turns, Choice(words[0]).agent(runner.desk) if words else None)
    async with screen.sending:
        session = await usable_session(runner.desk, view, screen)
        await engine.run(runner.start_autonomous, session, run)
    screen.transcript.follow()
    status.show()
