"""Starting autonomous mode, and going on with it."""

from agentdesk.domain.errors import DefinitionError
from agentdesk.engine.agent_choice import Choice
from agentdesk.service.autonomous import AutonomousRun
from agentdesk.ui.chat.chat import Chat
from agentdesk.ui.commands.turns import usable_session

USUAL_TURNS = 5


async def start(chat: Chat, typed: str) -> None:
    """`[TURNS] [AGENT]`. With neither, a run that was paused goes on."""
    words = typed.split()
    autonomous = chat.autonomous
    if words or not autonomous:
        has_count = words and words[0].removeprefix("-").isdecimal()
        turns = int(words.pop(0)[:9]) if has_count else USUAL_TURNS
        if len(words) > 1:
            raise DefinitionError("That is too much for /auto.", "Write /auto [TURNS] [AGENT].")
        autonomous = AutonomousRun(turns, Choice(words[0]).agent(chat.desk) if words else None)
    await chat.live.start_autonomous(await usable_session(chat), autonomous)
    chat.screen.transcript.follow()
    chat.readout.show()
