"""A small vocabulary, and synthetic records labelled with it."""

import json
import random

BASE = "http://example.org/health/"
TURTLE = """@base <http://example.org/health/> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
<scheme> a skos:ConceptScheme ; skos:prefLabel "Health"@en .
<1> a skos:Concept ; skos:prefLabel "Heart Diseases"@en, "Herzkrankheit"@de ; skos:narrower <2> .
<2> a skos:Concept ; skos:prefLabel "Myocardial Infarction"@en-GB, "Herzinfarkt"@de ;
    skos:altLabel "Heart Attack"@en ; skos:hiddenLabel "Myokardinfarkt"@de .
<3> a skos:Concept ; skos:prefLabel "Anemia, Sickle Cell"@en, "Sichelzellanämie"@de .
<4> a skos:Concept ; skos:prefLabel "Hospitals"@en, "Krankenhaus"@de .
<5> a skos:Concept ; skos:prefLabel "Aspirin"@en .
<6> a skos:Concept ; skos:prefLabel "Humans"@en, "Mensch"@de .
<7> a skos:Concept ; skos:prefLabel "Fieldwork Programme B"@en .
<8> a skos:Concept ; skos:prefLabel "Malaria"@en, "Malaria"@de .
<9> a skos:Concept ; skos:prefLabel "Coronary Thrombosis"@en ; owl:deprecated true .
"""
TITLE = "Aspirin after a heart attack"
ABSTRACT = "We gave aspirin to patients after heart attacks. Some had sickle cell anaemia."
GERMAN = "Herzinfarkte in Krankenhäusern", "Wir untersuchen die Behandlung des Herzinfarkts."

# Humans and Fieldwork Programme B never occur in the text, and no record has Malaria.
_SENTENCES = {
    "2": ["A heart attack damages the muscle.", "Troponin rises after myocardial infarction."],
    "3": ["Sickle cell anemia is inherited.", "Haemoglobin S causes painful crises."],
    "4": ["Hospitals admit many cases.", "Wards and beds were counted."],
    "5": ["Aspirin was given daily.", "Low doses of aspirin inhibit platelets."],
    "6": ["Volunteers gave their consent.", "We interviewed adult volunteers."],
    "7": ["Glaciers were surveyed by drone.", "Ice cores were drilled from glaciers."],
}


def write_vocabulary(directory):
    (path := directory / "health.ttl").write_text(TURTLE, "utf-8")
    return path


def generate_synthetic_records(count, seed):
    rng = random.Random(seed)
    for index in range(count):
        ids = rng.sample(sorted(_SENTENCES), rng.randint(1, 3))
        title, *sentences = (rng.choice(_SENTENCES[id]) for id in ids)
        abstract = " ".join([*sentences, f"This is report {seed}-{index}."])
        yield {"title": title, "abstract": abstract, "subjects": [BASE + id for id in ids]}


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path
