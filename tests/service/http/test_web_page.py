"""The page at `/`, in real Chromium."""

import json
import signal
import subprocess

import pytest
from literature import MARKUP, generate_ecology_csv, parse_table
from papers import IRRIGATION, SEGMENTATION
from playwright.sync_api import expect
from processes import build_environment, read_metric, start_server, wait_until
from thesaurus import ABSTRACT, TITLE, write_vocabulary

from keyphrase.model import Paper

pytestmark = pytest.mark.system


def fill_paper(page, paper):
    page.get_by_label("Title").fill(paper.title)
    page.get_by_label("Abstract").fill(paper.abstract)


def submit_paper(page, paper=None, status="Ticked"):
    if paper:
        fill_paper(page, paper)
    page.get_by_role("button", name="Find keyphrases").click()
    expect(page.get_by_role("status")).to_contain_text(status, timeout=20_000)


def copy_from_page(page, button="Copy list"):
    page.get_by_role("button", name=button).press("Enter")
    expect(page.get_by_role("status")).to_have_text("Copied.")
    return page.evaluate("navigator.clipboard.readText()")


def get_checked_phrases(page):
    return page.locator("aside label:has(:checked)").all_inner_texts()


def test_choosing_five_copies_five_after_unchecking(open_page, save_screenshot, client):
    page = open_page(client)
    page.get_by_label("How many").select_option("5")
    page.get_by_label("Example").select_option("Medicine")
    expect(page.locator("mark").filter(has_text="type 2 diabetes").first).to_be_visible()
    save_screenshot(page, "page.png")
    unchecked, *remaining = first = copy_from_page(page).split("; ")
    assert len(first) == 5 and set(first) == set(get_checked_phrases(page))
    page.get_by_label(unchecked, exact=True).uncheck()
    second = copy_from_page(page).split("; ")
    assert len(second) == 5 and second[:4] == remaining and unchecked not in second


def test_a_word_hyphenated_across_a_titles_lines_is_joined(open_page, client):
    page = open_page(client)
    page.evaluate("navigator.clipboard.writeText('Graph cuts for image segmen-\\ntation')")
    page.get_by_label("Title").press("Control+V")
    page.keyboard.press("Enter")
    expect(page.get_by_label("image segmentation", exact=True)).to_be_checked()


def test_an_example_replaces_the_users_text_only_after_confirmation_and_can_be_undone(
    open_page, client
):
    fill_paper(page := open_page(client), Paper("My own", "Owls hunt."))
    for _ in range(4):
        page.keyboard.press("Tab")
        page.keyboard.press("ArrowDown")
    expect(page.get_by_label("Example")).not_to_have_value("")
    expect(page.get_by_label("Abstract")).to_have_value("Owls hunt.")
    page.get_by_role("button", name="Replace my text").click()
    expect(page.get_by_label("Abstract")).not_to_have_value("Owls hunt.")
    page.get_by_role("button", name="Put my text back").click()
    expect(page.get_by_label("Abstract")).to_have_value("Owls hunt.")


def test_copying_after_an_edit_uses_the_new_papers_phrases(open_page, client):
    submit_paper(page := open_page(client), SEGMENTATION)
    fill_paper(page, IRRIGATION)
    phrases = copy_from_page(page).lower()
    assert "irrigation" in phrases and "graph" not in phrases


def test_the_text_persists_across_navigation_and_reload(open_page, client):
    fill_paper(page := open_page(client), SEGMENTATION)
    page.get_by_role("link", name="API").click()
    page.wait_for_url("**/docs")
    for navigate in (page.go_back, page.reload):
        navigate()
        expect(page.get_by_label("Title")).to_have_value(SEGMENTATION.title)
        expect(page.get_by_label("Abstract")).to_have_value(SEGMENTATION.abstract)


def test_overlapping_phrases_and_subscripts_are_marked_whole(open_page, client):
    title = "🙂 Thin film solar cells on TiO<sub>2</sub>"
    spans = {"thin film solar": (2, 17), "solar cells": (12, 23), "film": (7, 11), "TiO2": (27, 36)}
    present = [
        {
            "text": text,
            "key": text,
            "score": 0.5,
            "spans": [{"field": "title", "start": start, "end": end}],
        }
        for text, (start, end) in spans.items()
    ]
    page, result = open_page(client), {"present": present, "absent": [], "warnings": []}
    page.route("**/keyphrases", lambda route: route.fulfill(json=result))
    submit_paper(page, Paper(title))
    expect(page.locator("mark")).to_have_text(["Thin film solar cells", "TiO2"])
    expect(page.locator("mark sub")).to_have_text("2")
    expect(page.locator("#marked-title")).to_have_text("🙂 Thin film solar cells on TiO2")


def test_by_keyboard_with_a_key_pasted_markup_stays_text_and_curl_works(open_page):
    abstract = "🙂 Graph cuts <img src=x onerror=fail()> beat 'older' graph cuts $(exit 1)."
    with start_server("--threads", 1, KEYPHRASE_API_KEY="sesame") as client:
        page = open_page(client)
        for text in ("", "Graph cuts", abstract):  # the link, the title, the abstract
            page.keyboard.press("Tab")
            page.keyboard.insert_text(text)
        page.keyboard.press("Control+Enter")
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type("“sesame”\n")
        expect(page.get_by_role("status")).to_contain_text("has quotes")
        page.get_by_label("API key").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.locator("#marked-abstract")).to_have_text(abstract)
        assert page.locator("img").count() == 0
        marked = page.locator("#marked-abstract mark").all_inner_texts()
        assert (marked[0], marked.count("graph cuts")) == ("Graph cuts", 1)
        command = copy_from_page(page, "Copy curl command")
        assert "sesame" not in command
        variables = build_environment(KEYPHRASE_API_KEY="sesame", no_proxy="127.0.0.1")
        result = json.loads(subprocess.check_output(command, shell=True, env=variables))
        assert result["present"][0]["text"] == "Graph cuts"


