import pyte
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdesk import as_shown


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("".join(f"\r\x1b[Kpacking {n}%" for n in range(101)) + "\nok\n", "packing 100%\nok\n"),
        ("one  \rtwo\r", "two"),
        ("\x1b[1;38;5;9mfailed\x1b(B\x1b[m\x1b[?25h\r\n", "failed\r\n"),
        ("wait |\b/\b-\bdone", "wait done"),
        ("N\bNA\bA _\bx", "NA x"),
        ("top\na 1\nb 1\n\x1b[2Aa 2\nb 2\n\x1b[2Fa 3\x1b[Eb 3\n", "top\na 3\nb 3\n"),
        ("keep\nlong a\nlong b\n\x1b[2A\x1b[Jc\n", "keep\nc\n"),
        ("frame 1\nx\n\x1b[H\x1b[2J\x1b[3Jframe 2\n", "frame 2\n"),
        ("at \x1b7 1%\x1b8 9%", "at  9%"),
        ("\x1b]0;title\x07see \x1b]8;;https://example.com\x1b\\this\x1b]8;;\x1b\\", "see this"),
        ("\x1b]0;never closed\nnext\n", "\x1b]0;never closed\nnext\n"),
        ("1%\r9%\r\nrow\r\nrow\r\r\n", "9%\nrow\nrow\n"),
        ("\x1b[9A\b\ba\x1b[999999999Cb", "a".ljust(120) + "b"),
    ],
)
def test_only_the_last_state_is_left(printed, shown):
    assert as_shown(printed) == shown


def test_ordinary_text_is_the_same_object():
    text = "a\tb  \r\n\n\f\x00[31m é\n" * 3
    assert as_shown(text) is text


@pytest.mark.parametrize("body", ["row\n" * 5000, "x" * 50_000 + "\n", "x" * 50_000])
def test_nothing_is_lost_around_a_redraw(body):
    assert as_shown(f"1\r2\n{body}\x1b[K{body}\n3\n\x1b[A4\n") == f"2\n{body}{body}\n4\n"


MOVES = ["A", "2D", "C", "K", "1K", "2K", "3G", "F"]
PIECES = ["ab", "xyz", "\n", "\r", "\b", *(f"\x1b[{move}" for move in MOVES)]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_it_agrees_with_a_terminal_emulator(printed):
    screen = pyte.Screen(100, 25)
    pyte.Stream(screen).feed(printed.replace("\n", "\r\n"))
    ours, theirs = as_shown(printed).split("\n"), screen.display
    assert "\n".join(map(str.rstrip, ours)).rstrip() == "\n".join(map(str.rstrip, theirs)).rstrip()
