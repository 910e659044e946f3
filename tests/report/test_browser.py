import shutil

import numpy as np
import pytest
from loans import loans
from playwright.sync_api import sync_playwright

import oddsmith as od

CHROMIUM = shutil.which("chromium")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
HOSTILE = "</script><script>document.title='run'</script><img src=x> $x$ \"'" + "W" * 200
ROWS, NEW = loans(), loans(900, seed=1)

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Open a model's report. Any error in the page, or any other request, fails the test."""
    page, path, trouble = browser.new_page(), tmp_path / "report.html", []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))

    def opened(fit, new):
        fit.report(path, new)
        page.goto(path.as_uri())
        return page

    yield opened
    page.close()
    assert not trouble


def shown(page):
    return [int(page.inner_text(f"#{cell}").replace(",", "")) for cell in ("tp", "fp", "fn", "tn")]


def counted(events, flagged):
    pairs = (events, flagged), (~events, flagged), (events, ~flagged), (~events, ~flagged)
    return [int(np.sum(actual & decided)) for actual, decided in pairs]


def test_the_slider_moves_the_counts_and_not_the_probabilities(show):
    fit = od.fit(ROWS, "status ~ age + income + home").set_threshold(0.41234)
    page, y, p = show(fit, NEW), NEW.status == "late", fit.predict_proba(NEW)
    bars = page.get_attribute("#event-bars", "d")
    assert shown(page) == counted(y, p >= 0.41234)
    page.fill("#threshold", "0.6")
    assert shown(page) == counted(y, p >= 0.6)
    page.press("#threshold", "Home")
    assert shown(page) == counted(y, p >= 0.001)
    page.fill("#cost-fp", "1")
    page.fill("#cost-fn", "4")
    assert page.input_value("#threshold") == page.inner_text("#threshold-value") == "0.2"
    _, fp, fn, _ = counted(y, p >= 0.2)
    assert shown(page) == counted(y, p >= 0.2)
    assert page.inner_text("#cost") == f"{(fp + 4 * fn) / len(y):.3g}"
    page.fill("#cost-fn", "-1")
    assert "above 0" in page.inner_text("#advice")
    assert shown(page) == counted(y, p >= 0.2)
    assert page.get_attribute("#event-bars", "d") == bars


def test_hostile_names_stay_text_on_a_narrow_page(show):
    rows = ROWS.drop(columns="status").rename(columns={"age": HOSTILE})
    rows = rows.replace({"own": HOSTILE, "c": HOSTILE})
    fit = od.fit(rows, target="grade")
    page = show(fit, rows)
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.title() == "A model of grade"
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    assert "</script><script>" in page.inner_text("#effects")
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    page.select_option("#class", "b")
    page.fill("#threshold", "0.4")
    p = fit.predict_proba(rows)[:, fit.classes.index("b")]
    assert shown(page) == counted(rows.grade == "b", p >= 0.4)
