"""The page to label in, in a real browser, from its first case to `voirdire review read`."""

import json
import re
import shutil
from collections import Counter

import pytest
from playwright.sync_api import expect

import voirdire
from tests.analysis.inputs import both_orders
from tests.pipeline.test_review_page import read_csv, review
from tests.real.conftest import OFFLINE_FLAGS
from tests.report.pages import HOSTILE
from voirdire.errors import InputError

pytestmark = pytest.mark.real

MARKUP = " ".join(["</template></script>", *HOSTILE])
MARKDOWN = f"""**Bold** [run](javascript:document.title=1) [site](https://example.invalid/a)
![pixel](https://example.invalid/b.png) {"unbroken" * 40}

| left | right | {"wide | " * 30}
|:--|--:|{"---|" * 30}
| 1 | 2 |

```"><script>
{"code " * 60}
```

{MARKUP}"""


def write_page(folder, *options, name="sheet.html"):
    review(folder, "write", "--sheet", folder / name, *options)
    return folder / name


def pairs(folder, items=4, text=""):
    """The better response says so. It is that of `yak` on the odd items."""
    judgments = [row for k in range(items) for row in both_orders(k, "walrus", "yak", "zebra")]
    responses = [
        {"item": k, "model": model, "text": f"{('Poor', 'Good')[(k + n) % 2]} {k}.\n\n{text}"}
        for k in range(items)
        for n, model in enumerate(["yak", "zebra"])
    ]
    roles = "system", "user", "assistant", "tool", "user"
    messages = [{"role": role, "content": f"Said by {role}.\n\n{text}"} for role in roles]
    asked = [
        {"item": k, "messages": messages, "category": text or "Be brief."} for k in range(items)
    ]
    voirdire.analyze(judgments, responses=responses, items=asked, resamples=100, out=folder)
    return folder


def scored(folder, criteria, scores, text=""):
    rows = [
        {"item": k, "model": "yak", "judge": "walrus", "criterion": each, "score": scores[k % 2]}
        for k in range(3)
        for each in criteria
    ]
    responses = [{"item": k, "model": "yak", "text": f"Reply {k}.\n\n{text}"} for k in range(3)]
    items = [{"item": k, "prompt": f"Why?\n\n{text}"} for k in range(3)]
    voirdire.analyze(scores=rows, responses=responses, items=items, resamples=100, out=folder)
    return folder


@pytest.fixture
def context(browser):
    """One browser profile. No page in it may make a request, log a message or fail."""
    context, events = browser.new_context(offline=True), []
    context.on("request", lambda r: r.url.startswith(("file:", "blob:")) or events.append(r.url))
    context.on("console", lambda message: events.append(message.text))
    context.on("weberror", lambda error: events.append(error.error))
    yield context
    context.close()
    assert events == []


def start(context, file, name=None, width=1280):
    """Open the page in a new tab, and give a name or else go on as the first person."""
    page = context.new_page()
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(file.as_uri())
    # Chromium may drop keys that are pressed before a page's first frame.
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    if name:
        page.fill("#name", name)
    page.keyboard.press("Enter")
    expect(page.locator("#work")).to_be_visible()
    return page


def better_side(page):
    return "ab"["Good" in page.locator(".response").last.inner_text()]


def item_shown(page):
    return re.search(r"Reply (\d)", page.inner_text(".response"))[1]


def save(page, path, keys="s"):
    with page.expect_download() as download:
        page.keyboard.press(keys)
    download.value.save_as(path)
    return path


def read(folder, *files):
    (labels := folder / "labels.csv").unlink(missing_ok=True)
    review(folder, "read", *files, "--labels", labels)
    return read_csv(labels)


