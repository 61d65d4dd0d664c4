from hypothesis import given
from hypothesis import strategies as st
from textual.app import App

from agentdesk.ui.pager.code import highlight
from agentdesk.ui.pager.code_view import CodeView
from agentdesk.ui.pager.listing import Listing
from tests.support.properties import examples


class Viewer(App):
    def compose(self):
        yield CodeView()


def shown(view):
    return [view.render_line(y).text.rstrip(" ▐") for y in range(view.size.height)]


def test_a_diff_is_coloured_by_line():
    added, removed = highlight("+new\n-old", "diff")
    assert (added.spans[0][:2], removed.spans[0][:2]) == (("+new", "success"), ("-old", "error"))


def test_an_unknown_language_is_plain_and_printable():
    assert [line.text for line in highlight("a\x1b[0m\n\tb", "nonesuch")] == ["a␛[0m", "    b"]


@examples(60)
@given(
    st.lists(st.tuples(st.sampled_from("x \n北"), st.sampled_from([1, 2, 2046, 2048])), max_size=5)
)
def test_a_listing_shows_every_character_once(runs):
    text = "".join(char * count for char, count in runs)
    listing = Listing(text, "text")
    lines = [line for block in range(len(listing)) for line in listing.lines(block, 50)]
    copied = "".join(line.joint + line.text[line.margin :] for line in lines)
    assert copied[1:] == text.removesuffix("\n")


async def test_both_ends_of_a_huge_output_can_be_reached():
    async with Viewer().run_test(size=(30, 6)) as pilot:
        view = pilot.app.query_one(CodeView)
        view.set_blocks([("Command", "a" * 30, "bash"), ("", "row\n" * 5_000_000 + "last", "text")])
        assert shown(view)[:5] == ["Command", "  " + "a" * 25, "↪ aaaaa", "", "  row"]
        assert not view.at_end
        await pilot.press("end")
        assert shown(view)[-1] == "  last"
        assert view.at_end


async def test_growing_output_is_followed_only_from_its_end():
    async with Viewer().run_test(size=(30, 4)) as pilot:
        view = pilot.app.query_one(CodeView)

        def grow(count):
            view.set_blocks([("", "\n".join(map(str, range(count))), "text")], keep_position=True)
            return shown(view)[-1].strip()

        assert grow(20) == "19"
        await pilot.press("up")
        assert grow(30) == "18"


async def test_an_automatic_height_fits_the_text_inside_a_border():
    async with Viewer().run_test(size=(30, 20)) as pilot:
        view = pilot.app.query_one(CodeView)
        view.set_styles("height: auto; border: round red;")
        view.set_blocks([("", "a\nb\nc", "text")])
        await pilot.pause()
        assert shown(view) == ["  a", "  b", "  c"]
        assert view.render_lines(view.outer_size.region)[1].text.startswith("│  a")
