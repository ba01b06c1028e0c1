"""The report as Chromium shows it."""

from itertools import pairwise

import pytest
from msgspec.structs import replace

pytestmark = pytest.mark.xdist_group("browser")

MARKUP = ' </title></pre></svg><script>document.title="x"</script><img src=x.png>"\'&amp;{{ 7*7 }}' + "W" * 90
CONTRASTS = """() => {
    const light = colour => {
        const [r, g, b] = colour.match(/[\\d.]+/g).map(v => ((v / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const paper = light(getComputedStyle(document.documentElement).backgroundColor);
    const inks = [...document.body.querySelectorAll('*')].map(each => light(getComputedStyle(each).color));
    return [paper, Math.min(...inks.map(ink => Math.max(ink / paper, paper / ink)))];
}"""


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report as a file, and afterwards checks that it asked for nothing and broke no policy."""
    pages, requests, messages = [], [], []

    def show(content, width=1200, name="report.html", **options):
        (tmp_path / name).write_text(content, encoding="utf-8")
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}, **options))
        page.on("request", lambda request: requests.append(request.url.rpartition("/")[2]))
        page.on("console", lambda message: messages.append(message.text))
        page.goto((tmp_path / name).as_uri())
        return page

    yield show
    for page in pages:
        page.close()
    assert len(requests) == len(pages)
    assert messages == []


def boxes(page, selector):
    return page.locator(selector).evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().toJSON())"
    )


@pytest.mark.parametrize(
    ("width", "word"), [(320, ""), (320, MARKUP), (900, MARKUP), (1280, "")], ids=range(4)
)
def test_forty_components_fit_the_screen(made, show, width, word):
    page = show(made(word).whole().render(), width)
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    assert page.locator("#effects tbody tr").count() == page.locator(".node").count() == 40
    assert page.evaluate("document.documentElement.scrollWidth") == width
    ticks, labels = boxes(page, "#effects thead text:not(.side)"), boxes(page, ".node text")
    neighbours = [*pairwise(ticks), *zip(labels[::2], labels[1::2], strict=True)]
    assert all(left["right"] < right["left"] for left, right in neighbours if right["width"])


@pytest.mark.parametrize("width", [375, 1280])
def test_small_effects_stay_legible_beside_one_forty_times_their_size(made, show, width):
    page = show(made().whole().render(), width)
    band, whiskers = boxes(page, "#effects rect.tolerance")[0], boxes(page, "#effects .whisker")
    marks = [box["x"] + box["width"] / 2 for box in boxes(page, "#effects .plot .mark")]
    assert band["width"] > 50
    assert min(whisker["width"] for whisker in whiskers[5:]) > 14
    assert marks[0] < marks[1] < marks[2] < marks[4] < marks[5] < band["left"] < band["right"] < marks[3]


def test_it_opens_with_the_changed_experiment_then_the_conclusion_then_the_plot(made, show):
    page = show(made().whole().render())
    warning, headline, plot = (boxes(page, each)[0] for each in (".warning", "h1", "#effects tbody tr"))
    assert warning["bottom"] <= headline["top"] < plot["bottom"] < 800
    assert page.inner_text(".warning") == "Experiment changed. Training stops at step 2,000."
    assert page.locator("#effects tbody a").first.inner_text() in page.inner_text("h1")
    sections = [section.get_attribute("id") for section in page.locator("section").all()]
    assert sections == ["effects", "baseline", "graph", "findings", "pairs", "doses", "slim", "timeline"]


def test_a_finding_opens_from_the_plot_without_javascript(made, show):
    page = show(made().whole(8).render(), java_script_enabled=False)
    added = page.locator("#finding-3 ins")
    assert not added.is_visible()
    page.locator("#effects tbody a").nth(2).click()
    added.wait_for()
    assert added.inner_text() == "+        x = self.block(x)"
    assert page.locator("#finding-3 .seeds li").count() == 5


def test_a_claim_within_a_trifle_of_one_seed_is_drawn_beside_it(made, show):
    study = made().reproduced().patched(3)
    study.baseline = replace(study.baseline, mean=81.499, sd=None, values={0: 81.499})
    page = show(study.ranked().render())
    seed, claim = (boxes(page, f"#baseline {each}")[0] for each in ("circle", ".claim"))
    assert claim["left"] < seed["left"] < claim["right"]


def test_markup_stays_text(made, show):
    clean, page = show(made().whole(8).render()), show(made(MARKUP).whole(8).render())
    elements = "[...document.querySelectorAll('*')].map(each => each.tagName + each.getAttributeNames())"
    assert page.evaluate(elements) == clean.evaluate(elements)
    assert page.title() == f"fusion-net{MARKUP} · Knockout"
    assert page.locator("#finding-1 del").text_content().endswith(MARKUP)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_contrast_and_verdicts_have_shapes(made, show, scheme):
    page = show(made().whole(8).render(), color_scheme=scheme)
    paper, least = page.evaluate(CONTRASTS)
    assert (paper > 0.5) == (scheme == "light")
    assert least >= 4.5
    assert len({mark.get_attribute("d") for mark in page.locator(".meanings .mark").all()}) == 6


def test_print_is_light_and_shows_what_is_folded(made, show):
    page = show(made().whole(8).render(), color_scheme="dark")
    page.emulate_media(media="print")
    assert page.evaluate(CONTRASTS)[0] > 0.5
    assert page.locator("#finding-3 ins").evaluate("each => each.checkVisibility()")


@pytest.mark.parametrize("word", ["", MARKUP], ids=["plain", "markup"])
def test_the_svg_holds_all_its_text(made, show, word):
    page = show(made(word).whole().render("svg"), name="forest.svg")
    (frame,), texts = boxes(page, "svg"), boxes(page, "text")
    assert len(texts) > 160
    assert all(0 <= text["left"] <= text["right"] <= frame["right"] for text in texts)
    assert all(text["bottom"] <= frame["bottom"] for text in texts)