def test_pairs_by_keyboard_through_a_reload_and_a_closed_tab(context, tmp_path):
    page = start(context, file := write_page(pairs(tmp_path)), "Ada")
    assert page.locator(".turn > h3").all_inner_texts()[:3] == ["System", "User", "Assistant"]
    page.keyboard.type("nNot a tab\n")
    page.keyboard.press("t")
    page.keyboard.press(better_side(page))
    page.reload()
    assert page.inner_text("header").split()[1:7] == ["Pair", "3", "of", "4", "→", "2"]
    page.close()

    page = start(context, file)
    for _ in range(2):
        page.keyboard.press(better_side(page))
    assert page.inner_text("#outcome") == "All are labelled"
    for _ in range(4):
        page.keyboard.press("ArrowLeft")
    assert page.locator("[aria-pressed=true]").get_attribute("value") == "tie"
    assert page.input_value("#note") == "Not a tab"
    page.keyboard.press(better_side(page))

    labels = read(tmp_path, save(page, tmp_path / "ada.json", "Control+s"))
    winners = {row["item"]: row[row["winner"]] for row in labels}
    assert winners == {"0": "zebra", "1": "yak", "2": "zebra", "3": "yak"}
    report = voirdire.analyze(
        data=tmp_path / "labels.csv", judgments=both_orders(0, "j", "yak", "zebra"), resamples=100
    )
    assert report.datasets[0].has_oracle


def test_answers_outlast_the_browser(browser, tmp_path):
    file, options = write_page(pairs(tmp_path)), {"executable_path": shutil.which("chromium")}
    for name, labelled in ("Ada", 1), (None, 2):
        with browser.browser_type.launch_persistent_context(
            tmp_path / "profile", args=OFFLINE_FLAGS, offline=True, **options
        ) as profile:
            page = start(profile, file, name)
            page.keyboard.press("a")
            assert page.inner_text("#count") == f"{labelled} labelled"


def test_two_tabs_two_sheets_and_two_people_keep_their_own_answers(context, tmp_path):
    file = write_page(pairs(tmp_path))
    one, two = start(context, file, "Ada"), start(context, file, "ada")
    bob = start(context, file, "Bob")
    other = start(context, write_page(tmp_path, "--random", 3, name="other.html"), "Ada")
    one.keyboard.press("a")
    early = save(one, tmp_path / "early.json")
    two.keyboard.press("ArrowRight")
    expect(two.locator("#place")).to_contain_text("2 of 4")
    two.keyboard.press("a")
    for tab in two, one:
        expect(tab.locator("#count")).to_have_text("2 labelled", timeout=30_000)
    bob.keyboard.type("bbb")
    assert other.inner_text("#count") == "0 labelled"
    other.keyboard.type("ttt")
    one.reload()
    assert one.inner_text("#person") == "Ada"
    one.keyboard.press("ArrowLeft")
    one.keyboard.press("x")

    files = save(one, tmp_path / "ada.json"), save(bob, tmp_path / "bob.json"), early
    labels = Counter((row["annotator"], row["winner"]) for row in read(tmp_path, *files))
    assert labels == {("Ada", "first"): 1, ("Bob", "second"): 3}
    one.click("#leave")
    assert one.locator("#people button").all_inner_texts() == [
        "Continue as Ada: 1 of 4 labelled",
        "Continue as Bob: 3 of 4 labelled",
    ]


def test_a_held_key_and_a_double_click_label_one_case(context, tmp_path):
    page = start(context, write_page(pairs(tmp_path)), "Ada")
    for _ in range(3):
        page.keyboard.down("a")
    page.dblclick("[value=B]")
    assert page.inner_text("#count") == "2 labelled"


def test_criteria_by_keyboard_and_by_touch(context, tmp_path):
    file = write_page(scored(tmp_path, ["accurate", "polite"], (0, 1)))
    page, order = start(context, file, "Ada"), []
    order.append(item_shown(page))
    page.keyboard.type("pfp")
    page.reload()
    order.append(item_shown(page))
    assert page.inner_text(".question.active b") == "polite"
    page.keyboard.type("kf")
    page.close()

    page = start(context, file, width=390)
    page.get_by_role("group", name="polite").get_by_role("button", name="Pass").click()
    assert page.inner_text("#count") == "2 labelled"
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(saved := tmp_path / download.value.suggested_filename)
    assert {(r["item"], r["criterion"]): r["score"] for r in read(tmp_path, saved)} == {
        (order[0], "accurate"): "pass",
        (order[0], "polite"): "fail",
        (order[1], "accurate"): "fail",
        (order[1], "polite"): "pass",
    }