def test_a_proxy_error_and_a_hanging_or_stopped_server_get_readable_messages(open_page):
    with start_server("--threads", 1) as client:
        submit_paper(page := open_page(client), status="both missing or empty")
        page.route("**/keyphrases", lambda route: route.fulfill(status=502, body="<h1>Bad</h1>"))
        submit_paper(page, SEGMENTATION, "(status 502). Try again")
        page.unroute("**/keyphrases")
        client.process.send_signal(signal.SIGSTOP)
        try:
            submit_paper(page, status="has stopped answering. Try again")
        finally:
            client.process.send_signal(signal.SIGCONT)
    submit_paper(page, status="cannot be reached. Check your connection")


def test_on_a_phone_the_lists_and_copied_are_in_view(open_page, save_screenshot, client):
    page = open_page(client, width=360)
    submit_paper(page, Paper(SEGMENTATION.title, SEGMENTATION.abstract * 8))
    expect(page.locator("#present li").first).to_be_in_viewport()
    save_screenshot(page, "page-360.png")
    copy_from_page(page)
    expect(page.get_by_role("status")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_warning_is_highlighted_and_a_denied_or_empty_copy_is_reported(open_page, client):
    russian = "Мы изучаем влияние изменения климата на водные ресурсы горных рек и озёр. " * 3
    submit_paper(page := open_page(client), Paper(abstract=russian))
    expect(page.locator("#warnings li")).to_have_css("border-left-style", "solid")
    submit_paper(page, SEGMENTATION)
    page.evaluate("() => { navigator.clipboard.writeText = () => Promise.reject(new Error()); }")
    page.get_by_role("button", name="Copy list").click()
    expect(page.get_by_role("status")).to_contain_text("refused to copy")
    for phrase in get_checked_phrases(page):
        page.get_by_label(phrase, exact=True).uncheck()
    page.get_by_role("button", name="Copy list").click()
    expect(page.get_by_role("status")).to_contain_text("nothing was copied")


def test_a_file_goes_from_upload_to_download_and_its_report_opens(
    open_page, save_screenshot, client
):
    page = open_page(client)
    file = {"name": "scopus.csv", "mimeType": "text/csv", "buffer": generate_ecology_csv().encode()}
    page.get_by_label("Files").set_input_files(file)
    expect(page.get_by_role("progressbar")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    save_screenshot(page, "page-file.png")
    rows = parse_table(download.value.path().read_bytes())
    assert download.value.suggested_filename == "scopus-keyphrases.csv"
    assert len(rows) == 82 and "red fox" in rows[0]["present_keyphrases"]
    assert rows[-2]["Title"] == MARKUP and rows[-1]["Title"].startswith("'=")
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Open the report").click()
    expect(popup.value.locator("#map")).to_contain_text("red fox", timeout=20_000)


def test_a_dropped_file_shows_progress_and_can_be_cancelled_or_rejected(open_page, client):
    def drop_file(name, text):
        script = (
            "([n, t]) => { const d = new DataTransfer(); d.items.add(new File([t], n)); return d; }"
        )
        page.dispatch_event(
            "h1", "drop", {"dataTransfer": page.evaluate_handle(script, [name, text])}
        )

    page, disconnection_count = (
        open_page(client),
        read_metric(client, "keyphrase_refusals_total", reason="client_left"),
    )
    drop_file("many.csv", "title,abstract\n" + f'Owls,"{SEGMENTATION.abstract}"\n' * 30_000)
    expect(page.locator("#file-status")).to_contain_text("of 30,000 records", timeout=20_000)
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#file-status")).to_have_text("Cancelled.")
    wait_until(
        lambda: (
            read_metric(client, "keyphrase_refusals_total", reason="client_left")
            > disconnection_count
        )
    )
    drop_file("photo.png", "\0" * 99)
    expect(page.locator("#file-status")).to_contain_text("export the records", timeout=20_000)


def test_a_servers_vocabulary_is_offered_for_a_paper_and_for_a_file(open_page, client, tmp_path):
    expect(open_page(client).get_by_label("Vocabulary")).to_be_hidden()
    vocabulary = f"health={write_vocabulary(tmp_path)}"
    with start_server("--threads", 1, "--vocabulary", vocabulary) as vocabulary_client:
        (page := open_page(vocabulary_client)).get_by_label("Vocabulary").select_option("health")
        submit_paper(page, Paper(TITLE, ABSTRACT))
        assert "Myocardial Infarction" in copy_from_page(page, "Copy subjects")
        (tmp_path / "a.ris").write_text(f"TY  - JOUR\nTI  - {TITLE}\nAB  - {ABSTRACT}\nER  -\n")
        page.get_by_label("Files").set_input_files(tmp_path / "a.ris")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        assert "KW  - Myocardial Infarction" in download.value.path().read_text()


def test_the_language_of_every_example_is_detected(open_page, client):
    page = open_page(client)
    names = {"Français": "French", "Español": "Spanish", "Português": "Portuguese"}
    for example, language in (names | {"Deutsch": "German", "Medicine": "English"}).items():
        page.get_by_label("Example").select_option(example)
        expect(page.get_by_role("status")).to_contain_text(f"Read in {language}.")
