"""The explore page in a real browser. `make test-browser` runs these; `make test` does not."""

import pytest
from playwright.sync_api import expect

from shaderir.inspection.explorer import LineFigures
from tests.browser.chromium import chromium, readme_shader, write_page
from tests.transforms.large_programs import each, program


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(browser):
    """Any error in the page's script, and any request for anything but the page, fails the test."""
    page = browser.new_page(viewport={"width": 1280, "height": 600})
    faults = []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def rotate(tmp_path_factory):
    return write_page(tmp_path_factory.mktemp("rotate"), readme_shader())


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    """Over 6,000 rows of IR. safe-integers changes three far apart, on lines 4, 765 and 1526."""
    filler = each(760, "o[<i>] += x;")
    source = program(f"o[1] /= x;\n{filler}\no[2] /= x;\n{filler}\no[3] /= x;")
    return write_page(tmp_path_factory.mktemp("long"), source)


def choose_pass(page, name):
    page.click(f"#stages button:has-text('{name}')")


def chosen_lines(page):
    return set(page.eval_on_selector_all(".chosen", "rows => rows.map(row => Number(row.dataset.line))"))


def background(row):
    return row.evaluate("row => getComputedStyle(row).backgroundColor")


def test_stepping_shows_the_first_change_in_its_own_colours(page, rotate):
    page.set_viewport_size({"width": 1280, "height": 400})
    page.goto(rotate)
    choose_pass(page, "matrix-arithmetic")
    removed, added = page.locator("#ir .removed").first, page.locator("#ir .added").first
    colours = background(removed), background(added)
    page.goto(f"{rotate}#pass=0")
    page.uncheck("#fold")
    page.click('#source [data-line="7"]')
    for _ in range(20):
        if "matrix-arithmetic" not in page.inner_text("#stage-title"):
            page.keyboard.press("ArrowRight")
    expect(page.locator("#ir .removed.chosen").first).to_be_in_viewport(ratio=1)
    assert (removed.locator(".sign").inner_text(), added.locator(".sign").inner_text()) == ("-", "+")
    assert (background(removed), background(added)) == colours
    assert len({*colours, background(page.locator("#source .chosen"))}) == 3


def test_next_and_previous_change(page, long):
    page.goto(long)
    page.uncheck("#fold")
    choose_pass(page, "safe-integers")
    for action, number, line in [
        (None, 1, 4),
        ("n", 2, 765),
        ("#next", 3, 1526),
        ("n", 1, 4),
        ("p", 3, 1526),
    ]:
        if action:
            page.click(action) if action.startswith("#") else page.keyboard.press(action)
        expect(page.locator("#position")).to_have_text(f"{number} of 3")
        expect(page.locator(f'#ir .current[data-line="{line}"]')).to_be_in_viewport()


def test_the_change_to_the_chosen_line_is_shown_first(page, long):
    page.goto(f"{long}#line=765")
    expect(page.locator("#source .chosen")).to_be_in_viewport()
    choose_pass(page, "safe-integers")
    expect(page.locator("#position")).to_have_text("2 of 3")


def test_unchanged_runs_fold_and_open(page, long):
    page.goto(long)
    choose_pass(page, "safe-integers")
    assert page.locator("#ir .row").count() < 60
    folds = page.locator("#ir .fold")
    before = folds.count()
    folds.first.click()
    assert folds.count() == before - 1
    expect(page.locator("#ir")).to_contain_text("shaderir 1")
    page.click('#source [data-line="9"]')  # Its rows were in a fold.
    expect(page.locator("#ir .chosen").first).to_be_in_viewport()


def test_a_step_builds_only_the_rows_near_the_view(page, long):
    page.goto(long)
    page.uncheck("#fold")
    assert page.evaluate("ir.rows.length") > 6000
    for _ in range(4):
        page.keyboard.press("ArrowRight")
        assert page.locator("#ir .row").count() < 400
    page.eval_on_selector("#ir", "pane => pane.scrollTop = pane.scrollHeight")
    expect(page.locator('#ir [data-line="1526"]').first).to_be_attached()


