"""`keyphrase report`, its exports, and the report in real Chromium."""

import json

import pytest
from literature import FORMULA, MARKUP, generate_ecology_csv, parse_table
from playwright.sync_api import expect
from processes import run_keyphrase

OUTPUTS = "report.html", "topics.csv", "thesaurus.txt", "network.json"
DUPLICATE_RIS = (
    "TY  - JOUR\nTI  - Abundance of red fox at site 0\nDO  - 10.1234/eco.0\nKW  - mange\nER  -\n"
)


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    report_directory = tmp_path_factory.mktemp("report")
    (report_directory / "scopus.csv").write_text(generate_ecology_csv())
    (report_directory / "duplicate.ris").write_text(DUPLICATE_RIS)
    outputs = (part for name in OUTPUTS for part in ("-o", name))
    run_keyphrase(
        "report", "scopus.csv", "duplicate.ris", *outputs, "--threads", 1, cwd=report_directory
    )
    return report_directory


def open_report(visit, path, width=1400):
    page = visit(path, width)
    page.wait_for_selector("main[aria-busy=false]")
    return page


def test_the_table_has_one_row_per_topic_in_descending_frequency(report_directory):
    rows = parse_table((report_directory / "topics.csv").read_bytes())
    counts, by_name = [int(row["papers"]) for row in rows], {row["topic"]: row for row in rows}
    assert counts == sorted(counts, reverse=True)
    traps = next(row for row in rows if "camera trapping" in row["spellings"].split(";"))
    assert (traps["papers"], traps["from_own_keywords"], traps["trend"]) == ("42", "42", "rising")
    assert (by_name["red fox"]["papers"], by_name["red fox"]["trend"]) == ("20", "")
    assert by_name["mange"]["papers"] == "1"


def test_exports_escape_formulas(report_directory):
    rows = parse_table((report_directory / "topics.csv").read_bytes())
    rows += parse_table((report_directory / "thesaurus.txt").read_bytes(), "\t")
    cells = [part for row in rows for cell in row.values() for part in cell.split(";")]
    assert cells.count(f"'{FORMULA}") == 3
    assert not any(cell.startswith("=") for cell in cells)


def test_the_network_has_only_the_fields_that_vosviewer_defines(report_directory):
    network = json.loads((report_directory / "network.json").read_text())["network"]
    assert network["links"]
    ids = {item["id"] for item in network["items"]}
    for item in network["items"]:
        assert item.keys() == {"id", "label", "x", "y", "cluster", "weights", "scores"}
        assert 1 <= item["cluster"] <= 1000
    assert FORMULA in [item["label"] for item in network["items"]]
    assert all(
        {link["source_id"], link["target_id"]} <= ids and link["strength"]
        for link in network["links"]
    )


def test_a_thesaurus_is_applied_and_an_invalid_record_is_reported(report_directory, tmp_path):
    (thesaurus := tmp_path / "fixes.txt").write_text("label\treplace by\nred fox\tVulpes vulpes\n")
    (invalid_file := tmp_path / "bad.jsonl").write_text('{"title": "", "abstract": ""}\n')
    arguments = (
        report_directory / "scopus.csv",
        invalid_file,
        "--thesaurus",
        thesaurus,
        "--threads",
        1,
        "-o",
    )
    process = run_keyphrase("report", *arguments, tmp_path / "topics.csv", check=False)
    assert process.returncode == 1 and "1 of 83 records have errors" in process.stderr
    assert b"\nVulpes vulpes,20," in (tmp_path / "topics.csv").read_bytes()
    run_keyphrase("generate", *arguments, tmp_path / "tagged.csv", check=False)
    first = parse_table((tmp_path / "tagged.csv").read_bytes())[0]
    assert "Vulpes vulpes" in first["present_keyphrases"].split("; ")


@pytest.mark.parametrize(("output", "cause"), [("a.pdf", "suffix"), ("scopus.csv", "is an input")])
def test_an_invalid_output_is_rejected(report_directory, output, cause):
    assert (
        cause
        in run_keyphrase(
            "report", "scopus.csv", "-o", output, cwd=report_directory, check=False
        ).stderr
    )


@pytest.mark.system
@pytest.mark.parametrize("width", [1400, 360])
def test_the_report_shows_topics_years_trends_and_a_map(
    open_page, save_screenshot, report_directory, width
):
    page = open_report(open_page, report_directory / "report.html", width)
    save_screenshot(page, f"report-{width}.png")
    expect(page.locator("header")).to_contain_text("82 papers from 2005 to 2020")
    expect(page.locator("header")).to_contain_text("1 duplicate record")
    expect(page.locator("#rising")).to_contain_text("camera", ignore_case=True)
    expect(page.locator("#falling")).to_contain_text("mist net")
    expect(page.locator("#years")).to_contain_text("red fox")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    dot = page.locator("#map .point").first
    dot.scroll_into_view_if_needed()
    dot.hover(force=True)
    expect(page.locator("#map .hovertext")).to_be_visible()
    dot.click(force=True)
    expect(page.locator("#topic-name")).to_have_text(page.locator(".topic").first.inner_text())


@pytest.mark.system
def test_a_search_returns_papers_and_spellings_and_markup_stays_text(open_page, report_directory):
    page = open_report(open_page, report_directory / "report.html")
    page.get_by_label("Find a topic").fill("CAMERA-TRAPPING")
    page.locator("#topics button").first.click()
    expect(page.locator("#spellings li")).to_have_count(3)
    expect(page.locator("#papers li")).to_have_count(42)
    expect(page.locator("#papers li", has_text=MARKUP)).to_contain_text("2020 · own keyword")
    expect(page.locator("#map")).to_contain_text("a <x y> <z")
    assert page.locator("img, b, x").count() == 0
    page.keyboard.press("Escape")
    page.get_by_label("Find a topic").fill("mange")
    expect(page.get_by_role("status")).to_have_text("1 topic found.")
    for name in OUTPUTS[1:]:
        with page.expect_download() as download:
            page.locator(f"[data-file='{name}']").click()
        assert download.value.path().read_bytes() == (report_directory / name).read_bytes()


@pytest.mark.system
@pytest.mark.parametrize("title", ["Graph cuts for image segmentation", "The"])
def test_one_paper_with_no_year_makes_a_report(open_page, tmp_path, title):
    run_keyphrase("report", "-", "-o", tmp_path / "a.html", input=json.dumps({"title": title}))
    expect(open_report(open_page, tmp_path / "a.html").locator("#years-note")).to_contain_text(
        "need papers"
    )
