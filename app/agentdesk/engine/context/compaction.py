"""Where to cut a conversation that has outgrown its room.

A cut spoils the server's prompt cache, so each one frees much of the room.
"""

from agentdesk.domain.messages import Cut, MessageRole, SessionMessage, is_result
from agentdesk.engine.context.history import History
from agentdesk.engine.context.normalise import NormalisedHistory

_KEPT_SHARE = 0.25
"""Of the room, for the newest messages, which stay word for word."""
_OLD_SHARE = 0.35
"""Of the room. Older messages that take no more than this are not worth summarising."""
_RESULTS_SHARE = 0.5
_PRUNED_TOKENS = 30
_SHORTEST_RESULT = 200


class Compactor:
    """Chooses where to cut a history that has outgrown its room.

    `room` is what the messages may take, in estimated tokens.
    """

    def __init__(self, history: History, normalised: NormalisedHistory, room: float) -> None:
        self._history = history
        self._normalised = normalised
        self._room = room
        messages = [each for each in history.messages if each.depth in normalised.costs]
        place = self._first_kept(messages)
        self._old, self._kept = messages[:place], messages[place:]

    def next_cut(self, *, urgent: bool) -> Cut | None:
        """The mildest cut that helps. One that frees little is made only if it is `urgent`."""
        present = self._history.cut
        results = [each for each in self._old if is_result(each)]
        freed = sum(max(self._cost(each) - _PRUNED_TOKENS, 0) for each in results)
        left = self._normalised.tokens - sum(map(self._cost, self._kept)) - freed
        if left > self._room * _OLD_SHARE and (cut := self.summary()):
            return cut
        if freed > self._room / 10 and self._kept[0].depth > present.pruned:
            return Cut(start=present.start, pruned=self._kept[0].depth, summarised=False)
        if cut := self._shortening():
            return cut
        if not urgent or not self._kept:
            return None
        is_round = self._kept[0].role == MessageRole.ASSISTANT
        return self.summary() or (Cut(start=self._history.length) if is_round else None)

    def summary(self) -> Cut | None:
        if not self._old:
            return None
        return Cut(start=self._kept[0].depth, pruned=self._history.cut.pruned)

    def _first_kept(self, messages: list[SessionMessage]) -> int:
        """Never a result, which stays with its call; and a user's message, if one is in reach."""
        places: list[int] = []
        taken = 0
        for place in reversed(range(len(messages))):
            taken += self._cost(messages[place])
            if places and taken > self._room * _KEPT_SHARE:
                break
            if messages[place].role in (MessageRole.USER, MessageRole.ASSISTANT):
                places.append(place)
        asked = [place for place in places if messages[place].role == MessageRole.USER]
        return (asked or places or [0])[-1]

    def _shortening(self) -> Cut | None:
        """For when the newest results are too long by themselves."""
        results = [each for each in self._kept if is_result(each)]
        cost, present = sum(map(self._cost, results)), self._history.cut
        if not results or cost <= self._room * _RESULTS_SHARE:
            return None
        lengths = [len(self._normalised.text_of(each)) for each in results]
        share = self._room * _RESULTS_SHARE / cost
        limit = max(int(sum(lengths) * share / len(results)), _SHORTEST_RESULT)
        if limit > max(lengths) * 0.7:
            return None
        return Cut(start=present.start, pruned=results[0].depth, shortened=limit, summarised=False)

    def _cost(self, message: SessionMessage) -> int:
        return self._normalised.costs[message.depth]
