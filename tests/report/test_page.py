"""The page, as a reader meets it in a browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from synshield.report.build import write_report

CHROMIUM = shutil.which("chromium")
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
TEXTS = [
    "a good film",
    "good at the start",
    "at the end it is good",
    "  two  spaces,\ta tab, a no-break\xa0space,\r\na new line, good\u200b \n",
    '😀 </script><!-- <img src=x onerror="document.title=1"> a good film',
]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="the report page needs chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def opened(browser, sweep, no_plots):
    """Return a function that writes the sweep's report and opens it."""
    context = browser.new_context(permissions=["clipboard-read"])
    errors = []

    def open_report():
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(write_report(sweep.folder).page.as_uri())
        return page

    yield open_report
    context.close()
    assert not errors


def copied(page):
    page.keyboard.press("ControlOrMeta+C")
    return page.evaluate("navigator.clipboard.readText()")


def select(locator):
    locator.evaluate("node => getSelection().selectAllChildren(node)")


def shown(page):
    """Return the state of every control, and the list."""
    return {
        **{name: page.input_value(f"#{name}") for name in ("run", "outcome", "search")},
        **{name: page.is_enabled(f"#{name}") for name in ("previous", "next")},
        "count": page.text_content("#count"),
        "list": page.locator("#list li").all_text_contents(),
    }


def test_a_copied_flip_is_exactly_the_adversarial_text(sweep, opened):
    for number, text in enumerate(TEXTS):
        sweep.victim(f"model {number}", [0], text=text)
    page = opened()
    for number, text in enumerate(TEXTS):
        page.select_option("#run", index=number)
        passage, flip = page.locator("#list p"), text.replace("good", "fine")
        drawn = "node => getComputedStyle(node, '::before').content"
        assert passage.locator("del").evaluate(drawn) == '"good"'
        for selected in (passage, page.locator("#list li")):
            select(selected)
            assert copied(page) == flip


def test_a_selection_by_mouse_never_holds_a_replaced_word(sweep, opened):
    sweep.add([0, 1], text="a good film")
    page = opened()
    first, last = page.locator("#list p").all()
    for passage in (first, last):
        passage.click(click_count=3, position={"x": 3, "y": 10})
        assert copied(page) == "a fine film"

    start, end = first.locator("del").bounding_box(), last.locator("ins").bounding_box()
    page.mouse.click(1, 300)
    page.mouse.move(start["x"] - 1, start["y"] + 8)
    page.mouse.down()
    page.mouse.move(end["x"] + end["width"] - 2, end["y"] + 8, steps=3)
    page.mouse.up()
    assert copied(page) == "fine film\na fine"

    page.keyboard.press("ControlOrMeta+A")
    assert "Accuracy under attack" in (everything := copied(page))
    assert "a fine film" in everything


@pytest.mark.parametrize("way", ["back", "reload", "back to a section"])
def test_the_controls_and_the_list_come_back_together(sweep, opened, way):
    sweep.add([0], n=30, text="a good film")
    sweep.add([1, 2], n=30, text="a good book", defense="sem")
    page = opened()
    page.select_option("#run", index=1)
    page.select_option("#outcome", "survived")
    page.fill("#search", "book")
    page.click("#next")
    before = shown(page)
    assert (before["count"], before["previous"]) == ("11–20 of 28", True)
    if way == "back to a section":
        page.click("nav >> text=Cost")
    if way == "reload":
        page.reload()
    else:
        page.goto((sweep.folder / "0/metrics.json").as_uri())
        page.go_back()
    assert shown(page) == before


def test_a_reload_of_a_report_with_fewer_runs_starts_at_the_first(sweep, opened):
    sweep.add([0], text="a good film")
    gone = sweep.add([0], text="a good book", defense="sem")
    page = opened()
    start = shown(page)
    page.select_option("#run", index=1)
    shutil.rmtree(gone)
    write_report(sweep.folder)
    page.reload()
    assert shown(page) == start


def test_many_examples_are_shown_a_page_at_a_time_and_as_text(sweep, opened):
    sweep.add(range(2_000), n=2_500, text=TEXTS[-1])
    page = opened()
    assert page.text_content("#count") == "1–10 of 2,000"
    assert page.text_content("#conditions") == "demo, 2,500 test texts, threat=papers"
    assert page.locator("#list p").count() == 10
    assert page.locator("#list img").count() == 0