def test_the_address_and_the_back_button_are_followed(page, rotate):
    page.goto(rotate)
    page.click('#source [data-line="7"]')
    choose_pass(page, "matrix-arithmetic")
    shared = page.url
    page.go_back()
    expect(page.locator("#stage-title")).to_have_text("IR as read")
    assert chosen_lines(page) == {7}
    page.go_back()
    expect(page.locator(".chosen")).to_have_count(0)
    page.evaluate("hash => { location.hash = hash }", shared.partition("#")[2])
    expect(page.locator("#stage-title")).to_have_text("IR after matrix-arithmetic")
    assert chosen_lines(page) == {7}
    page.evaluate("location.hash = 'pass=length&line=-3'")
    expect(page.locator("#stage-title")).to_have_text("IR as read")
    assert chosen_lines(page) == set()


def test_a_declaration_leads_to_its_spirv(page, rotate):
    page.goto(rotate)
    page.click('#source [data-line="2"]')
    texts = " ".join(page.locator("#spirv .chosen").all_inner_texts())
    assert "%points = OpVariable" in texts and "OpDecorate %points Binding 1" in texts


def test_a_second_row_of_the_line_keeps_the_marks_and_the_same_row_clears_them(page, rotate):
    page.goto(rotate)
    rows = page.locator('#ir [data-line="7"]')
    rows.nth(0).click()
    rows.nth(1).click()
    assert chosen_lines(page) == {7}
    rows.nth(1).click()
    assert chosen_lines(page) == set()


def test_lines_can_be_chosen_by_keyboard(page, rotate):
    page.goto(rotate)
    for key in ["ArrowDown"] * 7 + ["ArrowUp"]:
        page.keyboard.press(key)
    assert chosen_lines(page) == {6}
    page.focus("#ir")
    for _ in range(12):
        page.keyboard.press("ArrowDown")
    assert chosen_lines(page) == {7}
    page.keyboard.press("Escape")
    assert chosen_lines(page) == set()
    page.go_back()  # The whole walk was one step.
    page.go_back()
    assert "#" not in page.url


@pytest.mark.parametrize("width", [600, 1001, 1024])
def test_no_heading_covers_a_control(page, rotate, width):
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(rotate)
    choose_pass(page, "zero-workgroup-memory")
    on_top = """control => {
      const box = control.getBoundingClientRect();
      return document.elementFromPoint(box.right - 2, box.top + box.height / 2) === control;
    }"""
    assert all(page.eval_on_selector(control, on_top) for control in ("#changes", "#fold", "#next"))
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_profile_is_a_heat_map(page, tmp_path):
    figures = [
        LineFigures("runs", {6: 64_000, 7: 16_000}),
        LineFigures("idle lanes", {7: 0.75}, is_share=True),
    ]
    page.goto(write_page(tmp_path, readme_shader(), figures=figures))
    cold, hot, warm = (page.locator(f'#source [data-line="{line}"] .heat') for line in (5, 6, 7))
    assert [cell.inner_text() for cell in (cold, hot, warm)] == ["", "64K", "16K"]
    assert len({background(cell) for cell in (cold, hot, warm)}) == 3
    assert warm.get_attribute("title") == "runs: 16,000\nidle lanes: 75%"
    page.select_option("#figure", label="idle lanes")
    assert [cell.inner_text() for cell in (hot, warm)] == ["", "75%"]


def test_the_shaders_text_stays_text(page, tmp_path):
    comment = "// </script><img src=x onerror=\"document.title = 'broken'\">"
    page.goto(write_page(tmp_path, f"{comment}\n{readme_shader()}"))
    assert page.locator("#source .text").first.inner_text() == comment
    assert page.locator("img").count() == 0 and page.title().startswith("rotate.wgsl")
