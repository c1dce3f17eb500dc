"""A synthetic collection of papers, in which the topic "camera trap" rises and "mist net" falls."""

import csv
import io
import random

from samples import format_delimited

HEADER = ["Title", "Abstract", "Year", "DOI", "Author Keywords"]
MARKUP = '<img src=x onerror=fail()> </script><b>Voles</b> & "owls" $x^2$'
FORMULA = "=HYPERLINK(A1)"
_ANIMALS = ["red fox", "wild boar", "roe deer", "barn owl"]


def generate_ecology_csv(paper_count=80):
    """Return a CSV export of `paper_count` papers, plus two that contain markup and formulas."""
    rng, rows = random.Random(1), [HEADER]
    for index in range(paper_count):
        year, animal = 2005 + 16 * index // paper_count, _ANIMALS[index % 4]
        method = rng.choice(["camera trap", "Camera-traps", "camera trapping"])
        method = method if year > 2012 else rng.choice(["mist net", "mist netting"])
        title = f"Abundance of {animal} at site {index}"
        abstract = f"We estimate the abundance of {animal} from {index + 9} nights of survey."
        rows.append([title, abstract, year, f"10.1234/eco.{index}", f"{method}; {animal}"])
    for title, keywords in (
        (MARKUP, f"{FORMULA}; a <x y> &lt;z"),
        (f"{FORMULA} of voles", f"{FORMULA}; =HYPERLINK (A1); a <x y> &lt;z; barn owl"),
    ):
        rows.append([title, "Owls eat voles.", 2020, "", f"{keywords}; camera trap"])
    return format_delimited(rows)


def parse_table(content, delimiter=","):
    """Return the rows of the table `content`, which is UTF-8 bytes, as dictionaries."""
    text = io.StringIO(content.decode("utf-8-sig"), newline="")
    return list(csv.DictReader(text, delimiter=delimiter))