@pytest.mark.parametrize(
    ("ends", "keys", "scores"),
    [
        ((1, 10), "0t19", [10, 1, 9]),
        ((0, 10), "0t1", [0, 10, 1]),
        ((0, 100), "150\n\b\n0\n62,5\n", [15, 0, 62.5]),
    ],
)
def test_scores_on_a_scale(context, tmp_path, ends, keys, scores):
    page = start(context, write_page(scored(tmp_path, [None], ends)), "Ada")
    for key in keys:
        page.keyboard.press({"\n": "Enter", "\b": "Backspace"}.get(key, key))
    saved, order = save(page, tmp_path / "ada.json"), []
    for _ in scores:
        page.click("#back")
        order.insert(0, item_shown(page))
    labels = {row["item"]: float(row["score"]) for row in read(tmp_path, saved)}
    assert [labels[item] for item in order] == scores


@pytest.mark.parametrize(
    ("subject", "width"), [("pairs", 390), ("criteria", 390), ("criteria", 1280)]
)
def test_markup_stays_text_and_everything_fits(context, tmp_path, subject, width):
    if subject == "pairs":
        file = write_page(pairs(tmp_path, 1, MARKDOWN), "--show", "category")
    else:
        file = write_page(scored(tmp_path, [MARKUP, "__proto__"], (0, 10), MARKDOWN))
    page = start(context, file, HOSTILE[1], width)
    assert page.title().startswith("Label ")
    assert page.inner_text("#person") == HOSTILE[1]
    assert page.locator("a, img, #escaped, [onerror], [onmouseover], [style]").count() == 0
    assert page.locator("script").count() == 2
    for text in page.locator("#case .formatted").all():
        assert text.locator("strong").inner_text() == "Bold"
        assert text.locator("td").count() == 32
        assert HOSTILE[1] in text.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    for button in page.locator("header button, .choices button").all():
        box = button.bounding_box()
        assert 0 <= box["x"] <= width - box["width"]
    page.keyboard.press("m")
    assert page.locator(".response .plain").first.inner_text().endswith(MARKDOWN)

    page.keyboard.type(f"n{HOSTILE[2]}\n" + ("a" if subject == "pairs" else "37"))
    labels = read(tmp_path, saved := save(page, tmp_path / "saved.json"))
    assert json.loads(saved.read_text(encoding="utf-8"))[0]["notes"] == HOSTILE[2]
    assert {row["annotator"] for row in labels} == {HOSTILE[1]}
    assert subject == "pairs" or {row["criterion"] for row in labels} == {MARKUP, "__proto__"}


def test_the_policy_blocks_what_escaping_might_miss(show, tmp_path):
    html = write_page(pairs(tmp_path)).read_text(encoding="utf-8")
    page = show(html.replace("</body>", "<script>document.title = 'ran'</script></body>"))
    assert page.title() == "Label 4 pairs"
    assert "Content Security Policy" in page.events[0]


def test_without_storage_the_page_says_so_and_goes_on_from_a_saved_file(context, tmp_path):
    context.add_init_script(
        "Object.defineProperty(window, 'localStorage', "
        "{ get() { throw new DOMException('denied', 'SecurityError'); } })"
    )
    page = start(context, file := write_page(pairs(tmp_path)), "Ada")
    expect(page.get_by_role("alert")).to_contain_text("not keeping your answers")
    page.keyboard.type("ab")
    with page.expect_event("dialog") as dialog:
        page.close(run_before_unload=True)
    assert dialog.value.type == "beforeunload"
    dialog.value.dismiss()
    saved = save(page, tmp_path / "ada.json")

    page = context.new_page()
    page.goto(file.as_uri())
    page.set_input_files("#file", saved)
    expect(page.locator("#place")).to_have_text("Pair 3 of 4")
    page.keyboard.press("t")
    labels = read(tmp_path, saved, save(page, tmp_path / "later.json"))
    assert sorted(row["winner"] for row in labels) == ["first", "second", "tie"]


def test_a_file_from_another_sheet_is_refused_by_the_page_and_the_command(context, tmp_path):
    page = start(context, write_page(scored(tmp_path / "other", [None], (0, 1))), "Ada")
    page.keyboard.press("p")
    saved = save(page, tmp_path / "ada.json")
    page.goto(write_page(pairs(tmp_path / "out")).as_uri())
    page.set_input_files("#file", saved)
    expect(page.get_by_role("alert")).to_contain_text("ada.json was saved from another sheet")
    with pytest.raises(InputError, match="saved from another sheet"):
        read(tmp_path / "out", saved)
